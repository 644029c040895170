"""Speakers and their recordings, divided so that no test or held-out speaker is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.clips import grouped
from kwsdecode.corpora.parts import position
from kwsdecode.corpora.store import Utterance, any_utterances
from kwsdecode.errors import require
from kwsdecode.recipes.target_speaker.settings import TalkerData, TalkerSettings
from kwsdecode.simulate.effects import change_speed
from kwsdecode.simulate.noise import NoiseBank

HELD_OUT_SHARE = 0.08
MIN_SPEAKERS = 2
MIN_RECORDINGS = 3
DIVIDED_SECONDS = 8  # a speaker with too few recordings has those longer than this cut in pieces
ENROLLED_CLIPS = 5


@dataclass(frozen=True, eq=False)
class Speaker:
    name: str
    corpus: str
    utterances: list[Utterance]

    @property
    def key(self) -> str:
        return f"{self.corpus}/{self.name}"

    @property
    def seconds(self) -> float:
        return sum(utterance.seconds for utterance in self.utterances)

    def divided(self, rng: np.random.Generator) -> tuple[list[Utterance], list[Utterance]]:
        """A few recordings to enrol on, and some others."""
        drawn = [self.utterances[n] for n in rng.permutation(len(self.utterances))[: 3 * ENROLLED_CLIPS]]
        count = int(rng.integers(2, min(ENROLLED_CLIPS, len(drawn) - 1) + 1))
        return drawn[:count], drawn[count:]

    @property
    def enrolled(self) -> list[Utterance]:
        """The recordings that tests enrol on. They come first, so `tested` often has other sessions."""
        return self.utterances[: min(ENROLLED_CLIPS, len(self.utterances) - 1)]

    @property
    def tested(self) -> list[Utterance]:
        return self.utterances[len(self.enrolled) :]


@dataclass(frozen=True)
class SpeakerGroup:
    """Speakers to draw training examples from."""

    speakers: Sequence[Speaker]

    def __post_init__(self) -> None:
        enough = len(self.speakers) >= MIN_SPEAKERS
        require(enough, f"too few speakers have {MIN_RECORDINGS} or more recordings of the kind that this needs")

    @cached_property
    def _shares(self) -> np.ndarray:
        """The chance of drawing each speaker grows with the square root of their amount of speech."""
        weights = np.sqrt([speaker.seconds for speaker in self.speakers])
        return weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator, distinct: bool = True) -> np.ndarray:
        count = min(count, len(self.speakers)) if distinct else count
        return rng.choice(len(self.speakers), count, not distinct, self._shares)

    def noise(self, data: TalkerData, settings: TalkerSettings) -> NoiseBank:
        speech = [speaker.utterances[0].samples for speaker in self.speakers]
        return NoiseBank(data.noise, speech, settings.augment.noise_clips, [settings.seed, 0])


def read_speakers(folders: Sequence[Path], alignments: Sequence[Path]) -> list[Speaker]:
    """Corpora may use the same names, so a speaker belongs to one folder."""
    speakers = []
    for folder in folders:
        utterances = sorted(any_utterances([folder], alignments), key=lambda utterance: utterance.id)
        by_name = grouped(utterances, lambda utterance: utterance.speaker)
        speakers += [Speaker(name, folder.name, own) for name, own in by_name.items()]
    return speakers


def training_speakers(data: TalkerData) -> tuple[list[Speaker], list[Speaker]]:
    """The speakers to train on, and the speakers who are held out to set thresholds."""
    tested = {speaker.name for speaker in read_speakers(data.test, ())}
    everyone = map(_with_long_ones_divided, read_speakers(data.speech, data.alignments))
    usable = [s for s in everyone if s.name not in tested and len(s.utterances) >= MIN_RECORDINGS]
    usable.sort(key=lambda speaker: position(speaker.name))
    held_out = max(MIN_SPEAKERS, int(HELD_OUT_SHARE * len(usable)))
    return usable[held_out:], usable[:held_out]


def tested_speakers(data: TalkerData) -> list[Speaker]:
    return [s for s in read_speakers(data.test, data.alignments) if len(s.utterances) > ENROLLED_CLIPS]


def _with_long_ones_divided(speaker: Speaker) -> Speaker:
    if len(speaker.utterances) >= MIN_RECORDINGS:
        return speaker
    parts = [
        replace(utterance, samples=part, words=[], word_spans=None)
        for utterance in speaker.utterances
        for part in np.array_split(utterance.samples, MIN_RECORDINGS if utterance.seconds > DIVIDED_SECONDS else 1)
    ]
    return replace(speaker, utterances=parts)


def stretch_of(samples: np.ndarray, length: int, speed: float, rms: float, rng: np.random.Generator) -> np.ndarray:
    """At most `length` samples from a random place, at a speed that also changes the voice."""
    needed = int(length * speed) + 8
    part = samples[rng.integers(max(1, len(samples) - needed)) :][:needed]
    return at_level(change_speed(part, speed)[:length], rms)


def enrolment_clips(utterances: Sequence[Utterance], speed: float, rng: np.random.Generator) -> list[np.ndarray]:
    """A second or two of each utterance."""
    return [stretch_of(u.samples, int(rng.uniform(0.7, 2) * SAMPLE_RATE), speed, 0.1, rng) for u in utterances]
