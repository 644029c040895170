"""Measured impulse responses, told apart as rooms and loudspeakers by how long they ring."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio, read_audio

LEAD_SAMPLES = 16  # are kept before the direct sound
DIRECT_SAMPLES = 4 * LEAD_SAMPLES
EARLY_SAMPLES = SAMPLE_RATE // 20
ROOM_SAMPLES = int(0.8 * SAMPLE_RATE)
LOUDSPEAKER_EARLY_SHARE = 0.998  # of the energy, within the first 50 ms
MIN_EARLY_SHARE = 0.5  # speech is hardly intelligible through a response with less, such as a spring reverb
SPEECH_BAND_HZ = (1000, 4000)
MIN_SPEECH_BAND_SHARE = 0.03  # a subwoofer passes less


def from_arrival(response: np.ndarray, arrival: int, length: int) -> np.ndarray:
    """The response without its delay, which would put the speech out of step with its labels."""
    return np.pad(response[max(0, arrival - LEAD_SAMPLES) :], (0, length))[:length]


def read_impulses(folders: Sequence[Path]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The rooms and the loudspeakers. Responses that would make speech unintelligible are left out."""
    rooms, loudspeakers = [], []
    for path in find_audio(folders):
        response = read_audio(path)
        if not response.any():
            continue
        magnitudes = np.abs(response)
        response = from_arrival(response, int(np.argmax(magnitudes > 0.5 * magnitudes.max())), ROOM_SAMPLES)
        response /= np.linalg.norm(response)
        early_share = np.square(response[:EARLY_SAMPLES]).sum()
        if early_share < MIN_EARLY_SHARE or _speech_band_share(response) < MIN_SPEECH_BAND_SHARE:
            continue
        if early_share > LOUDSPEAKER_EARLY_SHARE:
            loudspeakers.append(response[:EARLY_SAMPLES])
        else:
            rooms.append(response)
    return rooms, loudspeakers


def _speech_band_share(response: np.ndarray) -> float:
    power = np.abs(np.fft.rfft(response)) ** 2
    low, high = np.searchsorted(np.fft.rfftfreq(len(response), 1 / SAMPLE_RATE), SPEECH_BAND_HZ)
    return float(power[low:high].sum() / power.sum())
