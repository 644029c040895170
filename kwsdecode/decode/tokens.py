"""Viterbi token passing with a beam, on any graph whose arcs all consume a frame."""

from typing import NamedTuple

import numpy as np

from kwsdecode.graph.fst import EPSILON, Fst
from kwsdecode.jit import inner_kernel, kernel

ARC = np.dtype([("source", np.uint32), ("target", np.uint32), ("pdf", np.uint32), ("weight", np.float32)])
TOKEN = np.dtype([("state", np.uint32), ("score", np.float32), ("start", np.int64), ("dwell", np.int64)])
DEAD = np.float32(-np.inf)


class Tokens(NamedTuple):
    """The live paths through one graph. A token is a path's state, score, first frame and time in that state."""

    arcs: np.ndarray  # sorted by source
    first_arc: np.ndarray  # [states + 1]
    live: np.ndarray  # the first count[0] are in use
    count: np.ndarray
    arriving: np.ndarray  # [states]: the best token so far for the next frame
    reached: np.ndarray  # the states that have one
    back: np.ndarray  # [remembered frames, states], a ring: the arc by which a state was reached on a frame


def new_tokens(graph: Fst, remembered_frames: int) -> tuple[Tokens, Fst]:
    """No live tokens yet, and the graph with its arcs in the order that `back` counts them."""
    assert (graph.ilabel != EPSILON).all()
    graph = graph.select(np.argsort(graph.source, kind="stable"))
    arcs = np.empty(len(graph.source), ARC)
    arcs["source"], arcs["target"], arcs["pdf"], arcs["weight"] = graph.source, graph.target, graph.ilabel - 1, graph.weight
    states = graph.num_states
    arriving = np.zeros(states, TOKEN)
    arriving["state"], arriving["score"] = np.arange(states), DEAD
    first_arc = np.searchsorted(graph.source, np.arange(states + 1)).astype(np.uint32)
    back = np.zeros((remembered_frames, states), np.uint32)
    live, reached = np.zeros(states + 1, TOKEN), np.zeros(states, np.uint32)
    return Tokens(arcs, first_arc, live, np.zeros(1, np.int64), arriving, reached, back), graph


@inner_kernel
def begin_path(tokens: Tokens, frame: int) -> None:
    """Add a token with score 0 in the start state."""
    token = tokens.live[tokens.count[0]]
    token.state, token.score, token.start, token.dwell = 0, 0, frame, 0
    tokens.count[0] += 1


@inner_kernel
def advance(tokens: Tokens, frame: int, log_likelihoods: np.ndarray, floor: np.float32, most_dwell: int) -> np.float32:
    """Move every token along every arc, keeping the best in each state if above `floor`. Returns the best score."""
    arcs, live, arriving, reached = tokens.arcs, tokens.live, tokens.arriving, tokens.reached
    back = tokens.back[frame % len(tokens.back)]
    count, best = 0, DEAD
    for n in range(tokens.count[0]):
        state, before, start, dwell = live[n].state, live[n].score, live[n].start, live[n].dwell
        for index in range(np.uint64(tokens.first_arc[state]), np.uint64(tokens.first_arc[state + 1])):
            arc = arcs[index]
            score = before + arc.weight + log_likelihoods[arc.pdf]
            if score > floor and score > arriving[arc.target].score and (arc.target != state or dwell < most_dwell):
                rival = arriving[arc.target]
                if rival.score == DEAD:
                    reached[count] = arc.target
                    count += 1
                rival.score, rival.start, rival.dwell = score, start, dwell + 1 if arc.target == state else 1
                back[arc.target] = index
                best = max(best, score)
    for n in range(count):
        live[n] = arriving[reached[n]]
        arriving[reached[n]].score = DEAD
    tokens.count[0] = count
    return best


@inner_kernel
def normalise(tokens: Tokens, best: np.float32, beam: float) -> None:
    """Make scores relative to `best`, which also stops them growing, and drop those outside the beam."""
    live, kept = tokens.live, 0
    for n in range(tokens.count[0]):
        live[n].score -= best
        live[kept] = live[n]
        kept += live[n].score > -beam
    tokens.count[0] = kept


@inner_kernel
def trace_back(tokens: Tokens, state: int, last_frame: int, path: np.ndarray) -> None:
    """Fill `path` with the last arcs of the path that was in `state` after `last_frame`."""
    for n in range(len(path)):
        arc = tokens.back[(last_frame - n) % len(tokens.back), state]
        path[len(path) - 1 - n] = arc
        state = tokens.arcs[arc].source


def best_path(graph: Fst, log_likelihoods: np.ndarray, beam: float = np.inf) -> Fst | None:
    """The arcs, one for each frame, of the best path that ends in a final state; None if there is none."""
    tokens, graph = new_tokens(graph, max(1, len(log_likelihoods)))
    _run(tokens, np.ascontiguousarray(log_likelihoods, np.float32), float(beam))
    live = tokens.live[: tokens.count[0]]
    totals = live["score"] + graph.final[live["state"]]
    if not np.isfinite(totals).any():
        return None
    path = np.empty(len(log_likelihoods), np.int64)
    trace_back(tokens, int(live["state"][totals.argmax()]), len(path) - 1, path)
    return graph.select(path)


@kernel
def _run(tokens: Tokens, log_likelihoods: np.ndarray, beam: float) -> None:
    begin_path(tokens, np.int64(0))
    for frame in range(len(log_likelihoods)):
        normalise(tokens, advance(tokens, frame, log_likelihoods[frame], DEAD, len(log_likelihoods)), beam)
