"""A wake-word task on disk: its clips, decoded once, and the other speech that goes with them."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.corpora.clips import Clip, loudest_stretch
from kwsdecode.corpora.parts import PARTS, divide
from kwsdecode.corpora.store import Stored, stored_rows, write_store
from kwsdecode.corpora.wake_corpora import PART_LIMITS
from kwsdecode.enrolment.trimming import word_span
from kwsdecode.errors import InputError, require
from kwsdecode.runtime.bundle import Model
from kwsdecode.storage import read_text, write_json

TASK_FILE = "task.json"
PIECE_SAMPLES = 15 * SAMPLE_RATE
MAX_WORD_SAMPLES = int(2.4 * SAMPLE_RATE)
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
    """Store the clips. The folders of `speech` are stores already, and stay where they are."""
    model = Model.load()
    write_store((piece for clip in clips for piece in _pieces(clip, clip.label in keywords, model)), directory)
    stored = {(row["label"], row["part"]) for _, row, _ in stored_rows(directory)}
    for keyword, part in product(keywords, PARTS):
        lacking = f"there is no usable clip of '{keyword}' for the {part} part; it needs ten or more in all"
        require((keyword, part) in stored, lacking)
    has_negatives = bool(speech) or any(label not in keywords for label, _ in stored)
    require(has_negatives, "there are no negatives; give --negatives")
    domains = sorted({clip.domain for clip in clips if clip.domain})
    write_json(directory / TASK_FILE, {"keywords": keywords, "domains": domains, "speech": list(map(str, speech))})


def _pieces(clip: Clip, is_keyword: bool, model: Model) -> Iterator[Stored]:
    samples = read_audio(clip.path)
    if is_keyword:
        samples = samples[loudest_stretch(samples, MAX_WORD_SAMPLES)]
    row = {"label": clip.label or None, "speaker": clip.speaker, "part": clip.part, "domain": clip.domain}
    for piece in np.array_split(samples, len(samples) // PIECE_SAMPLES + 1):
        if len(piece) > SAMPLE_RATE // 10 and piece.any():
            at_full_scale = np.rint(piece * (32767 / np.abs(piece).max())).astype(np.int16)
            yield row | {"spoken": _spoken(model, piece)}, at_full_scale
        else:
            log.warning("%s: skipped a part that is silent or under 0.1 s", clip.path)


def _spoken(model: Model, samples: np.ndarray) -> tuple[int, int]:
    """Where the word lies, by the acoustic model. Loudness would take in noise, and leave out faint consonants."""
    first, end = 0, len(samples)
    if len(samples) <= MAX_WORD_SAMPLES:
        with suppress(InputError):
            first, end = word_span(model, samples)
    return max(0, first - MARGIN_SAMPLES), min(len(samples), end + MARGIN_SAMPLES)


def read_task(directory: Path) -> WakeTask:
    about = json.loads(read_text(directory / TASK_FILE))
    parts = {part: list[Item]() for part in PARTS}
    for _, row, audio in stored_rows(directory):
        spoken = audio[slice(*row["spoken"])]
        item = Item(audio, spoken, row["label"], row["speaker"], row["domain"], len(audio) <= MAX_WORD_SAMPLES)
        parts[row["part"]].append(item)
    for folder in about["speech"]:
        stored = list(stored_rows(Path(folder)))
        part_of = divide((row["speaker"] for _, row, _ in stored), PART_LIMITS)
        for _, row, audio in stored:
            parts[part_of[row["speaker"]]].append(Item(audio, audio, None, row["speaker"], None, is_short=False))
    return WakeTask(about["keywords"], about["domains"], parts)
