"""How a unit becomes a sequence of pdfs, one for each output frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kwsdecode.graph.fst import EPSILON, Fst, from_columns, join_arcs
from kwsdecode.lang.units import SILENCE


@dataclass(frozen=True)
class Topology:
    """chain: one frame of pdf 2u, then any number of pdf 2u + 1.

    ctc: one or more frames of pdf u, then any number of blanks. Silence is the blank.
    """

    kind: Literal["chain", "ctc"]
    num_units: int

    @property
    def pdfs_per_unit(self) -> int:
        return 2 if self.kind == "chain" else 1

    @property
    def heads(self) -> int:
        """Chain outputs are not posteriors, so a chain network has a second head that gives those."""
        return 2 if self.kind == "chain" else 1

    @property
    def num_pdfs(self) -> int:
        return self.num_units * self.pdfs_per_unit

    def expand(self, units: Fst) -> Fst:
        """H composed with a graph over units, in which all arcs into a state have the same unit.

        The start state counts as being in silence. States keep their numbers, and CTC adds a blank state for each.
        """
        states = np.arange(units.num_states)
        state_unit = np.full(units.num_states, SILENCE)
        state_unit[units.target] = units.ilabel - 1

        def silent_arcs(source: np.ndarray, target: np.ndarray, pdf: np.ndarray) -> Fst:
            epsilons = np.full(len(source), EPSILON)
            return from_columns(source, target, pdf + 1, epsilons, np.zeros(len(source)), final=units.final)

        if self.kind == "chain":
            entering = units._replace(ilabel=2 * (units.ilabel - 1) + 1)
            return join_arcs([entering, silent_arcs(states, states, 2 * state_unit + 1)], units.final)

        spoken = states[state_unit != SILENCE]
        blank_state = states.copy()
        blank_state[spoken] = units.num_states + np.arange(len(spoken))
        blanks = np.full(len(spoken), SILENCE)
        after_blank = units.select(state_unit[units.source] != SILENCE)
        parts = [
            units.select(state_unit[units.source] != units.ilabel - 1),  # a repeated unit needs a blank between
            after_blank._replace(source=blank_state[after_blank.source]),
            silent_arcs(states, states, state_unit),
            silent_arcs(spoken, blank_state[spoken], blanks),
            silent_arcs(blank_state[spoken], blank_state[spoken], blanks),
        ]
        return join_arcs(parts, np.concatenate([units.final, units.final[spoken]]))

    def transducer(self) -> Fst:
        """H, from pdfs to units: the expansion of a loop in which any unit may follow any other."""
        source, target = np.divmod(np.arange(self.num_units**2), self.num_units)
        loop = from_columns(
            source, target, target + 1, target + 1, np.zeros(len(source)), final=np.zeros(self.num_units)
        )
        return self.expand(loop)
