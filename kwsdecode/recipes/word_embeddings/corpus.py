"""Word clips for training and testing, divided so that no test word is a training word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.corpora.clips import Clip, centred
from kwsdecode.corpora.parts import position
from kwsdecode.corpora.word_clips import read_word_clips
from kwsdecode.lang.build import romanised
from kwsdecode.lang.units import Units
from kwsdecode.runtime import PRETRAINED
from kwsdecode.runtime.stream import FRAME_SAMPLES

CLIP_FRAMES = 34
CLIP_SAMPLES = CLIP_FRAMES * FRAME_SAMPLES
TEST_WORD_SHARE = 0.4

Word = tuple[str, str]  # a language and a spelling


@dataclass(frozen=True)
class WordData:
    silence: Sequence[Path]  # corpora of clips that are padded with silence
    context: Sequence[Path]  # and of clips that are padded with the speech around them
    held_out: Sequence[str]  # languages
    noise: Sequence[Path]
    model: Path

    @property
    def inputs(self) -> list[Path]:
        """A folder of clips is known by its lists, which is much quicker than by its audio."""
        tables = [table for folder in (*self.silence, *self.context) for table in sorted(folder.glob("splits/*"))]
        return [*(tables or (*self.silence, *self.context)), *self.noise, self.model / "network.npz"]

    def training_clips(self, padding: str, languages: Sequence[str] = ()) -> list[Clip]:
        folders = {"silence": self.silence, "context": self.context, "both": [*self.silence, *self.context]}[padding]
        clips = (clip for folder in folders for clip in read_word_clips(folder) if not is_test_word(clip.label))
        return [c for c in clips if c.language not in self.held_out and (not languages or c.language in languages)]


def is_test_word(word: str) -> bool:
    return position(word[:4]) < TEST_WORD_SHARE  # by its beginning, so that its inflections go too


def word_of(clip: Clip) -> Word:
    return clip.language, clip.label


def load_clip(clip: Clip) -> tuple[np.ndarray, tuple[int, int]]:
    """CLIP_SAMPLES with the word in the middle, and its first and last sample there."""
    samples = read_audio(clip.path)
    spoken = slice(*clip.span) if clip.span else speech_span(samples, 0.02)
    return centred(samples, (spoken.start, spoken.stop), CLIP_SAMPLES)


@cache
def _english() -> Units:
    return Units.load(PRETRAINED)


@cache
def sounds(word: Word) -> tuple:
    """Phones in English. In other languages, which have no lexicon here, romanised letters."""
    language = word[0]
    letters = romanised(word[1]) or "x"
    return _english().spell(letters)[0] if language == "en" else tuple(letters)
