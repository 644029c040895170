"""Viterbi token passing with a beam, on any graph whose arcs all consume a frame: the filler, or a transcript."""

from typing import NamedTuple

import numpy as np

from kwsdecode.decode.search.chains import DEAD
from kwsdecode.graph.fst import EPSILON, Fst
from kwsdecode.kernels.jit import inner_kernel, kernel
from kwsdecode.kernels.simd import LANES

ARC = np.dtype([("target", np.uint32), ("pdf", np.uint32), ("weight", np.float32)])


class Tokens(NamedTuple):
    arcs: np.ndarray  # sorted by source
    first_arc: np.ndarray  # [states + 1]
    score: np.ndarray  # for each state, relative to the best; DEAD outside the beam. Padded to whole vectors
    arriving: np.ndarray  # scratch for the next frame's scores, which `advance` leaves DEAD


def new_tokens(graph: Fst) -> tuple[Tokens, Fst]:
    """Return tokens at the graph's start, and the graph with its arcs in the order that the tokens count them."""
    assert (graph.ilabel != EPSILON).all()
    graph = graph.select(np.argsort(graph.source, kind="stable"))
    arcs = np.empty(len(graph.source), ARC)
    arcs["target"] = graph.target
    arcs["pdf"] = graph.ilabel - 1
    arcs["weight"] = graph.weight
    first_arc = np.searchsorted(graph.source, np.arange(graph.num_states + 1)).astype(np.uint32)
    return for_new_path(Tokens(arcs, first_arc, *np.empty((2, 0)))), graph


def for_new_path(tokens: Tokens) -> Tokens:
    """The same graph, with scores of its own."""
    states = len(tokens.first_arc) - 1
    score, arriving = np.full((2, states + -states % LANES), DEAD)
    tokens = tokens._replace(score=score, arriving=arriving)
    begin_path(tokens)
    return tokens


def begin_path(tokens: Tokens) -> None:
    tokens.score[:] = DEAD
    tokens.score[0] = 0


@inner_kernel
def advance(tokens: Tokens, log_likelihoods: np.ndarray, beam: float, back: np.ndarray | None) -> np.float32:
    """Move every token along every arc, keeping the best in each state. Returns what the best score gained.

    `back`, if given, gets the arc by which each state was reached.
    """
    score, arriving = tokens.score, tokens.arriving
    for state in range(len(score)):
        before = score[state]
        if before > DEAD:
            for index in range(np.uint64(tokens.first_arc[state]), np.uint64(tokens.first_arc[state + 1])):
                arc = tokens.arcs[index]
                after = before + arc.weight + log_likelihoods[arc.pdf]
                rival = arriving[arc.target]
                arriving[arc.target] = after if after > rival else rival
                if back is not None:  # Numba drops this at compile time
                    back[arc.target] = index if after > rival else back[arc.target]
    best = DEAD
    for state in range(len(score)):
        best = max(best, arriving[state])
    for state in range(len(score)):
        score[state] = arriving[state] - best if arriving[state] > best - beam else DEAD
        arriving[state] = DEAD
    return best


def best_path(graph: Fst, log_likelihoods: np.ndarray) -> Fst | None:
    """The arcs, one for each frame, of the best path that ends in a final state; None if there is none."""
    tokens, graph = new_tokens(graph)
    path = _best_arcs(tokens, graph.source, graph.final, np.ascontiguousarray(log_likelihoods, np.float32))
    return graph.select(path) if len(path) else None


@kernel
def _best_arcs(tokens: Tokens, sources: np.ndarray, final: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    back = np.zeros((len(log_likelihoods), len(final)), np.uint32)
    for frame in range(len(log_likelihoods)):
        advance(tokens, log_likelihoods[frame], np.inf, back[frame])
    state = (tokens.score[: len(final)] + final).argmax()
    path = np.empty(len(log_likelihoods) if tokens.score[state] + final[state] > DEAD else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = back[frame, state]
        state = sources[path[frame]]
    return path
