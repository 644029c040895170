"""Long recordings with known word times, made of aligned utterances: for testing, the verifier and calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level, decibels
from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.lang.units import Spelling
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank

SCENE_SECONDS = 20
PAUSE_SECONDS = (0.4, 1.0)
ALONE_TEMPO = (0.65, 1.0)  # people say a keyword by itself more slowly than they read it


@dataclass(frozen=True)
class Excerpt:
    """words[first:end] of an utterance: all of it as running speech, or a phrase as if spoken alone."""

    utterance: Utterance
    first: int
    end: int
    alone: bool

    @classmethod
    def whole(cls, utterance: Utterance) -> "Excerpt":
        return cls(utterance, 0, len(utterance.words), alone=False)

    @property
    def words(self) -> list[str]:
        return self.utterance.words[self.first : self.end]

    @property
    def spellings(self) -> list[list[Spelling]]:
        return self.utterance.spellings[self.first : self.end]


@dataclass(frozen=True)
class Placed:
    excerpt: Excerpt
    word_seconds: np.ndarray  # [words, 2], from the start of the recording


@dataclass(frozen=True)
class Surroundings:
    noise: NoiseBank | None = None
    noise_share: float = 1.0
    snr_db: tuple[float, float] = (5.0, 15.0)
    reverb_share: float = 0.0
    speed: tuple[float, float] = (1.0, 1.0)


def simulate(
    excerpts: Sequence[Excerpt], surroundings: Surroundings, seconds: float, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[Placed]]]:
    """Yield recordings of about `seconds` that hold every excerpt once, in random order, and where each one lies."""
    scenes: list[np.ndarray] = []
    parts: list[np.ndarray] = []
    placed: list[Placed] = []
    length = 0
    for count, index in enumerate(rng.permutation(len(excerpts)), 1):
        samples, word_seconds = _perform(excerpts[index], surroundings, rng)
        before, after = (np.zeros(int(rng.uniform(*PAUSE_SECONDS) * SAMPLE_RATE / 2), np.float32) for _ in range(2))
        placed.append(Placed(excerpts[index], word_seconds + (length + len(before)) / SAMPLE_RATE))
        parts += [before, samples, after]
        length += len(before) + len(samples) + len(after)
        ending = count == len(excerpts) or length >= seconds * SAMPLE_RATE
        if ending or sum(map(len, parts)) >= SCENE_SECONDS * SAMPLE_RATE:
            scenes.append(_surround(np.concatenate(parts), surroundings, rng))
            parts = []
        if ending:
            yield np.concatenate(scenes), placed
            scenes, placed, length = [], [], 0


def _perform(excerpt: Excerpt, surroundings: Surroundings, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    utterance = excerpt.utterance
    assert utterance.word_spans is not None
    cut = cut_words(utterance, excerpt.first, excerpt.end) if excerpt.alone else slice(0, len(utterance.samples))
    speed = rng.uniform(*surroundings.speed)
    tempo = rng.uniform(*ALONE_TEMPO) if excerpt.alone else 1.0
    samples = effects.change_speed(utterance.samples[cut], speed)
    samples = at_level(effects.change_tempo(samples, tempo) if excerpt.alone else samples, rms=1)
    return samples, (utterance.word_spans[excerpt.first : excerpt.end] - cut.start) / (SAMPLE_RATE * speed * tempo)


def _surround(speech: np.ndarray, surroundings: Surroundings, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < surroundings.reverb_share:
        speech = effects.reverberate(speech, rng)
    if surroundings.noise and rng.random() < surroundings.noise_share:
        speech += surroundings.noise.draw(len(speech), rng) * decibels(-rng.uniform(*surroundings.snr_db))
    return np.clip(speech * decibels(rng.uniform(-40, -22)), -1, 1)
