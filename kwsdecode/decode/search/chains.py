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
START = 0  # the graph's start state
START_SLOT = 0  # an entry that stands for it among a junction's feeders


class Chains(NamedTuple):
    entering_pdf: np.ndarray  # for each slot; a slot that is no state has the last, impossible, pdf
    staying_pdf: np.ndarray
    floor: np.ndarray  # 0 for entries, DEAD for the rest
    junction_of: np.ndarray  # for each slot: its place among the junctions, or -1
    junctions: np.ndarray  # their slots
    first_feeder: np.ndarray  # [junctions + 1], into feeders
    feeders: np.ndarray  # the slots that lead to each junction
    score: np.ndarray  # for each slot, relative to the filler's best path
    dwell: np.ndarray  # frames that the best path has spent in this slot
    past_dwell: np.ndarray  # [frames, slots], a ring
    past_feeder: np.ndarray  # [frames, junctions], a ring: where each junction's path came from, before that frame


class Layout(NamedTuple):
    chains: Chains  # without the arrays that change, which `for_new_stream` adds
    state_of: np.ndarray  # for each slot: its state in the graph, or NO_STATE
    keyword_of: np.ndarray  # for each slot. A keyword's slots are adjacent, and keywords come in order


def lay_out(graph: Fst, num_pdfs: int) -> Layout:
    """Give a slot to each state of an unweighted graph that has self-loops and no other cycles."""
    onward = graph.select((graph.source != graph.target) & (graph.target != START))  # waiting is the filler's job
    states, keywords, sources_of = _order_states(onward)
    padding = 0, -len(states) % LANES
    state_of = np.pad(states, padding, constant_values=NO_STATE)
    keyword_of = np.pad(keywords, padding, mode="edge")

    entering_pdf, staying_pdf = np.full((2, graph.num_states + 1), num_pdfs, np.int32)  # the last is NO_STATE's
    loops = graph.select(graph.source == graph.target)
    entering_pdf[onward.target] = onward.ilabel - 1
    staying_pdf[loops.target] = loops.ilabel - 1

    entries = [slot for slot, sources in sources_of.items() if sources == [START]]
    floor = aligned_zeros(len(state_of))
    floor[:] = DEAD
    floor[[START_SLOT, *entries]] = 0

    # The start may be one of a junction's sources: in "AI", which is AY or EY AY, AY follows both it and EY.
    slot_of = {state: slot for slot, state in enumerate(states)} | {START: START_SLOT}
    junctions = {slot: sources for slot, sources in sources_of.items() if sources != [START]}
    junction_of = np.full(len(state_of), -1)
    junction_of[list(junctions)] = range(len(junctions))
    unset = np.empty(0)
    chains = Chains(
        entering_pdf=entering_pdf[state_of],
        staying_pdf=staying_pdf[state_of],
        floor=floor,
        junction_of=junction_of,
        junctions=np.array(list(junctions), np.uint32),
        first_feeder=np.cumsum([0, *map(len, junctions.values())], dtype=np.uint32),
        feeders=np.array([slot_of[source] for sources in junctions.values() for source in sources], np.uint32),
        score=unset,
        dwell=unset,
        past_dwell=unset,
        past_feeder=unset,
    )
    return Layout(chains, state_of, keyword_of)


def _order_states(onward: Fst) -> tuple[list[int], list[int], dict[int, list[int]]]:
    """Walk the graph depth first, so that a state follows its only predecessor wherever it can.

    Returns each slot's state, each slot's keyword and, for the slot before each chain, the states that lead there.
    """
    successors, predecessors = defaultdict(list), defaultdict(list)
    for source, target in zip(onward.source.tolist(), onward.target.tolist(), strict=True):
        successors[source].append(target)
        predecessors[target].append(source)
    states = [NO_STATE] * LANES  # a vector that is never updated, so that the slot before the first can be read
    keywords = [0] * LANES
    sources_of = {}
    placed = set()
    first_arcs = onward.select(onward.source == START)
    for label, first in sorted(zip(first_arcs.olabel.tolist(), first_arcs.target.tolist(), strict=True)):
        pending = [first]
        while pending:
            state = pending.pop()
            if state in placed:
                continue
            if predecessors[state] != [states[-1]]:
                sources_of[len(states)] = predecessors[state]
                states.append(NO_STATE)
            placed.add(state)
            states.append(state)
            pending += successors[state]
        keywords += [label - 1] * (len(states) - len(keywords))
    return states, keywords, sources_of


def for_new_stream(chains: Chains, ring: int) -> Chains:
    """The same graph with scores of its own, and room to trace paths back through `ring` frames."""
    slots = len(chains.floor)
    return chains._replace(
        score=aligned_zeros(slots),
        dwell=aligned_zeros(slots),
        past_dwell=np.zeros((ring, slots), np.uint8),
        past_feeder=np.zeros((ring, len(chains.junctions)), np.int32),
    )


@inner_kernel
def advance_chains(chains: Chains, ring_row: int, gains: np.ndarray, beam: float, most_dwell: int) -> None:
    """Move every path on by one frame.

    `gains` are the pdfs' log-likelihoods less the filler's gain on this frame, and then DEAD for the impossible pdf.
    """
    score, dwell, feeders = chains.score, chains.dwell, chains.feeders
    past_dwell = chains.past_dwell[ring_row]
    past_feeder = chains.past_feeder[ring_row]
    for n in range(len(chains.junctions)):
        best = DEAD
        best_feeder = np.uint32(START_SLOT)
        for feeder in range(np.uint64(chains.first_feeder[n]), np.uint64(chains.first_feeder[n + 1])):
            best_feeder = feeders[feeder] if score[feeders[feeder]] > best else best_feeder
            best = max(best, score[feeders[feeder]])
        score[chains.junctions[n]] = best
        past_feeder[n] = best_feeder
    for slot in range(len(score) - LANES, 0, -LANES):  # backwards, so that the slot before still has its old score
        entering = load(score, slot - 1) + gather(gains, chains.entering_pdf, slot)
        staying = load(score, slot) + gather(gains, chains.staying_pdf, slot)
        staying = if_greater(most_dwell, load(dwell, slot), staying, DEAD)
        frames = if_greater(staying, entering, load(dwell, slot) + 1, 1)
        better = maximum(staying, entering)
        store(score, slot, if_greater(better, -beam, better, load(chains.floor, slot)))
        store(dwell, slot, frames)
        store_bytes(past_dwell, slot, frames)


@inner_kernel
def trace(chains: Chains, slot: int, last_frame: int, most_frames: int, slots: np.ndarray, starts: np.ndarray) -> int:
    """Walk back the path that was in `slot` on `last_frame`, noting each slot and its first frame, last slot first.

    Returns how many there are, or 0 if the path lasted more than `most_frames`.
    """
    ring = len(chains.past_dwell)
    frame = last_frame
    count = 0
    while chains.floor[slot] == DEAD:
        frame -= chains.past_dwell[frame % ring, slot]
        if last_frame - frame > most_frames:
            return 0
        slots[count] = slot
        starts[count] = frame + 1
        count += 1
        slot -= 1
        if chains.junction_of[slot] >= 0:
            slot = chains.past_feeder[(frame + 1) % ring, chains.junction_of[slot]]
    return count
