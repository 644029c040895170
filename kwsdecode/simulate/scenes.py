"""Training examples. A scene is a few utterances or phrases with pauses between, in one room, over one noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.fbank import HOP_SAMPLES, MEL_BINS, WINDOW_SAMPLES, fbank
from kwsdecode.audio.levels import at_level, decibels
from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.errors import require
from kwsdecode.lang.units import Spelling
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank

SPEECH_RMS = 3000  # in int16's range, before the random gain
PAUSE_SECONDS = (0.08, 0.6)
EASY_SECONDS = 3
SHORTEST_PHRASE_SAMPLES = int(0.35 * SAMPLE_RATE)


@dataclass(frozen=True)
class AugmentSettings:
    """Each `_share` is the chance that a scene gets that effect; each pair is a range to draw from."""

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
        hop = round(
            HOP_SAMPLES * rng.triangular(settings.tempo[0], np.clip(1, *settings.tempo), settings.tempo[1] + 1e-9)
        )
        parts: list[np.ndarray] = [_pause(rng)]
        spellings: list[list[Spelling]] = []
        while sum(map(len, parts)) < settings.scene_seconds * 100 * hop:
            samples, words = self._pick_speech(rng, easy)
            played = effects.change_speed(samples, rng.uniform(*settings.speed))
            parts += [at_level(played, SPEECH_RMS * decibels(rng.uniform(-3, 3))), _pause(rng)]
            spellings += words
        features = fbank(self._surround(np.concatenate(parts), settings, rng), hop)
        features += effects.channel_response(MEL_BINS, settings.channel_db, rng)
        features += np.float32(rng.uniform(*settings.gain_db) * effects.NATS_PER_DECIBEL)
        np.maximum(features, 0, out=features)  # about the level of int16's rounding noise
        effects.spec_augment(features, settings.masks_per_second, rng)
        centres = np.arange(len(features)) * hop + WINDOW_SAMPLES // 2
        part = np.searchsorted(np.cumsum([len(part) for part in parts]), centres)
        return Scene(features, spellings, part)

    def _surround(self, speech: np.ndarray, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
        return surround(speech, self._noise, settings, rng)

    def _pick_speech(self, rng: np.random.Generator, easy: bool) -> tuple[np.ndarray, list[list[Spelling]]]:
        drawn = [self._utterances[n] for n in np.searchsorted(self._cumulative[:-1], rng.random(4 if easy else 1))]
        utterance = min(drawn, key=lambda candidate: abs(candidate.seconds - EASY_SECONDS))
        if utterance.word_spans is None:
            return utterance.samples, utterance.spellings
        count = int(rng.integers(1, 4) if rng.random() < self._settings.phrase_share else rng.integers(5, 18))
        first = int(rng.integers(1 - count, len(utterance.words)))  # overhanging, so that every word is equally likely
        first, end = max(first, 0), min(first + count, len(utterance.words))
        while True:
            samples = utterance.samples[cut_words(utterance, first, end)]
            if len(samples) >= SHORTEST_PHRASE_SAMPLES or end - first == len(utterance.words):
                return samples, utterance.spellings[first:end]
            first, end = (first, end + 1) if end < len(utterance.words) else (first - 1, end)


def surround(speech: np.ndarray, noise: NoiseBank, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
    """Perhaps a room, and perhaps noise, for speech at SPEECH_RMS."""
    if rng.random() < settings.reverb_share:
        speech = effects.reverberate(speech, rng)
    if rng.random() < settings.noise_share:
        low, high = settings.snr_db
        snr = low + (high - low) * rng.beta(1.5, 2.2)  # clean speech is easy, so most of it goes to low ratios
        speech += noise.draw(len(speech), rng) * (SPEECH_RMS * decibels(-snr))
    return speech


def _pause(rng: np.random.Generator) -> np.ndarray:
    return np.zeros(int(rng.triangular(PAUSE_SECONDS[0], 0.15, PAUSE_SECONDS[1]) * SAMPLE_RATE), np.float32)
