"""Alignments in the time of their original recordings, as CTM and as Praat's TextGrid."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from praatio import textgrid

from kwsdecode.corpora.store import ALIGNMENTS_FILE, stored_rows
from kwsdecode.errors import require
from kwsdecode.formats.output import ctm_line
from kwsdecode.storage import read_jsonl, replacing, write_text

MAX_STEM_CHARACTERS = 100


class TimedWord(NamedTuple):
    recording: str
    channel: int  # from 1
    start: float  # seconds
    end: float
    text: str
    speaker: str | None
    recording_seconds: float


def write_word_times(speech: Sequence[Path], formats: Sequence[str], directory: Path) -> None:
    words = sorted(_timed_words(speech, directory), key=lambda word: (word.recording, word.channel, word.start))
    if "ctm" in formats:
        lines = (ctm_line(word.recording, word.channel, word.start, word.end, word.text) + "\n" for word in words)
        write_text(directory / "words.ctm", "".join(lines))
    if "textgrid" in formats:
        _write_textgrids(words, directory / "textgrids")


def _timed_words(speech: Sequence[Path], directory: Path) -> Iterator[TimedWord]:
    aligned = {row["id"]: row for row in read_jsonl(directory / ALIGNMENTS_FILE)}
    for folder in speech:
        for name, row, _ in stored_rows(folder):
            require("place" in row, f"{folder} does not say where its speech came from; run `features` again")
            if name not in aligned:
                continue
            place = row["place"]
            for (start, end), text in zip(aligned[name]["spans"], aligned[name]["words"], strict=True):
                yield TimedWord(
                    recording=place["recording"],
                    channel=place.get("channel", 1),
                    start=round(place["at"] + start, 3),
                    end=min(round(place["at"] + end, 3), place["of"]),
                    text=text,
                    speaker=None if row["speaker"] == row["id"] else row["speaker"],
                    recording_seconds=place["of"],
                )


def _write_textgrids(words: Iterable[TimedWord], folder: Path) -> None:
    """A file for each recording, with a tier for each speaker on each channel."""
    recordings: dict[tuple[str, float], dict[str, list[TimedWord]]] = defaultdict(lambda: defaultdict(list))
    for word in words:
        speaker = f"{word.speaker} - " if word.speaker else ""
        channel = f" (channel {word.channel})" if word.channel > 1 else ""
        recordings[word.recording, word.recording_seconds][f"{speaker}words{channel}"].append(word)
    taken: set[str] = set()
    for (name, seconds), tiers in recordings.items():
        grid = textgrid.Textgrid(0, seconds)
        for tier_name, tier in tiers.items():
            grid.addTier(textgrid.IntervalTier(tier_name, list(_intervals(tier)), 0, seconds))
        stem = re.sub(r"[/\\\0]|^\.", "_", name)[-MAX_STEM_CHARACTERS:]
        stem += f"-{len(taken)}" if stem.casefold() in taken else ""
        taken.add(stem.casefold())
        with replacing(folder / f"{stem}.TextGrid") as path:
            grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _intervals(words: Iterable[TimedWord]) -> Iterator[tuple[float, float, str]]:
    """A tier's intervals may not overlap, though the segments that they came from may."""
    reached = 0.0
    for word in words:
        start = max(reached, word.start)
        if word.end > start:
            yield start, word.end, word.text
            reached = word.end
