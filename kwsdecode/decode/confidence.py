"""Posterior smoothing and the geometric-mean confidence with its units in order."""

import numpy as np

from kwsdecode.jit import inner_kernel
from kwsdecode.simd import LANES, exp, largest, load, maximum, splat, store, total


def softmax_scratch(num_pdfs: int) -> np.ndarray:
    return np.full((2, -(-num_pdfs // LANES) * LANES), -np.inf, np.float32)


def posteriors_of(logits: np.ndarray, num_units: int) -> np.ndarray:
    """[frames, pdfs] to [frames, units]."""
    posteriors, scratch = np.empty((len(logits), num_units), np.float32), softmax_scratch(logits.shape[1])
    for frame in range(len(logits)):
        unit_posteriors(logits[frame], scratch, posteriors[frame])
    return posteriors


@inner_kernel
def unit_posteriors(logits: np.ndarray, scratch: np.ndarray, posteriors: np.ndarray) -> None:
    """The softmax over pdfs, summed over each unit's."""
    for pdf in range(len(logits)):
        scratch[0, pdf] = logits[pdf]
    top, mass = splat(-np.inf), splat(0)
    for n in range(0, scratch.shape[1], LANES):
        top = maximum(top, load(scratch[0], n))
    for n in range(0, scratch.shape[1], LANES):
        odds = exp(load(scratch[0], n) - largest(top))
        store(scratch[1], n, odds)
        mass = mass + odds
    scale, pdfs_per_unit = np.float32(1) / total(mass), len(logits) // len(posteriors)
    for unit in range(len(posteriors)):
        posteriors[unit] = 0
        for pdf in range(unit * pdfs_per_unit, (unit + 1) * pdfs_per_unit):
            posteriors[unit] += scratch[1, pdf] * scale


@inner_kernel
def confidence(
    posteriors: np.ndarray, units: np.ndarray, first: int, last: int, smoothing: int, best: np.ndarray
) -> float:
    """h = (max over first <= t1 < ... < tM <= last of the product of s_i(t_i)) ^ (1 / M).

    `posteriors` is a ring [frames, units]. best[i] is the largest product for the first i units so far, in float64
    so that a long phrase does not underflow.
    """
    best[0] = 1
    for i in range(len(units)):
        best[i + 1] = 0
    for t in range(first, last + 1):
        row = t % len(posteriors)
        for i in range(len(units) - 1, -1, -1):  # backwards, so that one frame serves one unit
            smoothed = 0.0  # s_i(t): the mean posterior of unit i over the frames that end at t
            for earlier in range(smoothing):
                smoothed += posteriors[row - earlier, units[i]] * (1 / smoothing)  # a negative row wraps round
            best[i + 1] = max(best[i + 1], best[i] * smoothed)
    return best[len(units)] ** (1 / len(units))
