"""One-second word clips, in the layout of the Multilingual Spoken Words Corpus.

audio/LANGUAGE/clips/WORD/NAME.opus
splits/LANGUAGE/LANGUAGE_splits.csv      SET,LINK,WORD,VALID,SPEAKER,GENDER
"""

import csv
import io
import logging
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import FADE
from kwsdecode.corpora.store import ALIGNMENTS_FILE, stored_rows
from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_jsonl, read_text, write_text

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


@dataclass(frozen=True)
class WordClip:
    language: str
    word: str
    speaker: str
    part: str  # TRAIN, DEV or TEST
    path: Path
    span: tuple[int, int] | None = None  # samples


def extract_words(speech: Sequence[Path], alignments: Path, settings: ExtractSettings, directory: Path) -> None:
    """A word longer than a second is left out. Where a word has too many clips, each speaker gets a turn."""
    aligned = {row["id"]: row for row in read_jsonl(alignments / ALIGNMENTS_FILE)}
    found, turns = defaultdict(list), Counter[tuple[str, str]]()
    for name, row, samples in (each for folder in speech for each in stored_rows(folder) if each[0] in aligned):
        language = _file_name(row.get("language") or settings.language)
        for at, (word, span) in enumerate(zip(aligned[name]["words"], aligned[name]["spans"], strict=True)):
            if len(word) >= settings.least_letters and settings.least_seconds <= span[1] - span[0] <= 1:
                turns[word, row["speaker"]] += 1
                order = turns[word, row["speaker"]], zlib.crc32(name.encode())
                found[language, word].append((order, f"{_file_name(name)}_{at}", row["speaker"], samples, span))
    tables: dict[Path, list[Sequence]] = {}
    for (language, word), clips in sorted(found.items()):
        splits, spans = (directory / "splits" / language / name for name in (f"{language}_splits.csv", SPANS_FILE))
        for _, stem, speaker, samples, span in sorted(clips, key=lambda clip: clip[0])[: settings.most_clips]:
            if len(clips) >= settings.least_clips:
                link = f"{_file_name(word)}/{stem}.{settings.audio_format}"
                clip, inside = _centred(samples, span, settings.padding == "context")
                _write_clip(directory / "audio" / language / "clips" / link, clip)
                listed = _set_of(speaker), link, word, True, _file_name(speaker), "NAN"
                tables.setdefault(splits, [COLUMNS]).append(listed)
                tables.setdefault(spans, [("LINK", "FIRST", "END")]).append((link, *inside))
    require(bool(tables), f"no word of {settings.least_letters} letters is said {settings.least_clips} times")
    for path, rows in tables.items():
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        write_text(path, text.getvalue())
    log.info("%d clips in %d languages", sum(len(rows) - 1 for rows in tables.values()) // 2, len(tables) // 2)


def _file_name(text: str) -> str:
    return re.sub(r"^[-=+@.]|[/\\\0:*?\"<>|\s]", "_", text)[:80]


def _set_of(speaker: str) -> str:
    return next(name for name, share in SETS.items() if zlib.crc32(speaker.encode()) / 2**32 < share)


def _centred(samples: np.ndarray, span: Sequence[float], with_context: bool) -> tuple[np.ndarray, tuple[int, int]]:
    start, end = (round(seconds * SAMPLE_RATE) for seconds in span)
    first = (start + end - SAMPLE_RATE) // 2
    low, high = (first, first + SAMPLE_RATE) if with_context else (start - len(FADE), end + len(FADE))
    low, high = max(low, first, 0), min(high, first + SAMPLE_RATE, len(samples))
    part = samples[low:high] / np.float32(32768)
    part[: len(FADE)] *= FADE
    part[-len(FADE) :] *= FADE[::-1]
    return np.pad(part, (low - first, first + SAMPLE_RATE - high)), (start - first, end - first)


def _write_clip(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    form = {"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}
    soundfile.write(path, samples, SAMPLE_RATE, **form)


def read_word_clips(folder: Path) -> list[WordClip]:
    """From `extract-words`, or the published corpus with its archives unpacked anywhere below `folder`."""
    clip_folders = {
        path.resolve().parent.name: path for depth in range(3) for path in folder.glob("*/" * depth + "clips")
    }
    tables = sorted(path for depth in range(3) for path in folder.glob("*/" * depth + "*_splits.csv"))
    require(bool(tables), f"{folder}: not a corpus of word clips: found no LANGUAGE_splits.csv")
    return [clip for table in tables for clip in _listed_clips(table, clip_folders)]


def _listed_clips(table: Path, clip_folders: dict[str, Path]) -> Iterator[WordClip]:
    language, known = table.name.removesuffix("_splits.csv"), table.with_name(SPANS_FILE)
    require(language in clip_folders, f"{table}: found no {language}/clips folder to go with it")
    try:
        spans = {row["LINK"]: (int(row["FIRST"]), int(row["END"])) for row in _rows(known)} if known.exists() else {}
        for row in _rows(table):
            path = clip_folders[language] / row["LINK"]
            if row["VALID"].lower() != "false":
                path = path if path.exists() else path.with_suffix(".wav")  # the corpus is also published as WAV
                yield WordClip(language, row["WORD"], row["SPEAKER"], row["SET"].upper(), path, spans.get(row["LINK"]))
    except KeyError as error:
        raise InputError(f"{table}: the first line lacks the comma-separated column {error}") from error


def _rows(path: Path) -> csv.DictReader:
    return csv.DictReader(io.StringIO(read_text(path)), restval="")
