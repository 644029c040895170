"""The 80 log mel energies that Whisper's encoder was pretrained on, which the bundled second pass also takes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.fbank import HOP_SAMPLES, WINDOW_SAMPLES

WHISPER_BINS = 80
WINDOW = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
ENERGY_FLOOR = np.float32(1)  # a little above int16's rounding noise
# Slaney's mel scale is linear up to the knee, and logarithmic above it.
KNEE_HZ = 1000
KNEE_MELS = 15
MELS_PER_NAT = 27 / np.log(6.4)


def _triangles() -> np.ndarray:
    """[FFT bins, WHISPER_BINS], each triangle with an area of 1."""
    mels = np.linspace(0, KNEE_MELS + MELS_PER_NAT * np.log(SAMPLE_RATE / 2 / KNEE_HZ), WHISPER_BINS + 2)
    corners = KNEE_HZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, np.exp((mels - KNEE_MELS) / MELS_PER_NAT))
    hertz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, (a, b, c), (0, 2 / (c - a), 0)) for a, b, c in sliding_window_view(corners, 3)]
    return np.array(triangles, np.float32).T.copy()


TRIANGLES = _triangles()


def whisper_mel(samples: np.ndarray, hop: int = HOP_SAMPLES) -> np.ndarray:
    """Natural logs [len(samples) // hop, WHISPER_BINS] of samples in int16's range. Frame n is centred on n * hop."""
    padded = np.pad(samples.astype(np.float32, copy=False), WINDOW_SAMPLES // 2, "reflect")
    frames = sliding_window_view(padded, WINDOW_SAMPLES)[::hop][: len(samples) // hop]
    spectra = np.fft.rfft(frames * WINDOW, norm="ortho")  # with any other norm, NumPy computes in float64
    energies = (np.square(spectra.real) + np.square(spectra.imag)) @ TRIANGLES * np.float32(WINDOW_SAMPLES)
    return np.log(np.maximum(energies, ENERGY_FLOOR), dtype=np.float32)
