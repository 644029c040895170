"""Training examples for a front end: two talkers at once, and the part of them that it should keep."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import speech_span
from kwsdecode.audio.levels import decibels
from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.errors import require
from kwsdecode.recipes.target_speaker.settings import FrontEndSettings
from kwsdecode.recipes.target_speaker.speakers import SpeakerGroup, enrolment_clips, stretch_of
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.rooms import heard_in
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.simulate.surroundings import SPEECH_RMS, lay_out

ALONE_SHARE = 0.12  # of examples, that have no second talker
ABSENT_SHARE = 0.08  # of examples, that have no first talker
SPREAD_DB = 5  # between the two talkers
KEYWORD_SHARE = 0.5  # of the first talker's words
LONE_SHARE = 0.5  # of the rest, those that are not cut from a sentence
PAUSE_SECONDS = (0.05, 0.6)
WORD_MARGIN_SECONDS = 0.09


@dataclass(frozen=True)
class Mixture:
    samples: np.ndarray
    target: np.ndarray
    labels: np.ndarray  # of the piece that each sample of the target is in, or 0
    speaker: int = -1  # in the group
    enrolled: Sequence[np.ndarray] = ()


class Track(NamedTuple):
    """One talker."""

    speech: np.ndarray
    labels: np.ndarray  # for each sample


Piece = tuple[np.ndarray, int]  # speech, and a label, which is 0 unless it is to be kept
Groups = list[list[np.ndarray]]  # clips, for each keyword


class Mixer(ABC):
    def __init__(self, noise: NoiseBank, settings: AugmentSettings) -> None:
        self._noise = noise
        self._settings = settings
        self.length = round(settings.scene_seconds * SAMPLE_RATE)

    @abstractmethod
    def make(self, rng: np.random.Generator) -> Mixture: ...

    def _track(self, pick: Callable[[], Piece], speed: float, rng: np.random.Generator) -> Track:
        """The pieces that `pick` gives, with pauses between, rolled round by a random amount."""
        pieces, labels, pauses = [], [], [0]
        used = 0
        while used < self.length:
            samples, label = pick()
            piece = stretch_of(samples, self.length, speed, SPEECH_RMS * rng.uniform(0.8, 1.25), rng)
            if used and len(samples) < 1.2 * SAMPLE_RATE and used + len(piece) > self.length:
                break  # rather than cut a word short
            pieces.append(piece)
            labels.append(np.full(len(piece), label))
            pauses.append(int(rng.uniform(*PAUSE_SECONDS) * SAMPLE_RATE))
            used += len(piece) + pauses[-1]
        pauses[-1] = self.length
        shift = rng.integers(self.length)
        return Track(*(np.roll(lay_out(each, pauses)[0][: self.length], shift) for each in (pieces, labels)))

    def _talking(self, utterances: Sequence[Utterance], speed: float, rng: np.random.Generator) -> Track:
        return self._track(lambda: (utterances[int(rng.integers(len(utterances)))].samples, 1), speed, rng)

    def _mixed(self, first: Track, second: Track, rng: np.random.Generator) -> Mixture:
        chance = rng.random()
        other = second.speech * decibels(rng.uniform(-SPREAD_DB, SPREAD_DB)) * (chance > ALONE_SHARE)
        own, labels = (each * (chance < 1 - ABSENT_SHARE) for each in first)
        target = own * (labels > 0)
        if rng.random() < self._settings.reverb_share:
            seed = rng.integers(2**32)  # the same seed gives the same room
            other = effects.reverberate(other, rng)
            own, target = (effects.reverberate(each, np.random.default_rng(seed)) for each in (own, target))
        samples = own + other
        if rng.random() < self._settings.noise_share:
            samples = heard_in(samples, None, self._noise, self._settings.snr_db, rng)
        gain = decibels(rng.uniform(*self._settings.gain_db)) * (0.1 / SPEECH_RMS)
        return Mixture(samples * gain, target * gain, labels)


class VoiceMixer(Mixer):
    """Both talkers are drawn alike, so that nothing but the enrolment says which to keep."""

    def __init__(self, group: SpeakerGroup, noise: NoiseBank, settings: AugmentSettings) -> None:
        super().__init__(noise, settings)
        self._group = group

    def make(self, rng: np.random.Generator) -> Mixture:
        own, other = self._group.draw(2, rng)
        speeds = rng.uniform(*self._settings.speed, 2)
        enrolled, rest = self._group.speakers[own].divided(rng)
        first = self._talking(rest, speeds[0], rng)
        second = self._talking(self._group.speakers[other].utterances, speeds[1], rng)
        return replace(self._mixed(first, second, rng), speaker=own, enrolled=enrolment_clips(enrolled, speeds[0], rng))


class WordMixer(Mixer):
    """The first talker says lone words and phrases, half of them from `examples` of each keyword.

    The second talks on. Both take their other speech from `free`, which has no keyword.
    """

    def __init__(
        self, examples: Groups, near_misses: Groups, free: list[Utterance], noise: NoiseBank, settings: FrontEndSettings
    ) -> None:
        super().__init__(noise, settings.augment)
        self._examples = [list(map(_closely_cut, own)) for own in examples]
        self._only_keywords = settings.keep == "keywords"
        self._near_misses = near_misses
        self._near_share = settings.near_miss_share if near_misses else 0
        self._running = [u for u in free if u.word_spans is not None and len(u.words) > 2]
        self._lone = [_closely_cut(u.samples) for u in free if len(u.words) == 1]
        require(bool(self._running), "some speakers must have aligned sentences without the keywords")

    def make(self, rng: np.random.Generator) -> Mixture:
        speeds = rng.uniform(*self._settings.speed, 2)
        first = self._track(lambda: self._word(rng), speeds[0], rng)
        second = self._track(lambda: self._near_miss(rng) or self._sentence(rng), speeds[1], rng)
        return self._mixed(first, second, rng)

    def _sentence(self, rng: np.random.Generator) -> Piece:
        return self._running[rng.integers(len(self._running))].samples, 0

    def _near_miss(self, rng: np.random.Generator) -> Piece | None:
        if not self._near_share or rng.random() >= self._near_share:
            return None
        own = self._near_misses[rng.integers(len(self._near_misses))]
        return own[rng.integers(len(own))], not self._only_keywords

    def _word(self, rng: np.random.Generator) -> Piece:
        if self._examples and rng.random() < KEYWORD_SHARE:
            own = self._examples[number := int(rng.integers(len(self._examples)))]
            return own[rng.integers(len(own))], 1 + number
        if near_miss := self._near_miss(rng):
            return near_miss
        if self._lone and rng.random() < LONE_SHARE:
            return self._lone[rng.integers(len(self._lone))], not self._only_keywords
        utterance = self._running[rng.integers(len(self._running))]
        first = int(rng.integers(len(utterance.words) - 1))
        return utterance.samples[cut_words(utterance, first, first + 2)], not self._only_keywords


def _closely_cut(samples: np.ndarray) -> np.ndarray:
    """A clip without the silence at its ends, so that its label covers only the word."""
    return samples[speech_span(samples, WORD_MARGIN_SECONDS)]
