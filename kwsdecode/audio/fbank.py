"""Kaldi's log mel filterbank, for training and decoding alike. Each vector lane computes one frame.

It equals `compute-fbank-feats --num-mel-bins=40 --high-freq=-400 --dither=0`, on samples in int16's range.
"""

from typing import Any

import numpy as np

from kwsdecode.audio import MEL_BINS, SAMPLE_RATE
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, load, log, maximum, multiply_add, splat, store, transpose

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

Complex = tuple[Any, Any]  # vectors of real and imaginary parts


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
        transpose(samples, first + n, hop, scratch, n * LANES, LANES)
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
    """In place, by decimation in frequency, so the result is in bit-reversed order.

    Each pass does two radix-2 stages on four points while they are in registers, as storing them is the slow part.
    """
    quarter = POINTS // 4
    while quarter:
        step = POINTS // (2 * quarter)  # through the tables of twiddle factors
        for k in range(quarter):
            first, second, later = _twiddle(k * step), _twiddle((k + quarter) * step), _twiddle(2 * k * step)
            point = k
            while point < POINTS:
                a, c = _butterfly(_point(scratch, point), _point(scratch, point + 2 * quarter), first)
                b, d = _butterfly(_point(scratch, point + quarter), _point(scratch, point + 3 * quarter), second)
                a, b = _butterfly(a, b, later)
                c, d = _butterfly(c, d, later)
                _set_point(scratch, point, a)
                _set_point(scratch, point + quarter, b)
                _set_point(scratch, point + 2 * quarter, c)
                _set_point(scratch, point + 3 * quarter, d)
                point += 4 * quarter
        quarter //= 4


@inner_kernel
def _twiddle(k: int) -> Complex:
    return splat(COSINES[np.uint64(k)]), splat(SINES[np.uint64(k)])


@inner_kernel
def _point(scratch: np.ndarray, point: int) -> Complex:
    return load(scratch, 2 * point * LANES), load(scratch, (2 * point + 1) * LANES)


@inner_kernel
def _set_point(scratch: np.ndarray, point: int, value: Complex) -> None:
    real, imag = value
    store(scratch, 2 * point * LANES, real)
    store(scratch, (2 * point + 1) * LANES, imag)


@inner_kernel
def _butterfly(a: Complex, b: Complex, twiddle: Complex) -> tuple[Complex, Complex]:
    """a + b, and (a - b) times the twiddle factor."""
    a_real, a_imag = a
    b_real, b_imag = b
    cosine, sine = twiddle
    real, imag = a_real - b_real, a_imag - b_imag
    turned = real * cosine - imag * sine, multiply_add(real, sine, imag * cosine)
    return (a_real + b_real, a_imag + b_imag), turned


@inner_kernel
def _log_mel_energies(scratch: np.ndarray) -> None:
    risen = splat(0)
    for corner in range(MEL_BINS + 1):
        rising, falling = splat(0), splat(0)
        for k in range(np.uint64(CORNER_BINS[corner]), np.uint64(CORNER_BINS[corner + 1])):
            # Points k and -k give the spectra of the even and the odd samples, which combine to bin k.
            a_real, a_imag = _point(scratch, BIT_REVERSED[k])
            b_real, b_imag = _point(scratch, BIT_REVERSED[np.uint64(POINTS) - k])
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
    """Fill features[frames, MEL_BINS] from samples[first:]. Both must have room for a multiple of 16 frames."""
    for block in range(0, len(features), LANES):
        _window_frames(samples, first + block * hop, hop, scratch)
        _fft(scratch)
        _log_mel_energies(scratch)
        for n in range(0, MEL_BINS, LANES):
            mel = min(n, MEL_BINS - LANES)  # the last square overlaps the one before
            transpose(scratch, ENERGIES + mel * LANES, LANES, features, block * MEL_BINS + mel, MEL_BINS)


def fbank(samples: np.ndarray, hop: int = HOP_SAMPLES) -> np.ndarray:
    """Features [frames, MEL_BINS] of samples in int16's range. Another hop changes the tempo but not the pitch."""
    padded = np.zeros(len(samples) + LANES * hop, np.float32)
    padded[: len(samples)] = samples
    frames = max(0, (len(samples) - WINDOW_SAMPLES) // hop + 1)
    features = np.empty((frames + -frames % LANES, MEL_BINS), np.float32)
    compute_frames(padded, 0, hop, aligned_zeros(SCRATCH_SIZE), features)
    return features[:frames]
