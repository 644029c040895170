"""The graph of all ways to say one transcript: every pronunciation, and an optional silence after each word."""

from collections.abc import Sequence

import numpy as np

from kwsdecode.graph.fst import EPSILON, Fst, from_columns
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.kernels.jit import kernel
from kwsdecode.lang.units import SILENCE, Spelling


def numerator_graph(words: Sequence[Sequence[Spelling]], lm: PhoneLm, topology: Topology) -> Fst:
    """Weighted by the denominator's LM, without which training would favour whatever that LM finds rare.

    The first arc of word n has output label n + 1. Training builds one for each example, hence the kernel.
    """
    spellings = [spelling for word in words for spelling in word]
    arcs, finals = _spell_through_lm(
        np.array([unit for spelling in spellings for unit in spelling], np.int64),
        np.cumsum([0, *map(len, spellings)]),
        np.cumsum([0, *map(len, words)]),
        lm.next_state,
        topology.kind == "chain",  # CTC's blanks already cover pauses
    )
    source, target, unit, word, lm_state = arcs.T
    final = np.full(target.max(initial=0) + 1, -np.inf)
    final[finals] = 0
    return topology.expand(
        from_columns(source, target, unit + 1, word, lm.log_probability[lm_state, unit], final=final)
    )


@kernel
def _spell_through_lm(
    units: np.ndarray, unit_offsets: np.ndarray, word_offsets: np.ndarray, next_state: np.ndarray, pauses: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Arcs as (source, target, unit, output label, LM state before the unit), and the final states."""
    arcs = [(0, 0, 0, 0, 0)][:0]
    lm_states = [0]  # of each state
    word_ends = [0]
    for word in range(len(word_offsets) - 1):
        next_word_ends = [0][:0]
        for spelling in range(word_offsets[word], word_offsets[word + 1]):
            frontier = word_ends
            for position in range(unit_offsets[spelling], unit_offsets[spelling + 1]):
                label = word + 1 if position == unit_offsets[spelling] else EPSILON
                first_new = len(lm_states)
                for source in frontier:
                    lm_state = next_state[lm_states[source], units[position]]
                    if lm_state not in lm_states[first_new:]:
                        lm_states.append(lm_state)
                    target = first_new + lm_states[first_new:].index(lm_state)
                    arcs.append((source, target, units[position], label, lm_states[source]))
                frontier = list(range(first_new, len(lm_states)))
            next_word_ends.extend(frontier)
        word_ends = next_word_ends
        if pauses:
            for source in word_ends:
                arcs.append((source, len(lm_states), SILENCE, EPSILON, lm_states[source]))
            word_ends.append(len(lm_states))
            lm_states.append(0)
    return np.array(arcs).reshape(-1, 5), np.array(word_ends)
