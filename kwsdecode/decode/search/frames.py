"""What the keyword search needs to know of each frame. None of it depends on the keywords, so an index can keep it.

gains        for each pdf: its log-likelihood, less what the filler's best path gained on that frame
posteriors   for each unit: the softmax of the network's last head, summed over the unit's pdfs
"""

from typing import NamedTuple

import numpy as np

from kwsdecode.decode.search.dense import ArcTable, advance_densely, arc_table
from kwsdecode.decode.search.tokens import Tokens, advance, for_new_path
from kwsdecode.graph.topology import Topology
from kwsdecode.kernels.jit import inner_kernel, kernel
from kwsdecode.kernels.simd import LANES, exp, largest, load, maximum, splat, store, total


class Filler(NamedTuple):
    tokens: Tokens
    table: ArcTable
    beam: float
    posteriors_at: int  # the first column of the head that gives posteriors
    unit_of_pdf: np.ndarray
    softmax: np.ndarray  # scratch


def new_filler(tokens: Tokens, beam: float, topology: Topology) -> Filler:
    posteriors_at = (topology.heads - 1) * topology.num_pdfs
    softmax = _softmax_scratch(topology)
    return Filler(for_new_path(tokens), arc_table(tokens), float(beam), posteriors_at, topology.unit_of_pdf, softmax)


def _softmax_scratch(topology: Topology) -> np.ndarray:
    return np.full((2, -(-topology.num_pdfs // LANES) * LANES), -np.inf, np.float32)


@inner_kernel
def describe_frame(filler: Filler | None, row: np.ndarray, gains: np.ndarray, posteriors: np.ndarray) -> None:
    """Fill `gains` and `posteriors` from a row of network output. With no filler, the row holds them ready-made."""
    if filler is None:
        _copy(row[: len(gains)], gains)
        _copy(row[len(gains) :], posteriors)
    else:
        if len(filler.table.weights):
            filler_gain = advance_densely(filler.table, filler.tokens, row, filler.beam)
        else:
            filler_gain = advance(filler.tokens, row, filler.beam, None)
        for pdf in range(len(gains)):
            gains[pdf] = row[pdf] - filler_gain
        _unit_posteriors(row[filler.posteriors_at :], filler.unit_of_pdf, filler.softmax, posteriors)


@inner_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    if len(target) < LANES:
        for n in range(len(target)):
            target[n] = source[n]
    else:
        for n in range(0, len(target), LANES):
            at = min(n, len(target) - LANES)  # the last vector overlaps the one before
            store(target, at, load(source, at))


@kernel
def describe_frames(filler: Filler, outputs: np.ndarray, gains: np.ndarray, posteriors: np.ndarray) -> None:
    for frame in range(len(outputs)):
        describe_frame(filler, outputs[frame], gains[frame], posteriors[frame])


def posteriors_of(logits: np.ndarray, topology: Topology) -> np.ndarray:
    """Units' posteriors [frames, units] from the logits [frames, pdfs] of the network's last head."""
    posteriors = np.empty((len(logits), topology.num_units), np.float32)
    _all_posteriors(np.ascontiguousarray(logits), topology.unit_of_pdf, _softmax_scratch(topology), posteriors)
    return posteriors


@kernel
def _all_posteriors(logits: np.ndarray, unit_of_pdf: np.ndarray, scratch: np.ndarray, posteriors: np.ndarray) -> None:
    for frame in range(len(logits)):
        _unit_posteriors(logits[frame], unit_of_pdf, scratch, posteriors[frame])


@inner_kernel
def _unit_posteriors(logits: np.ndarray, unit_of_pdf: np.ndarray, scratch: np.ndarray, posteriors: np.ndarray) -> None:
    _copy(logits, scratch[0, : len(unit_of_pdf)])
    top, mass = splat(-np.inf), splat(0)
    for n in range(0, scratch.shape[1], LANES):
        top = maximum(top, load(scratch[0], n))
    for n in range(0, scratch.shape[1], LANES):
        odds = exp(load(scratch[0], n) - largest(top))
        store(scratch[1], n, odds)
        mass = mass + odds
    scale = np.float32(1) / total(mass)
    for unit in range(len(posteriors)):
        posteriors[unit] = 0
    for pdf in range(len(unit_of_pdf)):
        posteriors[unit_of_pdf[pdf]] += scratch[1, pdf] * scale
