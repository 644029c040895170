"""Kaldi's log mel filterbank, for training and decoding alike. Each vector lane computes one frame.

It equals `compute-fbank-feats --num-mel-bins=40 --high-freq=-400 --dither=0`, on samples in int16's range.
"""

import numpy as np

from kwsdecode.audio import MEL_BINS, SAMPLE_RATE
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, load, log, maximum, splat, store, transpose

WINDOW_SAMPLES = 400
HOP_SAMPLES = 160
LOW_HZ, HIGH_HZ = 20, 7600
PREEMPHASIS = 0.97
ENERGY_FLOOR = float(np.finfo(np.float32).eps)

# The real FFT of 512 samples is a complex one of 256 points: even samples are real parts, odd ones imaginary.
POINTS = 256
WINDOW = np.hanning(WINDOW_SAMPLES).astype(np.float32) ** np.float32(0.85)
COSINES = np.cos(np.pi * np.arange(POINTS) / POINTS).astype(np.float32)
SINES = -np.sin(np.pi * np.arange(POINTS) / POINTS).astype(np.float32)
BIT_REVERSED = np.array([int(f"{point:08b}"[::-1], 2) for point in range(POINTS)], np.int32)

# The scratch array holds the FFT, then the energies.

ENERGIES = 2 * POINTS * LANES
SCRATCH_SIZE = ENERGIES + MEL_BINS * LANES


def _mel_triangles() -> tuple[np.ndarray, np.ndarray]:
    """Each FFT bin lies on the falling side of one triangle and the rising side of the next.

    Returns the first FFT bin past each of the triangles' corners, and each bin's weight on the rising side.
    """
    mels = np.log1p(np.arange(POINTS) * SAMPLE_RATE / (2 * POINTS) / 700)
    corners = np.linspace(np.log1p(LOW_HZ / 700), np.log1p(HIGH_HZ / 700), MEL_BINS + 2)
    rising = (mels - corners[0]) / (corners[1] - corners[0]) % 1
    return np.searchsorted(mels, corners).astype(np.int32), rising.astype(np.float32)


CORNER_BINS, RISING_WEIGHTS = _mel_triangles()


def mel_matrix() -> np.ndarray:
    """The same triangles as [FFT bins, MEL_BINS]."""
    corner, mels = np.searchsorted(CORNER_BINS, np.arange(POINTS), "right")[:, None] - 1, np.arange(MEL_BINS)
    return (corner == mels) * RISING_WEIGHTS[:, None] + (corner == mels + 1) * (1 - RISING_WEIGHTS[:, None])


@inner_kernel
def _window_frames(samples: np.ndarray, first: int, hop: int, scratch: np.ndarray) -> None:
    for n in range(0, WINDOW_SAMPLES, LANES):
        transpose(samples, first + n, hop, scratch, n * LANES)
    mean = splat(0)
    for n in range(0, WINDOW_SAMPLES, 2):
        mean = mean + (load(scratch, n * LANES) + load(scratch, (n + 1) * LANES))
    offset = mean * ((1 - PREEMPHASIS) / WINDOW_SAMPLES)  # what pre-emphasis leaves of the DC offset
    previous = load(scratch, 0)
    for n in range(WINDOW_SAMPLES):
        sample = load(scratch, n * LANES)
        store(scratch, n * LANES, (sample - previous * PREEMPHASIS - offset) * WINDOW[n])
        previous = sample
    for n in range(WINDOW_SAMPLES, 2 * POINTS):
        store(scratch, n * LANES, splat(0))


@inner_kernel
def _fft(scratch: np.ndarray) -> None:
    """In place, by decimation in frequency, so the result is in bit-reversed order."""
    span = POINTS // 2
    while span:
        for k in range(span):
            cosine, sine = splat(COSINES[k * (POINTS // span)]), splat(SINES[k * (POINTS // span)])
            a = 2 * LANES * k
            while a < 2 * LANES * POINTS:
                b = a + 2 * LANES * span
                a_real, a_imag = load(scratch, a), load(scratch, a + LANES)
                b_real, b_imag = load(scratch, b), load(scratch, b + LANES)
                real, imag = a_real - b_real, a_imag - b_imag
                store(scratch, a, a_real + b_real)
                store(scratch, a + LANES, a_imag + b_imag)
                store(scratch, b, real * cosine - imag * sine)
                store(scratch, b + LANES, real * sine + imag * cosine)
                a += 4 * LANES * span
        span //= 2


@inner_kernel
def _log_mel_energies(scratch: np.ndarray) -> None:
    risen = splat(0)
    for corner in range(MEL_BINS + 1):
        rising, falling = splat(0), splat(0)
        for k in range(CORNER_BINS[corner], CORNER_BINS[corner + 1]):
            # Points k and -k give the spectra of the even and the odd samples, which combine to bin k.
            a, b = 2 * LANES * BIT_REVERSED[k], 2 * LANES * BIT_REVERSED[POINTS - k]
            a_real, a_imag = load(scratch, a), load(scratch, a + LANES)
            b_real, b_imag = load(scratch, b), load(scratch, b + LANES)
            odd_real, odd_imag = a_imag + b_imag, b_real - a_real
            real = a_real + b_real + odd_real * COSINES[k] - odd_imag * SINES[k]
            imag = a_imag - b_imag + odd_real * SINES[k] + odd_imag * COSINES[k]
            power = (real * real + imag * imag) * 0.25
            rising = rising + power * RISING_WEIGHTS[k]
            falling = falling + power * (np.float32(1) - RISING_WEIGHTS[k])
        if corner:
            store(scratch, ENERGIES + (corner - 1) * LANES, log(maximum(risen + falling, ENERGY_FLOOR)))
        risen = rising


@inner_kernel
def compute_frames(samples: np.ndarray, first: int, hop: int, scratch: np.ndarray, features: np.ndarray) -> None:
    """Fill features[frames, MEL_BINS] from samples[first:], which must be long enough for a multiple of 16 frames."""
    for block in range(0, len(features), LANES):
        _window_frames(samples, first + block * hop, hop, scratch)
        _fft(scratch)
        _log_mel_energies(scratch)
        for lane in range(min(LANES, len(features) - block)):
            for mel in range(MEL_BINS):
                features[block + lane, mel] = scratch[ENERGIES + mel * LANES + lane]


def fbank(samples: np.ndarray, hop: int = HOP_SAMPLES) -> np.ndarray:
    """Features [frames, MEL_BINS] of samples in int16's range. Another hop changes the tempo but not the pitch."""
    padded = np.zeros(len(samples) + LANES * hop, np.float32)
    padded[: len(samples)] = samples
    features = np.empty((max(0, (len(samples) - WINDOW_SAMPLES) // hop + 1), MEL_BINS), np.float32)
    compute_frames(padded, 0, hop, aligned_zeros(SCRATCH_SIZE), features)
    return features
