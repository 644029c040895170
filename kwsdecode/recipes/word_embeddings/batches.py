"""Batches of word clips in pairs, in noise and rooms."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio import INT16_SCALE
from kwsdecode.audio.levels import decibels
from kwsdecode.corpora.clips import Clip, centred, grouped
from kwsdecode.errors import require
from kwsdecode.recipes.word_embeddings.corpus import CLIP_SAMPLES, Word, load_clip, word_of
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.simulate.surroundings import SPEECH_RMS, surround

SCENE_CLIPS = 8
JITTER_SAMPLES = 1000
LANGUAGE_POWER = 0.5  # of a language's number of words, for its share: small languages are heard more than their size


@dataclass(frozen=True)
class Batch:
    """Clip n and clip n + half are a pair."""

    samples: np.ndarray  # [clips, CLIP_SAMPLES]
    clean: np.ndarray
    spans: np.ndarray  # [clips, 2], in frames
    words: list[Word]
    groups: np.ndarray  # the same for clips that count as the same


class Batches:
    def __init__(
        self, clips: Sequence[Clip], group_of: Callable[[Word], Hashable], noise: NoiseBank, augment: AugmentSettings
    ) -> None:
        groups = grouped(clips, lambda clip: group_of(word_of(clip)))
        self._groups = [group for group in groups.values() if len({clip.path.stem for clip in group}) > 1]
        require(len(self._groups) > 1, "there are too few words with two or more clips to train on")
        self._noise = noise
        self._augment = augment
        _, language, sizes = np.unique([g[0].language for g in self._groups], return_inverse=True, return_counts=True)
        weights = np.sqrt([len(group) for group in self._groups]) * sizes[language] ** (LANGUAGE_POWER - 1)
        self._shares = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(self._groups), count // 2, replace=count // 2 > len(self._groups), p=self._shares)
        firsts, seconds = zip(*(self._pair(self._groups[n], rng) for n in chosen), strict=True)
        clips = firsts + seconds
        clean, spans = map(np.array, zip(*(self._perform(clip, rng) for clip in clips), strict=True))
        samples = np.empty_like(clean)
        for scene in np.array_split(rng.permutation(len(clips)), -(-len(clips) // SCENE_CLIPS)):
            heard = effects.random_filter(surround(clean[scene].ravel(), self._noise, self._augment, rng), rng)
            samples[scene] = heard.reshape(-1, CLIP_SAMPLES) * decibels(rng.uniform(*self._augment.gain_db))
        words = list(map(word_of, clips))
        return Batch(samples / INT16_SCALE, clean / INT16_SCALE, spans / FRAME_SAMPLES, words, np.tile(chosen, 2))

    @staticmethod
    def _pair(group: list[Clip], rng: np.random.Generator) -> tuple[Clip, Clip]:
        first = group[rng.integers(len(group))]
        others = [clip for clip in group if clip.speaker != first.speaker]
        others = others or [clip for clip in group if clip.path.stem != first.path.stem]
        return first, others[rng.integers(len(others))]

    def _perform(self, clip: Clip, rng: np.random.Generator) -> tuple[np.ndarray, tuple[int, int]]:
        samples, (first, end) = load_clip(clip)
        speed = rng.uniform(*self._augment.speed)
        samples *= np.float32(SPEECH_RMS / (samples[first:end].std() + 1e-6))
        shift = int(rng.integers(-JITTER_SAMPLES, JITTER_SAMPLES))
        return centred(
            effects.change_speed(samples, speed), (int(first / speed), int(end / speed)), CLIP_SAMPLES, shift
        )
