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
from kwsdecode.simulate.surroundings import SPEECH_RMS, Surroundings, lay_out, surround

SCENE_SECONDS = 20
PAUSE_SECONDS = (0.4, 1.0)
LEVEL_DB = (-40, -22)  # of the speech, below full scale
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


def simulate(
    excerpts: Sequence[Excerpt], bank: NoiseBank, surroundings: Surroundings, seconds: float, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[Placed]]]:
    """Yield recordings of about `seconds` that hold every excerpt once, in random order, and where each one lies."""
    waiting = [excerpts[index] for index in rng.permutation(len(excerpts))][::-1]
    while waiting:
        scenes: list[np.ndarray] = []
        placed: list[Placed] = []
        elapsed = 0.0
        while waiting and (not scenes or elapsed < seconds):
            samples, in_scene = _scene(waiting, surroundings, min(SCENE_SECONDS, seconds), rng)
            heard = surround(samples, bank, surroundings, rng) * (decibels(rng.uniform(*LEVEL_DB)) / SPEECH_RMS)
            scenes.append(heard.clip(-1, 1))
            placed += [Placed(each.excerpt, each.word_seconds + elapsed) for each in in_scene]
            elapsed += len(samples) / SAMPLE_RATE
        yield np.concatenate(scenes), placed


def _scene(
    waiting: list[Excerpt], surroundings: Surroundings, seconds: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[Placed]]:
    """Take at least one excerpt from the end of `waiting`, and lay them out with pauses."""
    clips: list[np.ndarray] = []
    said = []
    while waiting and sum(map(len, clips)) <= seconds * SAMPLE_RATE:
        excerpt = waiting.pop()
        samples, word_seconds = _perform(excerpt, surroundings, rng)
        clips.append(samples)
        said.append(Placed(excerpt, word_seconds))
    pauses = rng.uniform(*PAUSE_SECONDS, len(clips) + 1) * SAMPLE_RATE
    pauses[[0, -1]] /= 2  # the scenes on either side have the other halves
    samples, spans = lay_out(clips, pauses.astype(int))
    starts = spans[:, 0] / SAMPLE_RATE
    return samples, [Placed(each.excerpt, each.word_seconds + start) for each, start in zip(said, starts, strict=True)]


def _perform(excerpt: Excerpt, surroundings: Surroundings, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    utterance = excerpt.utterance
    assert utterance.word_spans is not None
    cut = cut_words(utterance, excerpt.first, excerpt.end) if excerpt.alone else slice(0, len(utterance.samples))
    speed = rng.uniform(*surroundings.speed)
    tempo = rng.uniform(*(ALONE_TEMPO if excerpt.alone else surroundings.tempo))
    samples = effects.change_speed(utterance.samples[cut], speed)
    samples = at_level(samples if tempo == 1 else effects.change_tempo(samples, tempo), SPEECH_RMS)
    return samples, (utterance.word_spans[excerpt.first : excerpt.end] - cut.start) / (SAMPLE_RATE * speed * tempo)
