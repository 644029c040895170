"""The phone LMs of the denominator and the filler, from a corpus's transcripts."""

import logging
from collections.abc import Sequence
from pathlib import Path

from kwsdecode.corpora.store import load_utterances
from kwsdecode.graph.fst import to_text
from kwsdecode.graph.phone_lm import FILLER_FILE, LM_FILE, denominator_graph, estimate_phone_lm, sample_unit_sequences
from kwsdecode.lang.units import Units
from kwsdecode.storage import write_text

log = logging.getLogger(__name__)


def write_phone_lms(speech: Sequence[Path], lang: Path, order: int, directory: Path) -> None:
    units = Units.load(lang)
    sequences = sample_unit_sequences(utterance.spellings for utterance in load_utterances(speech, units))
    lm = estimate_phone_lm(sequences, len(units.names), order)
    graph = denominator_graph(lm)
    write_text(directory / "den.fst.txt", to_text(graph))
    lm.save(directory / LM_FILE)
    estimate_phone_lm(sequences, len(units.names), order=2).save(directory / FILLER_FILE)
    log.info("denominator graph: %d states, %d arcs", graph.num_states, len(graph.source))
