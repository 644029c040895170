"""A folder of short clips with a subfolder for each class, such as Speech Commands or ESC-10."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import audio_files_in
from kwsdecode.errors import require

NOISE_FOLDER = "_background_noise_"
SILENCE, UNKNOWN = "_silence_", "_unknown_"
TEN_WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
ESC_NAME = re.compile(r"([1-5])-\d+-[A-Z](-\d+)?")


@dataclass(frozen=True)
class LabelledClip:
    path: Path
    label: str

    @property
    def part(self) -> str:
        """Speech Commands' own hash of the speaker, with a tenth each for validation and test; or ESC's folds."""
        if fold := ESC_NAME.fullmatch(self.path.stem):
            return {"4": "validation", "5": "test"}.get(fold[1], "train")
        speaker = re.sub(r"_nohash_.*$", "", self.path.name)
        percent = int(hashlib.sha1(speaker.encode()).hexdigest(), 16) % 2**27 * (100 / (2**27 - 1))
        return "validation" if percent < 10 else "test" if percent < 20 else "train"


def labelled_clips(folder: Path) -> list[LabelledClip]:
    require(folder.is_dir(), f"{folder}: no such folder")
    paths = (path for path in audio_files_in(folder) if path.parent != folder)
    clips = [
        clip for path in paths if (clip := LabelledClip(path, path.relative_to(folder).parts[0])).label != NOISE_FOLDER
    ]
    require(bool(clips), f"{folder}: expected a subfolder of clips for each class")
    return clips


def loudest_second(samples: np.ndarray, rate: int = SAMPLE_RATE) -> slice:
    """`samples` is [samples] or [samples, channels]."""
    energies = np.cumsum(
        np.square(samples - samples.mean(axis=0), dtype=np.float64).reshape(len(samples), -1).sum(axis=1)
    )
    first = int((energies[rate:] - energies[:-rate]).argmax()) + 1 if len(samples) > rate else 0
    return slice(first, first + rate)
