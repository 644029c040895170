"""A weighted transducer as plain arrays, which Numba kernels and both backends can read."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

EPSILON = 0  # so label n + 1 stands for unit, pdf or word n, as in Kaldi

Arc = tuple[int, int, int, int, float]


class Fst(NamedTuple):
    """State 0 is the start. Weights are log probabilities, as in k2; OpenFst's costs are their negatives."""

    source: np.ndarray
    target: np.ndarray
    ilabel: np.ndarray
    olabel: np.ndarray
    weight: np.ndarray
    final: np.ndarray  # for each state; -inf where a path may not end

    @property
    def num_states(self) -> int:
        return len(self.final)

    def arcs(self) -> list[Arc]:
        return list(zip(*(column.tolist() for column in self[:5]), strict=True))

    def select(self, arcs: np.ndarray) -> "Fst":
        """Keep or reorder arcs, by a mask or by indices."""
        source, target, ilabel, olabel, weight = (column[arcs] for column in self[:5])
        return Fst(source, target, ilabel, olabel, weight, self.final)


def from_columns(*columns: np.ndarray, final: np.ndarray) -> Fst:
    source, target, ilabel, olabel = (np.ascontiguousarray(column, np.int32) for column in columns[:4])
    return Fst(source, target, ilabel, olabel, np.ascontiguousarray(columns[4], np.float32), final.astype(np.float32))


def from_arcs(arcs: Iterable[Arc], finals: dict[int, float]) -> Fst:
    table = np.array(list(arcs), np.float64).reshape(-1, 5)
    final = np.full(int(max(table[:, :2].max(initial=0), *finals, 0)) + 1, -np.inf)
    final[list(finals)] = list(finals.values())
    return from_columns(*table.T, final=final)


def join_arcs(parts: Iterable[Fst], final: np.ndarray) -> Fst:
    """The arcs of several graphs that share their states."""
    return from_columns(*map(np.concatenate, zip(*(part[:5] for part in parts), strict=True)), final=final)


def to_text(fst: Fst) -> str:
    """OpenFst's text format, in which the first line's source is the start."""
    arcs = fst.select(np.argsort(fst.source, kind="stable")).arcs()
    lines = [f"{source} {target} {ilabel} {olabel} {0 - weight:.9g}" for source, target, ilabel, olabel, weight in arcs]
    lines += [f"{state} {0 - fst.final[state]:.9g}" for state in np.flatnonzero(np.isfinite(fst.final))]
    return "\n".join(lines) + "\n"
