"""Streaming subsequence DTW for many templates at once, sixteen states at a time.

A path takes each of a template's states exactly once, so dividing by their number normalises its length exactly.
With s the cosine of frame t and state j:

    D[t, j] = max( D[t-1, j-1] + s[t, j],
                   D[t-2, j-1] + mean of s[t-1 : t+1, j] - WARP_COST,          slower speech
                   D[t-3, j-1] + mean of s[t-2 : t+1, j] - 3 WARP_COST,
                   D[t-1, j-2] + s[t, j-1] + s[t, j] - WARP_COST )             faster speech

and D is 0 before a template's first state at every t, so a match may begin anywhere.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.kernels.jit import Box, inner_kernel, kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, if_greater, load, maximum, splat, store

WARP_COST = 0.02
IMPOSSIBLE = -1e4
RING = 4


class Templates(NamedTuple):
    """States lie in slots, with an entry slot before each template."""

    states: np.ndarray  # [slots / LANES, dimensions, LANES]
    is_state: np.ndarray  # for each slot: 1, or 0 for an entry
    skip_cost: np.ndarray  # of coming from two slots back
    last_slots: np.ndarray
    lengths: np.ndarray


class Rings(NamedTuple):
    """Each is [RING, slots], for the last few frames."""

    cosines: np.ndarray  # s
    sums: np.ndarray  # D
    taken: np.ndarray  # how many frames the best path has taken


class Dtw:
    """Matches templates [states, dimensions] against one stream of frames. States and frames are unit vectors."""

    def __init__(self, templates: Sequence[np.ndarray]) -> None:
        lengths = np.array([len(template) for template in templates])
        last_slots = LANES - 1 + np.cumsum(lengths + 1)
        slots = (int(last_slots[-1]) // LANES + 1) * LANES
        self._dimensions = templates[0].shape[1]
        rows = np.zeros((slots, self._dimensions + -self._dimensions % 4), np.float32)
        is_state, skip_cost = aligned_zeros((2, slots))
        for template, last in zip(templates, last_slots, strict=True):
            first = last + 1 - len(template)
            rows[first : last + 1, : self._dimensions] = template
            is_state[first : last + 1] = 1
            skip_cost[first] = -IMPOSSIBLE
            skip_cost[first + 1 : last + 1] = WARP_COST
        states = aligned_zeros((slots // LANES, rows.shape[1], LANES))
        states[:] = rows.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)
        self.templates = Templates(states, is_state, skip_cost, last_slots, lengths)
        self._open_stream()

    def __getstate__(self) -> dict[str, Any]:
        return {"templates": self.templates, "_dimensions": self._dimensions}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy shares the templates, and is at the start of a stream."""
        vars(self).update(state)
        self._open_stream()

    def _open_stream(self) -> None:
        self._rings = Rings(*aligned_zeros((len(Rings._fields), RING, len(self.templates.is_state))))
        self._box = Box((self.templates, self._rings))
        self.reset()

    def reset(self) -> None:
        self._frames = 0
        self._rings.cosines[:] = self._rings.taken[:] = 0
        self._rings.sums[:] = IMPOSSIBLE
        self._rings.sums[-1] *= self.templates.is_state  # the entries are open before the first frame

    def feed(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[frames, templates]: the mean cosine of the best match that ends on each frame, and its length in frames."""
        frames = np.pad(frames, ((0, 0), (0, -self._dimensions % 4))) if self._dimensions % 4 else frames
        scores, spans = np.empty((2, len(frames), len(self.templates.lengths)), np.float32)
        _feed(self._box, np.ascontiguousarray(frames, np.float32), self._frames, scores, spans)
        self._frames += len(frames)
        return scores, spans

    def best_scores(self, frames: np.ndarray) -> np.ndarray:
        """Each template's best match within one clip. It resets the stream, so no match begins in another clip."""
        self.reset()
        return self.feed(frames)[0].max(axis=0)


@kernel
def _feed(box: Any, frames: np.ndarray, first: int, scores: np.ndarray, spans: np.ndarray) -> None:
    templates, rings = box.content
    _advance(templates, rings, frames, first, scores, spans)


@inner_kernel
def _advance(
    templates: Templates, rings: Rings, frames: np.ndarray, first: int, scores: np.ndarray, spans: np.ndarray
) -> None:
    cosines, sums, taken = rings
    slots = sums.shape[1]
    for t in range(len(frames)):
        row = (first + t) % RING
        now = row * slots
        back1 = (row - 1) % RING * slots
        back2 = (row - 2) % RING * slots
        back3 = (row - 3) % RING * slots
        _cosines(templates.states, frames[t], cosines[row])
        for j in range(LANES, slots, LANES):
            one = load(cosines, now + j)
            two = one + load(cosines, back1 + j)
            best = load(sums, back1 + j - 1) + one
            span = load(taken, back1 + j - 1) + 1
            other = load(sums, back2 + j - 1) + two * 0.5 - WARP_COST
            span = if_greater(other, best, load(taken, back2 + j - 1) + 2, span)
            best = maximum(other, best)
            other = load(sums, back3 + j - 1) + (two + load(cosines, back2 + j)) * (1 / 3) - 3 * WARP_COST
            span = if_greater(other, best, load(taken, back3 + j - 1) + 3, span)
            best = maximum(other, best)
            other = load(sums, back1 + j - 2) + one + load(cosines, now + j - 1) - load(templates.skip_cost, j)
            span = if_greater(other, best, load(taken, back1 + j - 2) + 1, span)
            best = maximum(other, best)
            store(sums, now + j, best * load(templates.is_state, j))
            store(taken, now + j, span * load(templates.is_state, j))
        for n, last in enumerate(templates.last_slots):
            scores[t, n] = sums[row, last] / templates.lengths[n]
            spans[t, n] = taken[row, last]


@inner_kernel
def _cosines(states: np.ndarray, frame: np.ndarray, cosines: np.ndarray) -> None:
    for block in range(1, len(states)):
        own = states[block]
        a = b = c = d = splat(0)  # four sums, so that none waits for the one before
        for n in range(0, len(frame), 4):
            at = np.uint64(n)
            a = a + load(own, n * LANES) * frame[at]
            b = b + load(own, (n + 1) * LANES) * frame[at + np.uint64(1)]
            c = c + load(own, (n + 2) * LANES) * frame[at + np.uint64(2)]
            d = d + load(own, (n + 3) * LANES) * frame[at + np.uint64(3)]
        store(cosines, block * LANES, a + b + (c + d))
