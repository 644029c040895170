"""Several renditions of a word as one sequence of states, by DTW barycentre averaging (Petitjean et al., 2011)."""

from collections.abc import Sequence

import numpy as np

from kwsdecode.kernels.jit import kernel
from kwsdecode.runtime.projection import unit_length

ROUNDS = 3
STRETCH_COST = 0.05  # of a step that moves on in only one of the two sequences
BOTH, FRAME_ONLY, STATE_ONLY = range(3)  # what a step of an alignment moves on in


def average(examples: Sequence[np.ndarray]) -> np.ndarray:
    """Average examples [frames, dimensions] of unit vectors into one sequence of their median length."""
    typical = examples[int(distances(examples).sum(axis=1).argmin())]
    length = int(np.median([len(example) for example in examples]))
    states = typical[np.rint(np.linspace(0, len(typical) - 1, length)).astype(int)]
    for _ in range(ROUNDS):
        states = unit_length(np.mean([_align(example @ states.T)[0] @ example for example in examples], axis=0))
    return states


def distances(examples: Sequence[np.ndarray]) -> np.ndarray:
    """The DTW distance between each two examples: 0 for the same, and about 1 for unrelated ones."""
    return np.array([[_align(first @ second.T)[1] for second in examples] for first in examples])


@kernel
def _align(cosines: np.ndarray) -> tuple[np.ndarray, float]:
    """Align two whole sequences by their cosines. Returns each state's weights on the frames, and the mean cost."""
    frames, states = cosines.shape
    costs = np.full((frames + 1, states + 1), np.inf)
    steps = np.zeros((frames, states), np.int8)
    costs[0, 0] = 0
    for t in range(frames):
        for j in range(states):
            cost = 1 - cosines[t, j]
            both = costs[t, j] + cost
            frame = costs[t, j + 1] + STRETCH_COST
            state = costs[t + 1, j] + STRETCH_COST
            steps[t, j] = BOTH if both <= min(frame, state) else FRAME_ONLY if frame <= state else STATE_ONLY
            costs[t + 1, j + 1] = min(both, frame, state) + cost
    weights = np.zeros((states, frames), np.float32)
    t, j = frames - 1, states - 1
    while t >= 0 and j >= 0:
        weights[j, t] = 1
        step = steps[t, j]
        t -= step != STATE_ONLY
        j -= step != FRAME_ONLY
    for j in range(states):
        count = weights[j].sum()
        for t in range(frames):
            weights[j, t] /= count
    return weights, costs[frames, states] / (frames + states)
