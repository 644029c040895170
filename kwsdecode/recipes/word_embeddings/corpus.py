"""Word clips for training and testing, divided so that no test word is a training word."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kwsdecode.audio.files import audio_files_in, read_audio, speech_span
from kwsdecode.corpora.word_clips import WordClip, read_word_clips
from kwsdecode.errors import require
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
    silence: Sequence[Path]  # corpora of clips, padded so
    context: Sequence[Path]
    held_out: Sequence[str]  # languages
    noise: Sequence[Path]
    model: Path

    @property
    def inputs(self) -> list[Path]:
        """A folder of clips is known by its lists, which is much quicker than by its audio."""
        tables = [table for folder in (*self.silence, *self.context) for table in sorted(folder.glob("splits/*"))]
        return [*(tables or (*self.silence, *self.context)), *self.noise, self.model / "network.npz"]

    def training_clips(self, padding: str, languages: Sequence[str] = ()) -> list[WordClip]:
        folders = {"silence": self.silence, "context": self.context, "both": [*self.silence, *self.context]}[padding]
        clips = (clip for folder in folders for clip in read_word_clips(folder) if not is_test_word(clip.word))
        return [c for c in clips if c.language not in self.held_out and (not languages or c.language in languages)]


def is_test_word(word: str) -> bool:
    return zlib.crc32(word[:4].encode()) / 2**32 < TEST_WORD_SHARE  # by its beginning, so that its inflections go too


def by_word(clips: Iterable[WordClip]) -> dict[Word, list[WordClip]]:
    words = defaultdict(list)
    for clip in clips:
        words[clip.language, clip.word].append(clip)
    return dict(words)


def read_word_folders(folder: Path, language: str) -> list[WordClip]:
    """WORD/SPEAKER_....wav, as Speech Commands and the Arabic commands are laid out."""
    paths = [path for path in audio_files_in(folder) if path.parent != folder and path.parent.name[0] != "_"]
    require(bool(paths), f"{folder}: expected a subfolder of clips for each word")
    return [WordClip(language, path.parent.name, path.name.partition("_")[0], "TEST", path) for path in paths]


def load_clip(clip: WordClip) -> tuple[np.ndarray, tuple[int, int]]:
    """CLIP_SAMPLES with the word in the middle, and its first and last sample there."""
    samples = read_audio(clip.path)
    first, end = clip.span or ((span := speech_span(samples, 0.02)).start, span.stop)
    return centred(samples, first, end)


def centred(samples: np.ndarray, first: int, end: int, shift: int = 0) -> tuple[np.ndarray, tuple[int, int]]:
    at = (first + end - CLIP_SAMPLES) // 2 + shift
    part = np.zeros(CLIP_SAMPLES, np.float32)
    inside = samples[max(at, 0) : at + CLIP_SAMPLES]
    part[max(-at, 0) :][: len(inside)] = inside
    return part, (max(first - at, 0), min(end - at, CLIP_SAMPLES))


@cache
def _english() -> Units:
    return Units.load(PRETRAINED)


@cache
def sounds(word: Word) -> tuple:
    """Phones in English. In other languages, which have no lexicon here, romanised letters."""
    language, letters = word[0], romanised(word[1]) or "x"
    return _english().spell(letters)[0] if language == "en" else tuple(letters)
