"""A wake-word task on disk: its clips, decoded once, and the other speech that goes with them."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.corpora.clips import loudest_second
from kwsdecode.corpora.store import stored_rows
from kwsdecode.corpora.wake_corpora import PARTS, Clip, split
from kwsdecode.enrolment.trimming import word_span
from kwsdecode.errors import InputError, require
from kwsdecode.runtime.bundle import Model
from kwsdecode.storage import read_jsonl, read_text, write_json, write_jsonl

SAMPLES_FILE, ROWS_FILE, TASK_FILE = "samples.raw", "clips.jsonl", "task.json"
PIECE_SAMPLES, MOST_KEYWORD_SECONDS = 15 * SAMPLE_RATE, 2.4
MARGIN_SAMPLES = 720
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    samples: np.ndarray  # int16, mapped from disk
    spoken: np.ndarray  # the same without the pauses at its ends
    label: str | None
    speaker: str
    domain: str | None
    is_short: bool  # a word or two, and not a stretch of other speech

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE


@dataclass(frozen=True)
class WakeTask:
    keywords: list[str]
    domains: list[str]  # the user's, or none
    parts: dict[str, list[Item]]


def write_task(clips: Sequence[Clip], keywords: Sequence[str], speech: Sequence[Path], directory: Path) -> None:
    """`speech` is from `features`, and stays where it is."""
    rows, at, model = [], 0, Model.load()
    with (directory / SAMPLES_FILE).open("wb") as file:
        for clip in clips:
            for piece in _pieces(clip, clip.label in keywords):
                about = {"label": clip.label, "speaker": clip.speaker, "part": clip.part, "domain": clip.domain}
                rows.append(about | {"start": at, "end": (at := at + len(piece)), "spoken": _spoken(model, piece)})
                file.write(np.rint(piece * (32767 / np.abs(piece).max())).astype(np.int16).tobytes())
    for keyword, part in ((keyword, part) for keyword in keywords for part in PARTS):
        count = sum((row["label"], row["part"]) == (keyword, part) for row in rows)
        require(count > 0, f"there is no usable clip of '{keyword}' for the {part} part; it needs ten or more in all")
    require(
        bool(speech) or any(row["label"] not in keywords for row in rows), "there are no negatives; give --negatives"
    )
    domains = sorted({clip.domain for clip in clips if clip.domain})
    write_jsonl(directory / ROWS_FILE, rows)
    write_json(directory / TASK_FILE, {"keywords": keywords, "domains": domains, "speech": list(map(str, speech))})


def _pieces(clip: Clip, is_keyword: bool) -> Iterator[np.ndarray]:
    samples = read_audio(clip.path)
    if is_keyword and len(samples) > MOST_KEYWORD_SECONDS * SAMPLE_RATE:
        samples = samples[loudest_second(samples, int(MOST_KEYWORD_SECONDS * SAMPLE_RATE))]
    for piece in np.array_split(samples, len(samples) // PIECE_SAMPLES + 1):
        if len(piece) > SAMPLE_RATE // 10 and piece.any():
            yield piece
        else:
            log.warning("%s: skipped a part that is silent or under 0.1 s", clip.path)


def _spoken(model: Model, samples: np.ndarray) -> tuple[int, int]:
    """Loudness alone would take in the noise of one recording, and leave out the faint consonants of another."""
    try:
        first, end = (
            word_span(model, samples) if len(samples) <= MOST_KEYWORD_SECONDS * SAMPLE_RATE else (0, len(samples))
        )
    except InputError:
        first, end = 0, len(samples)
    return max(0, first - MARGIN_SAMPLES), min(len(samples), end + MARGIN_SAMPLES)


def read_task(directory: Path) -> WakeTask:
    about, parts = json.loads(read_text(directory / TASK_FILE)), {part: list[Item]() for part in PARTS}
    samples = np.asarray(np.memmap(directory / SAMPLES_FILE, np.int16, "r"))
    for row in read_jsonl(directory / ROWS_FILE):
        audio = samples[row["start"] : row["end"]]
        is_short = len(audio) <= MOST_KEYWORD_SECONDS * SAMPLE_RATE
        parts[row["part"]].append(
            Item(audio, audio[slice(*row["spoken"])], row["label"], row["speaker"], row["domain"], is_short)
        )
    for folder in about["speech"]:
        stored = list(stored_rows(Path(folder)))
        part_of = split([row["speaker"] for _, row, _ in stored])
        for _, row, audio in stored:
            parts[part_of[row["speaker"]]].append(Item(audio, audio, None, row["speaker"], None, is_short=False))
    return WakeTask(about["keywords"], about["domains"], parts)
