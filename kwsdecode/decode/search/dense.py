"""Viterbi steps through a graph in which most states lead to most others, such as a bigram phone loop.

There, updating every state from every other, sixteen at a time, is several times faster than passing tokens along the
arcs of the states within the beam. The scores are the same.
"""

from typing import NamedTuple

import numpy as np

from kwsdecode.decode.search.chains import DEAD
from kwsdecode.decode.search.tokens import Tokens
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, gather, if_greater, largest, load, maximum, splat, store

MOST_CELLS_PER_ARC = 4  # a sparser graph is left to token passing


class ArcTable(NamedTuple):
    """A state is entered with a few different pdfs. Plane p holds the arcs that have their target's p-th pdf."""

    weights: np.ndarray  # [planes, sources, targets], DEAD where there is no arc. Targets are padded to whole vectors
    pdfs: np.ndarray  # [planes, targets]


def arc_table(tokens: Tokens) -> ArcTable:
    """The tokens' graph as a table, which has no planes if the graph is too sparse for one."""
    arcs = tokens.arcs
    states = len(tokens.first_arc) - 1
    targets = len(tokens.score)
    num_pdfs = int(arcs["pdf"].max()) + 1
    pairs, pair_of_arc = np.unique(arcs["target"].astype(np.int64) * num_pdfs + arcs["pdf"], return_inverse=True)
    target, pdf = np.divmod(pairs, num_pdfs)
    plane = np.arange(len(pairs)) - np.searchsorted(target, target)
    planes = int(plane.max()) + 1
    if planes * states * targets > MOST_CELLS_PER_ARC * len(arcs):
        return ArcTable(np.zeros((0, 0, 0), np.float32), np.zeros((0, 0), np.int32))
    table = ArcTable(aligned_zeros((planes, states, targets)), np.zeros((planes, targets), np.int32))
    table.pdfs[plane, target] = pdf
    table.weights[:] = DEAD
    source = np.repeat(np.arange(states), np.diff(tokens.first_arc))
    np.maximum.at(table.weights, (plane[pair_of_arc], source, arcs["target"]), arcs["weight"])
    return table


@inner_kernel
def advance_densely(table: ArcTable, tokens: Tokens, log_likelihoods: np.ndarray, beam: float) -> np.float32:
    """Move the tokens on by one frame, as `tokens.advance` does. Returns what the best score gained."""
    score, arriving = tokens.score, tokens.arriving
    planes, sources, targets = table.weights.shape
    top = splat(DEAD)
    for first in range(0, targets, LANES):
        best = splat(DEAD)
        for plane in range(planes):
            entering = splat(DEAD)
            for source in range(sources):
                weights = load(table.weights, (plane * sources + source) * targets + first)
                entering = maximum(entering, weights + score[source])
            best = maximum(best, entering + gather(log_likelihoods, table.pdfs, plane * targets + first))
        store(arriving, first, best)
        top = maximum(top, best)
    gain = largest(top)
    for first in range(0, targets, LANES):
        best = load(arriving, first)
        store(score, first, if_greater(best, gain - beam, best - gain, DEAD))
    return gain
