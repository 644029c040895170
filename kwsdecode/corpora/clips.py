"""Short recordings with a label each, such as those of Speech Commands or ESC-10."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import audio_files_in
from kwsdecode.errors import require

NOISE_FOLDER = "_background_noise_"
SILENCE, UNKNOWN = "_silence_", "_unknown_"

Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Clip:
    path: Path
    label: str  # a word or a class; empty for other speech or sounds
    speaker: str
    part: str = ""  # train, dev or test
    domain: str | None = None  # such as the room, or the distance from the microphone
    language: str = ""
    span: tuple[int, int] | None = None  # the word's first and last sample

    @classmethod
    def named(cls, path: Path, label: str, part: str = "") -> "Clip":
        """A clip whose speaker is its file's name up to the first underscore."""
        return cls(path, label, path.stem.partition("_")[0], part)


def labelled_clips(folder: Path) -> list[Clip]:
    """The clips of a folder that has a subfolder for each label."""
    require(folder.is_dir(), f"{folder}: no such folder")
    labels = {path: path.relative_to(folder).parts[0] for path in audio_files_in(folder) if path.parent != folder}
    clips = [Clip.named(path, label) for path, label in labels.items() if label != NOISE_FOLDER]
    require(bool(clips), f"{folder}: expected a subfolder of clips for each word or class")
    return clips


def word_clips_in(folder: Path) -> list[Clip]:
    """`labelled_clips` without the classes that are not words, such as _unknown_."""
    return [clip for clip in labelled_clips(folder) if not clip.label.startswith("_")]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that share each key, in the order in which they come."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def centred(
    samples: np.ndarray, span: tuple[int, int], length: int, shift: int = 0
) -> tuple[np.ndarray, tuple[int, int]]:
    """`length` samples with `span` in their middle, padded with zeros if need be, and where the span then lies."""
    start = (sum(span) - length) // 2 + shift
    inside = samples[max(start, 0) : start + length]
    window = np.zeros(length, np.float32)
    window[max(-start, 0) :][: len(inside)] = inside
    return window, (max(span[0] - start, 0), min(span[1] - start, length))


def loudest_stretch(samples: np.ndarray, length: int = SAMPLE_RATE) -> slice:
    """Where `length` samples in a row have the most energy."""
    if len(samples) <= length:
        return slice(0, length)
    energies = np.cumsum(np.square(samples - samples.mean(), dtype=np.float64))
    first = int((energies[length:] - energies[:-length]).argmax()) + 1
    return slice(first, first + length)
