"""What lies between a talker and a recording: a loudspeaker, a room, another talker, noise and a telephone line."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio.levels import decibels
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank

SPEECH_RMS = 3000  # in int16's range, before any random gain


@dataclass(frozen=True)
class Surroundings:
    """Each `_share` is the chance of that effect, and each pair is a range to draw from. The defaults add nothing."""

    noise_share: float = 0.0
    snr_db: tuple[float, float] = (5.0, 15.0)
    reverb_share: float = 0.0
    measured_share: float = 0.5  # of the rooms, if the bank has measured ones
    loudspeaker_share: float = 0.0
    talker_share: float = 0.0
    talker_db: tuple[float, float] = (6.0, 20.0)  # below the speaker
    telephone_share: float = 0.0
    speed: tuple[float, float] = (1.0, 1.0)  # changes the pitch too
    tempo: tuple[float, float] = (1.0, 1.0)


def surround(
    speech: np.ndarray,
    bank: NoiseBank,
    settings: Surroundings,
    rng: np.random.Generator,
    room: np.ndarray | None = None,
) -> np.ndarray:
    """Speech at SPEECH_RMS, as it is heard in those surroundings. `room` is an impulse response to use for certain."""
    if _happens(settings.loudspeaker_share, rng) and bank.loudspeakers:
        speech = effects.play_through(speech, bank.loudspeakers[rng.integers(len(bank.loudspeakers))])
    if room is not None:
        speech = effects.convolve(speech, room)
    elif rng.random() < settings.reverb_share:
        is_measured = bank.rooms and rng.random() < settings.measured_share
        speech = effects.convolve(speech, bank.draw_room(rng)) if is_measured else effects.reverberate(speech, rng)
    if _happens(settings.talker_share, rng):
        level = SPEECH_RMS * decibels(-rng.uniform(*settings.talker_db))
        speech = speech + bank.draw_talker(len(speech), rng) * level
    if rng.random() < settings.noise_share:
        low, high = settings.snr_db
        snr = low + (high - low) * rng.beta(1.5, 2.2)  # clean speech is easy, so most of it goes to low ratios
        speech = speech + bank.draw(len(speech), rng) * (SPEECH_RMS * decibels(-snr))
    if _happens(settings.telephone_share, rng):
        speech = effects.telephone(speech, rng)
    return speech


def _happens(share: float, rng: np.random.Generator) -> bool:
    """An effect that is switched off draws no random number, so it changes no other effect."""
    return bool(share) and rng.random() < share


def lay_out(clips: Iterable[np.ndarray], pauses: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
    """The clips end to end, and each one's first and end sample as [clips, 2].

    `pauses` are in samples. One comes before each clip and one after the last; any more are not read.
    """
    gaps = iter(pauses)
    parts = [np.zeros(next(gaps), np.float32)]
    for clip in clips:
        parts += [clip, np.zeros(next(gaps), np.float32)]
    edges = np.cumsum([len(part) for part in parts])
    return np.concatenate(parts, dtype=np.float32), edges[:-1].reshape(-1, 2)
