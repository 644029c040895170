"""Training examples. A scene is a few utterances or phrases with pauses between, in one room, over one noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.fbank import HOP_SAMPLES, WINDOW_SAMPLES, fbank
from kwsdecode.audio.levels import at_level, decibels
from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.errors import require
from kwsdecode.lang.units import Spelling
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.surroundings import SPEECH_RMS, Surroundings, lay_out, surround

PAUSE_SECONDS = (0.08, 0.6)
EASY_SECONDS = 3
SHORTEST_PHRASE_SAMPLES = int(0.35 * SAMPLE_RATE)

Label = TypeVar("Label")


@dataclass(frozen=True)
class AugmentSettings(Surroundings):
    """The surroundings of training scenes, and what is then done to their features."""

    scene_seconds: float = 8.0
    noise_share: float = 0.85
    noise_clips: int = 150  # of each synthetic kind
    snr_db: tuple[float, float] = (1.0, 30.0)
    reverb_share: float = 0.35
    speed: tuple[float, float] = (0.87, 1.15)
    tempo: tuple[float, float] = (0.65, 1.1)
    gain_db: tuple[float, float] = (-32.0, 8.0)
    channel_db: float = 3.5
    masks_per_second: float = 0.5
    phrase_share: float = 0.5  # with alignments, the chance of a few words instead of a long stretch
    gated_share: float = 0.0  # the pauses are digital silence, as on many calls and round a trimmed clip

    def __post_init__(self) -> None:
        for name in ("speed", "tempo"):
            require(
                0.3 <= getattr(self, name)[0] <= getattr(self, name)[1] <= 2,
                f"augment.{name} must rise within 0.3 to 2",
            )
        require(
            self.scene_seconds > 0 and self.noise_clips > 0, "augment.scene_seconds and noise_clips must be positive"
        )
        require(
            min(self.channel_db, self.masks_per_second) >= 0,
            "augment.channel_db and masks_per_second cannot be negative",
        )


UNAUGMENTED = AugmentSettings(
    scene_seconds=3, noise_share=0, reverb_share=0, tempo=(0.9, 1), gain_db=(-12, 0), channel_db=0, masks_per_second=0
)


@dataclass(frozen=True)
class Scene:
    features: np.ndarray  # [frames, MEL_BINS]
    spellings: list[list[Spelling]]
    part: np.ndarray  # [frames]: 2n + 1 within the nth piece of speech, and even where nobody can be speaking

    @property
    def pause(self) -> np.ndarray:
        return self.part % 2 == 0


class SceneMaker:
    def __init__(self, utterances: Sequence[Utterance], noise: NoiseBank, settings: AugmentSettings) -> None:
        self._utterances, self._noise, self._settings = utterances, noise, settings
        # A cut takes a few seconds at most, so long utterances must be visited more often to be heard as much.
        # One-word clips count for less, or a corpus of a few commands would teach that a lone word is one of those.
        visits = [1.0 if u.word_spans is None else min(u.seconds, u.seconds**2 / 2) for u in utterances]
        self._cumulative = np.cumsum(visits) / sum(visits)

    def make(self, rng: np.random.Generator, easy: bool = False) -> Scene:
        """An easy scene has short utterances and no augmentation."""
        settings = UNAUGMENTED if easy else self._settings
        hop = draw_hop(settings, rng)
        samples, spans, spellings = self.spoken(lambda: self._pick_speech(rng, easy), hop, settings, rng)
        features = distort(fbank(samples, hop), settings, rng)
        centres = np.arange(len(features)) * hop + WINDOW_SAMPLES // 2
        part = np.searchsorted(spans.ravel(), centres)
        return Scene(features, [word for words in spellings for word in words], part)

    def spoken(
        self,
        pick: Callable[[], tuple[np.ndarray, Label]],
        hop: int,
        settings: AugmentSettings,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, list[Label]]:
        """A scene's samples, and the span and label of each piece of speech that `pick` gave."""
        clips: list[np.ndarray] = []
        labels = []
        pauses = [_pause_samples(rng)]
        while sum(pauses) + sum(map(len, clips)) < settings.scene_seconds * 100 * hop:
            samples, label = pick()
            played = effects.change_speed(samples, rng.uniform(*settings.speed))
            clips.append(at_level(played, SPEECH_RMS * decibels(rng.uniform(-3, 3))))
            labels.append(label)
            pauses.append(_pause_samples(rng))
        speech, spans = lay_out(clips, pauses)
        heard = self._surround(speech, settings, rng)
        if settings.gated_share and rng.random() < settings.gated_share:
            heard = lay_out((heard[start:end] for start, end in spans), pauses)[0]
        return heard, spans, labels

    def _surround(self, speech: np.ndarray, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
        return surround(speech, self._noise, settings, rng)

    def _pick_speech(self, rng: np.random.Generator, easy: bool) -> tuple[np.ndarray, list[list[Spelling]]]:
        utterance, words, cut = self.pick_words(rng, easy)
        return utterance.samples[cut], utterance.spellings[words]

    def pick_words(self, rng: np.random.Generator, easy: bool = False) -> tuple[Utterance, slice, slice]:
        """An utterance, some of its words, and their samples."""
        drawn = [self._utterances[n] for n in np.searchsorted(self._cumulative[:-1], rng.random(4 if easy else 1))]
        utterance = min(drawn, key=lambda candidate: abs(candidate.seconds - EASY_SECONDS))
        if utterance.word_spans is None:
            return utterance, slice(None), slice(None)
        count = int(rng.integers(1, 4) if rng.random() < self._settings.phrase_share else rng.integers(5, 18))
        first = int(rng.integers(1 - count, len(utterance.words)))  # overhanging, so that every word is equally likely
        first, end = max(first, 0), min(first + count, len(utterance.words))
        while True:
            cut = cut_words(utterance, first, end)
            if len(utterance.samples[cut]) >= SHORTEST_PHRASE_SAMPLES or end - first == len(utterance.words):
                return utterance, slice(first, end), cut
            first, end = (first, end + 1) if end < len(utterance.words) else (first - 1, end)


def distort(features: np.ndarray, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
    """Give log mel energies a random channel, level and masks, in place."""
    features += effects.channel_response(features.shape[1], settings.channel_db, rng)
    features += np.float32(rng.uniform(*settings.gain_db) * effects.NATS_PER_DECIBEL)
    np.maximum(features, 0, out=features)  # about the level of int16's rounding noise
    effects.spec_augment(features, settings.masks_per_second, rng)
    return features


def draw_hop(settings: AugmentSettings, rng: np.random.Generator) -> int:
    """Samples from one feature frame to the next. Another hop changes the tempo at no cost, and keeps the pitch."""
    slowest, fastest = settings.tempo
    return round(HOP_SAMPLES * rng.triangular(slowest, np.clip(1, slowest, fastest), fastest + 1e-9))


def _pause_samples(rng: np.random.Generator) -> int:
    return int(rng.triangular(PAUSE_SECONDS[0], 0.15, PAUSE_SECONDS[1]) * SAMPLE_RATE)
