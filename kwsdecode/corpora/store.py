"""Decoded audio for training, as `kwsdecode features` writes it, and its utterances spelt in a model's units.

A store is a folder of shards. NNNNN.npy has int16 samples end to end, and NNNNN.jsonl has a row for each clip: its
id, its start and end in those samples, and any other columns, such as a speaker and a text or a label.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.errors import InputError, require
from kwsdecode.lang.text import without_tags
from kwsdecode.lang.units import Spelling, Units
from kwsdecode.storage import read_jsonl, replacing, write_jsonl

CLIPS_PER_SHARD = 1000
ALIGNMENTS_FILE = "alignments.jsonl"
SPEECH_FOLDER = "speech"  # beside it, when `align` was given corpora
SHORTEST_UNIT_SECONDS = 0.04  # an output frame, and room for speeding up
PHRASE_MARGIN_SAMPLES = int(0.12 * SAMPLE_RATE)
log = logging.getLogger(__name__)

Stored = tuple[dict[str, Any], np.ndarray]  # a row, and its int16 samples


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    samples: np.ndarray  # int16, mapped from disk
    words: list[str]
    spellings: list[list[Spelling]]  # for each word
    word_spans: np.ndarray | None = None  # [words, 2], in samples, once aligned

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE


def cut_words(utterance: Utterance, first: int, end: int) -> slice:
    """The samples of words[first:end], with a little of any silence on either side."""
    spans = utterance.word_spans
    assert spans is not None
    start = max(spans[first, 0] - PHRASE_MARGIN_SAMPLES, spans[first - 1, 1] if first else 0)
    stop = min(spans[end - 1, 1] + PHRASE_MARGIN_SAMPLES, spans[end, 0] if end < len(spans) else len(utterance.samples))
    return slice(start, stop)


def write_shard(clips: Sequence[Stored], stem: Path) -> None:
    """The rows are written last, so a shard that has them is whole."""
    with replacing(stem.with_suffix(".npy")) as temporary:
        np.save(temporary, np.concatenate([np.zeros(0, np.int16), *(samples for _, samples in clips)]))
    edges = np.cumsum([0, *(len(samples) for _, samples in clips)]).tolist()
    rows = (row | {"start": edges[n], "end": edges[n + 1]} for n, (row, _) in enumerate(clips))
    write_jsonl(stem.with_suffix(".jsonl"), rows)


def write_store(clips: Iterable[Stored], directory: Path) -> None:
    """Number the clips and write them, holding one shard in memory at a time."""
    numbered = (({"id": number} | row, samples) for number, (row, samples) in enumerate(clips))
    for number, shard in enumerate(iter(lambda: list(islice(numbered, CLIPS_PER_SHARD)), [])):
        write_shard(shard, directory / f"{number:05d}")


def shard_indexes(directory: Path) -> list[Path]:
    indexes = sorted(directory.glob("[0-9]*.jsonl"))
    if not indexes:
        raise InputError(f"{directory}: not the output of `kwsdecode features`")
    return indexes


def stored_rows(directory: Path) -> Iterator[tuple[str, dict[str, Any], np.ndarray]]:
    """Each utterance's id, which starts with the directory's name, its row and its samples."""
    for index in shard_indexes(directory):
        samples = np.asarray(np.load(index.with_suffix(".npy"), mmap_mode="r"))
        for row in read_jsonl(index):
            if row.get("text"):
                row["text"] = without_tags(row["text"])
            yield f"{directory.name}/{row['id']}", row, samples[row["start"] : row["end"]]


def load_utterances(directories: Iterable[Path], units: Units, alignments: Sequence[Path] = ()) -> list[Utterance]:
    """With alignments, only the utterances that have one."""
    aligned = read_alignments(alignments)
    spelt: dict[str, list[Spelling]] = {}
    utterances = []
    for directory in directories:
        skipped = []
        for name, row, audio in stored_rows(directory):
            if alignments and name not in aligned:
                continue
            # The aligner's units may have divided the text into other words than these would.
            words = aligned[name]["words"] if alignments else units.words(row["text"])
            try:
                spelt.update({word: units.spell(word) for word in words if word not in spelt})
            except InputError as error:
                skipped.append(f"{row['id']}: {error}")
                continue
            word_spans = _in_samples(aligned[name]) if alignments else None
            utterance = Utterance(name, row["speaker"], audio, words, [spelt[word] for word in words], word_spans)
            if 0 < sum(len(word[0]) for word in utterance.spellings) * SHORTEST_UNIT_SECONDS <= utterance.seconds:
                utterances.append(utterance)
            else:
                skipped.append(f"{row['id']}: its transcript has no words, or more than fit in its audio")
        if skipped:
            log.warning("%s: skipped %d utterances, such as %s", directory, len(skipped), skipped[0])
    also_aligned = " and is aligned" if alignments else ""
    require(bool(utterances), f"no usable utterance: none can be spelt in these units{also_aligned}")
    return utterances


def any_utterances(directories: Iterable[Path], alignments: Sequence[Path]) -> list[Utterance]:
    """In any language, and so without spellings. Those that have an alignment get its words and their spans."""
    aligned = read_alignments(alignments)
    return [
        Utterance(name, row["speaker"], samples, aligned[name]["words"], [], _in_samples(aligned[name]))
        if name in aligned
        else Utterance(name, row["speaker"], samples, row["text"].lower().split(), [])
        for directory in directories
        for name, row, samples in stored_rows(directory)
    ]


def aligned_utterances(directories: Iterable[Path], alignments: Sequence[Path]) -> list[Utterance]:
    utterances = [u for u in any_utterances(directories, alignments) if u.word_spans is not None]
    require(bool(utterances), "none of this speech is in these alignments")
    return utterances


def read_alignments(folders: Sequence[Path]) -> dict[str, dict[str, Any]]:
    return {row["id"]: row for folder in folders for row in read_jsonl(folder / ALIGNMENTS_FILE)}


def _in_samples(alignment: dict[str, Any]) -> np.ndarray:
    return np.rint(np.array(alignment["spans"]) * SAMPLE_RATE).astype(int)


def some_hours(utterances: Sequence[Utterance], hours: float) -> list[Utterance]:
    """Whole speakers in a fixed random order, as a smaller corpus has fewer. More hours include the fewer."""
    speakers = sorted({utterance.speaker for utterance in utterances})
    rank = dict(zip(speakers, np.random.default_rng(0).permutation(len(speakers)), strict=True))
    ordered = sorted(utterances, key=lambda utterance: rank[utterance.speaker])
    totals = np.cumsum([utterance.seconds for utterance in ordered]) / 3600
    require(totals[-1] >= hours, f"setting 'hours' is {hours:g}, but there are only {totals[-1]:.2f} hours of speech")
    return ordered[: np.searchsorted(totals, hours) + 1]
