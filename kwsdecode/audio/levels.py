"""How loud speech is, and making it as loud as asked."""

import numpy as np

FADE = np.linspace(0, 1, 80, dtype=np.float32)


def decibels(gain: float) -> np.float32:
    return np.float32(10 ** (gain / 20))


def speech_level(samples: np.ndarray) -> np.float32:
    """The RMS of the louder half of the 20 ms frames, so that pauses do not lower it."""
    frames = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    energies = np.sort(np.einsum("ij,ij->i", frames, frames)) / 320
    return np.float32(np.sqrt(energies[len(energies) // 2 :].mean()) + 1e-3 if len(frames) else 1)


def at_level(samples: np.ndarray, rms: float | np.float32) -> np.ndarray:
    """A float copy at the given level, faded at both ends so that a cut makes no click."""
    scaled = samples.astype(np.float32)
    scaled *= np.float32(rms) / speech_level(scaled)
    if len(scaled) > 2 * len(FADE):
        scaled[: len(FADE)] *= FADE
        scaled[-len(FADE) :] *= FADE[::-1]
    return scaled
