"""How a unit becomes a sequence of pdfs, one for each output frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kwsdecode.graph.fst import EPSILON, Fst, from_columns, join_arcs
from kwsdecode.lang.units import SILENCE

Tying = Sequence[Sequence[int]]  # [unit before, unit] to an HMM. A unit's HMMs are adjacent, and silence has one.


@dataclass(frozen=True)
class Topology:
    """chain: one frame of pdf 2h, then any number of pdf 2h + 1, where h is the unit's HMM.

    ctc: one or more frames of pdf u, then any number of blanks. Silence is the blank.

    Without `tying` each unit has one HMM. With it, the HMM depends on the unit before too: these are left biphones.
    """

    kind: Literal["chain", "ctc"]
    num_units: int
    tying: Tying = ()

    @property
    def pdfs_per_hmm(self) -> int:
        return 2 if self.kind == "chain" else 1

    @property
    def heads(self) -> int:
        """Chain outputs are not posteriors, so a chain network has a second head that gives those."""
        return 2 if self.kind == "chain" else 1

    @property
    def num_pdfs(self) -> int:
        return len(self.unit_of_pdf)

    @cached_property
    def unit_of_pdf(self) -> np.ndarray:
        hmms = [len(set(column)) for column in zip(*self.tying, strict=True)] or [1] * self.num_units
        return np.repeat(np.arange(self.num_units, dtype=np.uint32), np.multiply(hmms, self.pdfs_per_hmm))

    def pdf_names(self, unit_names: Sequence[str]) -> list[str]:
        """Such as AA and AA+ for a first and a later frame, and AA/2 for a unit's second HMM."""
        first_of_unit = np.searchsorted(self.unit_of_pdf, self.unit_of_pdf)
        hmm, later = np.divmod(np.arange(self.num_pdfs) - first_of_unit, self.pdfs_per_hmm)
        return [
            unit_names[unit] + (f"/{n + 1}" if n else "") + "+" * stays
            for unit, n, stays in zip(self.unit_of_pdf, hmm, later, strict=True)
        ]

    def expand(self, units: Fst) -> Fst:
        """H composed with a graph over units, in which all arcs into a state have the same unit.

        The start state counts as being in silence.
        """
        return self._expand_hmms(self._in_context(units) if self.tying else units)

    def transducer(self) -> Fst:
        """H, from pdfs to units: a loop with a state for each HMM.

        Any HMM may follow silence, because a keyword starts there without knowing what was said before it.
        """
        unit = self.unit_of_pdf[:: self.pdfs_per_hmm].astype(int)
        follows = np.ones((len(unit), len(unit)), bool)
        if self.tying:
            follows[1:] = np.array(self.tying)[unit[1:, None], unit] == np.arange(len(unit))
        source, target = np.nonzero(follows)
        loop = from_columns(source, target, target + 1, unit[target] + 1, 0 * source, final=np.zeros(len(unit)))
        return self._expand_hmms(loop)

    def _in_context(self, units: Fst) -> Fst:
        """The same graph over HMMs, with a copy of each state for each HMM that leads into it."""
        hmm = np.array(self.tying)[_entered_by(units)[units.source], units.ilabel - 1]
        keys = np.append(units.target.astype(np.int64) * self.num_pdfs + hmm, 0)  # the last is the start state's
        copies, target = np.unique(keys, return_inverse=True)
        original = copies // self.num_pdfs
        first, end = (np.searchsorted(original, units.source, side) for side in ("left", "right"))
        arc = np.repeat(np.arange(len(hmm)), end - first)  # once from each copy of its source
        source = first[arc] + np.arange(len(arc)) - np.searchsorted(arc, arc)
        columns = source, target[arc], hmm[arc] + 1, units.olabel[arc], units.weight[arc]
        return from_columns(*columns, final=units.final[original])

    def _expand_hmms(self, hmms: Fst) -> Fst:
        """A graph over HMMs as a graph over pdfs. States keep their numbers, and CTC adds a blank state for each."""
        states = np.arange(hmms.num_states)
        state_hmm = _entered_by(hmms)

        def silent_arcs(source: np.ndarray, target: np.ndarray, pdf: np.ndarray) -> Fst:
            epsilons = np.full(len(source), EPSILON)
            return from_columns(source, target, pdf + 1, epsilons, np.zeros(len(source)), final=hmms.final)

        if self.kind == "chain":
            entering = hmms._replace(ilabel=2 * (hmms.ilabel - 1) + 1)
            return join_arcs([entering, silent_arcs(states, states, 2 * state_hmm + 1)], hmms.final)

        spoken = states[state_hmm != SILENCE]
        blank_state = states.copy()
        blank_state[spoken] = hmms.num_states + np.arange(len(spoken))
        blanks = np.full(len(spoken), SILENCE)
        after_blank = hmms.select(state_hmm[hmms.source] != SILENCE)
        parts = [
            hmms.select(state_hmm[hmms.source] != hmms.ilabel - 1),  # a repeated unit needs a blank between
            after_blank._replace(source=blank_state[after_blank.source]),
            silent_arcs(states, states, state_hmm),
            silent_arcs(spoken, blank_state[spoken], blanks),
            silent_arcs(blank_state[spoken], blank_state[spoken], blanks),
        ]
        return join_arcs(parts, np.concatenate([hmms.final, hmms.final[spoken]]))


def _entered_by(graph: Fst) -> np.ndarray:
    """For each state, the unit or HMM on the arcs into it."""
    entered = np.full(graph.num_states, SILENCE)
    entered[graph.target] = graph.ilabel - 1
    return entered
