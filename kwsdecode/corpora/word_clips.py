"""One-second word clips, in the layout of the Multilingual Spoken Words Corpus.

audio/LANGUAGE/clips/WORD/NAME.opus
splits/LANGUAGE/LANGUAGE_splits.csv      SET,LINK,WORD,VALID,SPEAKER,GENDER
"""

import csv
import io
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soundfile

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.levels import FADE
from kwsdecode.corpora.clips import Clip, centred
from kwsdecode.corpora.parts import part_at, position
from kwsdecode.corpora.store import read_alignments, stored_rows
from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_text, write_text

COLUMNS = ("SET", "LINK", "WORD", "VALID", "SPEAKER", "GENDER")
SETS = {"TEST": 0.15, "DEV": 0.25, "TRAIN": 1.0}  # by a hash of the speaker, up to these shares
SPANS_FILE = "spans.csv"  # our addition, beside the splits: where in each clip its word lies
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExtractSettings:
    padding: Literal["silence", "context"] = "silence"
    language: str = "en"  # of speech whose corpus does not say
    audio_format: Literal["opus", "wav"] = "opus"
    least_letters: int = 3
    least_clips: int = 5  # of a word, as in the published corpus
    most_clips: int = 2000
    least_seconds: float = 0.15


class Occurrence(NamedTuple):
    turn: tuple[int, float]  # how often its speaker has said the word so far, then a hash to break ties
    stem: str
    speaker: str
    samples: np.ndarray  # of the whole utterance
    seconds: Sequence[float]  # the word's start and end


def extract_words(speech: Sequence[Path], alignments: Path, settings: ExtractSettings, directory: Path) -> None:
    """A word longer than a second is left out. Where a word has too many clips, each speaker gets a turn."""
    tables: dict[Path, list[Sequence]] = {}
    for (language, word), found in sorted(_occurrences(speech, alignments, settings).items()):
        if len(found) < settings.least_clips:
            continue
        folder = directory / "splits" / language
        splits = tables.setdefault(folder / f"{language}_splits.csv", [COLUMNS])
        spans = tables.setdefault(folder / SPANS_FILE, [("LINK", "FIRST", "END")])
        for said in sorted(found, key=lambda said: said.turn)[: settings.most_clips]:
            link = f"{_file_name(word)}/{said.stem}.{settings.audio_format}"
            clip, span = _cut(said, settings.padding == "context")
            _write_clip(directory / "audio" / language / "clips" / link, clip)
            splits.append((part_at(position(said.speaker), SETS), link, word, True, _file_name(said.speaker), "NAN"))
            spans.append((link, *span))
    require(bool(tables), f"no word of {settings.least_letters} letters is said {settings.least_clips} times")
    for path, rows in tables.items():
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        write_text(path, text.getvalue())
    log.info("%d clips in %d languages", sum(len(rows) - 1 for rows in tables.values()) // 2, len(tables) // 2)


def _occurrences(
    speech: Sequence[Path], alignments: Path, settings: ExtractSettings
) -> dict[tuple[str, str], list[Occurrence]]:
    """By language and word."""
    aligned = read_alignments([alignments])
    found = defaultdict(list)
    turns = Counter[tuple[str, str]]()
    for name, row, samples in (each for folder in speech for each in stored_rows(folder) if each[0] in aligned):
        language = _file_name(row.get("language") or settings.language)
        for at, (word, span) in enumerate(zip(aligned[name]["words"], aligned[name]["spans"], strict=True)):
            if len(word) >= settings.least_letters and settings.least_seconds <= span[1] - span[0] <= 1:
                turns[word, row["speaker"]] += 1
                turn = turns[word, row["speaker"]], position(name)
                stem = f"{_file_name(name)}_{at}"
                found[language, word].append(Occurrence(turn, stem, row["speaker"], samples, span))
    return found


def _file_name(text: str) -> str:
    return re.sub(r"^[-=+@.]|[/\\\0:*?\"<>|\s]", "_", text)[:80]


def _cut(said: Occurrence, with_context: bool) -> tuple[np.ndarray, tuple[int, int]]:
    """One second with the word in its middle, and the word's span there. What is kept fades in and out."""
    start, end = (round(seconds * SAMPLE_RATE) for seconds in said.seconds)
    first = (start + end - SAMPLE_RATE) // 2
    margin = SAMPLE_RATE if with_context else len(FADE)
    low = max(start - margin, first, 0)
    kept = said.samples[low : min(end + margin, first + SAMPLE_RATE)] / np.float32(INT16_SCALE)
    kept[: len(FADE)] *= FADE
    kept[-len(FADE) :] *= FADE[::-1]
    return centred(kept, (start - low, end - low), SAMPLE_RATE)


def _write_clip(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    form = {"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}
    soundfile.write(path, samples, SAMPLE_RATE, **form)


def read_word_clips(folder: Path) -> list[Clip]:
    """From `extract-words`, or the published corpus with its archives unpacked anywhere below `folder`."""

    def find(pattern: str) -> list[Path]:
        return [path for depth in range(3) for path in folder.glob("*/" * depth + pattern)]

    clip_folders = {path.resolve().parent.name: path for path in find("clips")}
    tables = sorted(find("*_splits.csv"))
    require(bool(tables), f"{folder}: not a corpus of word clips: found no LANGUAGE_splits.csv")
    return [clip for table in tables for clip in _listed_clips(table, clip_folders)]


def _listed_clips(table: Path, clip_folders: dict[str, Path]) -> Iterator[Clip]:
    language = table.name.removesuffix("_splits.csv")
    known = table.with_name(SPANS_FILE)
    require(language in clip_folders, f"{table}: found no {language}/clips folder to go with it")
    try:
        spans = {row["LINK"]: (int(row["FIRST"]), int(row["END"])) for row in _rows(known)} if known.exists() else {}
        for row in _rows(table):
            path = clip_folders[language] / row["LINK"]
            if row["VALID"].lower() != "false":
                path = path if path.exists() else path.with_suffix(".wav")  # the corpus is also published as WAV
                yield Clip(path, row["WORD"], row["SPEAKER"], language=language, span=spans.get(row["LINK"]))
    except KeyError as error:
        raise InputError(f"{table}: the first line lacks the comma-separated column {error}") from error


def _rows(path: Path) -> csv.DictReader:
    return csv.DictReader(io.StringIO(read_text(path)), restval="")
