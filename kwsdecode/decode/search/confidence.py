"""Posterior smoothing and the geometric-mean confidence with its units in order."""

import numpy as np

from kwsdecode.kernels.jit import inner_kernel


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
