"""Forced alignment: when each word of a transcript is spoken."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.decode.search.tokens import best_path
from kwsdecode.errors import InputError
from kwsdecode.graph.numerator import numerator_graph
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model

ALIGNMENT_RMS = 0.03
LEAST_AGREEMENT = 0.15  # mean posterior of the aligned units; below it, the transcript is likely wrong
MOST_SECONDS = 600  # the search keeps a choice for every frame and state
log = logging.getLogger(__name__)


class Alignment(NamedTuple):
    spans: np.ndarray  # [words, 2], in seconds
    agreement: float
    units: list[list[tuple[str, float]]]  # for each word


def align_utterances(model: Model, utterances: Sequence[Utterance]) -> Iterator[dict[str, Any]]:
    """Rows of id, words, spans in seconds, agreement, and for each word its units with the second that each starts.

    Utterances that disagree with their text are left out.
    """
    rejected = []
    for utterance in utterances:
        spans, agreement, units = align(model, utterance)
        if agreement >= LEAST_AGREEMENT:
            yield {
                "id": utterance.id,
                "words": utterance.words,
                "spans": spans.round(3).tolist(),
                "agreement": round(agreement, 3),
                "units": units,
            }
        else:
            rejected.append(utterance.id)
    example = f"; the rest disagree with their text, such as {rejected[0]}" if rejected else ""
    log.info("aligned %d of %d utterances%s", len(utterances) - len(rejected), len(utterances), example)


def align(model: Model, utterance: Utterance) -> Alignment:
    if utterance.seconds > MOST_SECONDS:
        raise InputError(f"{utterance.id} lasts over {MOST_SECONDS} s; divide it with a Kaldi `segments` file")
    outputs = model.outputs(at_level(utterance.samples, ALIGNMENT_RMS))
    path = best_path(numerator_graph(utterance.spellings, model.filler, model.topology), outputs[:, 0])
    if path is None:
        return Alignment(np.zeros((0, 2)), 0.0, [])
    units = model.topology.unit_of_pdf[path.ilabel - 1]
    spoken, starts = np.flatnonzero(units != SILENCE), np.flatnonzero(path.olabel)
    ends = spoken[np.searchsorted(spoken, [*starts[1:], len(units)]) - 1] + 1
    spans = np.minimum(np.stack([starts, ends], axis=1) * FRAME_SECONDS, len(utterance.samples) / SAMPLE_RATE)
    agreement = float(posteriors_of(outputs[:, -1], model.topology)[spoken, units[spoken]].mean())
    entered = spoken[path.source[spoken] != path.target[spoken]]
    timed = [
        [(model.units.names[units[frame]], round(int(frame) * FRAME_SECONDS, 2)) for frame in frames]
        for frames in np.split(entered, np.searchsorted(entered, starts[1:]))
    ]
    return Alignment(spans, agreement, timed)
