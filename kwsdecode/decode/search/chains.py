"""Viterbi search through the keyword graph, sixteen states at a time.

Most keyword states are alive most of the time, so updating all of them without branches is ten times cheaper than
passing tokens. States are laid out in chains of slots, where each is entered from the slot before it. Before a
chain's head lies a slot that is no state: an entry, which always scores 0, or a junction, which copies the best of
the states that lead there.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from kwsdecode.graph.fst import Fst
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, gather, if_greater, load, maximum, store, store_bytes

DEAD = np.float32(-np.inf)
NO_STATE = -1


class Chains(NamedTuple):
    entering_pdf: np.ndarray  # for each slot; a slot that is no state has the last, impossible, pdf
    staying_pdf: np.ndarray
    floor: np.ndarray  # 0 for entries, DEAD for the rest
    junction_of: np.ndarray  # for each slot: its place among the junctions, or -1
    junctions: np.ndarray  # their slots
    first_feeder: np.ndarray  # [junctions + 1], into feeders
    feeders: np.ndarray
    score: np.ndarray  # for each slot, relative to the filler's best path
    dwell: np.ndarray  # frames that the best path has spent in this slot
    past_dwell: np.ndarray  # [frames, slots], a ring
    past_feeder: np.ndarray  # [frames, junctions], a ring: where each junction's path came from, before that frame


def lay_out(graph: Fst, num_pdfs: int) -> tuple[Chains, np.ndarray, np.ndarray]:
    """For an unweighted graph with self-loops and no other cycles. Also returns each slot's state and keyword.

    A keyword's slots are adjacent, and keywords come in order. `for_new_stream` adds the arrays that change.
    """
    onward = graph.select((graph.source != graph.target) & (graph.target != 0))  # waiting is the filler's job
    successors, predecessors = defaultdict(list), defaultdict(list)
    for source, target in zip(onward.source.tolist(), onward.target.tolist(), strict=True):
        successors[source].append(target)
        predecessors[target].append(source)
    first_arcs = onward.select(onward.source == 0)
    states, keywords, slot_of = [NO_STATE] * LANES, [0] * LANES, {}  # so that the slot before the first can be read
    heads = []
    for label, first in sorted(zip(first_arcs.olabel.tolist(), first_arcs.target.tolist(), strict=True)):
        pending = [first]
        while pending:
            if (state := pending.pop()) not in slot_of:
                if predecessors[state] != [states[-1]]:
                    heads.append((len(states), predecessors[state]))
                    states.append(NO_STATE)
                slot_of[state] = len(states)
                states.append(state)
                pending += successors[state]
        keywords += [label - 1] * (len(states) - len(keywords))
    state_of, keyword_of = (
        np.pad(column, (0, -len(column) % LANES), constant_values=pad)
        for column, pad in ((states, NO_STATE), (keywords, keywords[-1]))
    )

    pdfs = np.full((2, graph.num_states + 1), num_pdfs, np.int32)  # the last column is NO_STATE's
    loops = graph.select(graph.source == graph.target)
    pdfs[0, onward.target], pdfs[1, loops.target] = onward.ilabel - 1, loops.ilabel - 1
    floor = aligned_zeros(len(state_of))
    floor[:] = DEAD
    floor[[slot for slot, sources in heads if sources == [0]]] = 0
    junctions = {slot: [slot_of[source] for source in sources] for slot, sources in heads if sources != [0]}
    junction_of = np.full(len(state_of), -1)
    junction_of[list(junctions)] = range(len(junctions))
    chains = Chains(
        pdfs[0, state_of],
        pdfs[1, state_of],
        floor,
        junction_of,
        np.array(list(junctions), np.uint32),
        np.cumsum([0, *map(len, junctions.values())], dtype=np.uint32),
        np.array([slot for feeders in junctions.values() for slot in feeders], np.uint32),
        *np.empty((4, 0)),
    )
    return chains, state_of, keyword_of


def for_new_stream(chains: Chains, ring: int) -> Chains:
    score, dwell = aligned_zeros((2, len(chains.floor)))
    past_dwell, past_feeder = np.zeros((ring, len(score)), np.uint8), np.zeros((ring, len(chains.junctions)), np.int32)
    return chains._replace(score=score, dwell=dwell, past_dwell=past_dwell, past_feeder=past_feeder)


@inner_kernel
def advance_chains(chains: Chains, ring_row: int, gains: np.ndarray, beam: float, most_dwell: int) -> None:
    """`gains` are log-likelihoods less the filler's gain on this frame, and then DEAD for the impossible pdf."""
    score, dwell, feeders = chains.score, chains.dwell, chains.feeders
    past_dwell, past_feeder = chains.past_dwell[ring_row], chains.past_feeder[ring_row]
    for n in range(len(chains.junctions)):
        best, best_feeder = DEAD, np.uint32(0)
        for feeder in range(np.uint64(chains.first_feeder[n]), np.uint64(chains.first_feeder[n + 1])):
            best_feeder = feeders[feeder] if score[feeders[feeder]] > best else best_feeder
            best = max(best, score[feeders[feeder]])
        score[chains.junctions[n]], past_feeder[n] = best, best_feeder
    for slot in range(len(score) - LANES, 0, -LANES):  # backwards, so that the slot before still has its old score
        entering = load(score, slot - 1) + gather(gains, chains.entering_pdf, slot)
        staying = if_greater(
            most_dwell, load(dwell, slot), load(score, slot) + gather(gains, chains.staying_pdf, slot), DEAD
        )
        frames, better = if_greater(staying, entering, load(dwell, slot) + 1, 1), maximum(staying, entering)
        store(score, slot, if_greater(better, -beam, better, load(chains.floor, slot)))
        store(dwell, slot, frames)
        store_bytes(past_dwell, slot, frames)


@inner_kernel
def trace(chains: Chains, slot: int, last_frame: int, most_frames: int, slots: np.ndarray, starts: np.ndarray) -> int:
    """Walk back the path that was in `slot` on `last_frame`, noting each slot and its first frame, last slot first.

    Returns how many there are, or 0 if the path lasted more than `most_frames`.
    """
    ring, frame, count = len(chains.past_dwell), last_frame, 0
    while chains.floor[slot] == DEAD:
        frame -= chains.past_dwell[frame % ring, slot]
        if last_frame - frame > most_frames:
            return 0
        slots[count], starts[count] = slot, frame + 1
        count += 1
        slot -= 1
        if chains.junction_of[slot] >= 0:
            slot = chains.past_feeder[(frame + 1) % ring, chains.junction_of[slot]]
    return count
