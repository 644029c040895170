"""Viterbi beam search through a WordGraph, over one window of frames."""

from typing import NamedTuple

import numpy as np

from kwsdecode.graph.word_graph import BLANK, ROOT, WordGraph
from kwsdecode.kernels.jit import inner_kernel

DEAD = np.float32(-np.inf)
TOKEN = np.dtype([("node", np.uint32), ("in_unit", np.float32), ("in_blank", np.float32)])


class Workspace(NamedTuple):
    """For graphs of up to so many nodes. It holds nothing from one search to the next."""

    tokens: np.ndarray  # [2, nodes + 1]: those of this frame and of the next, in turn
    place: np.ndarray  # for each node: where among the next frame's tokens it is, or 0


def new_workspace(nodes: int) -> Workspace:
    return Workspace(np.zeros((2, nodes + 1), TOKEN), np.zeros(nodes, np.uint32))


@inner_kernel
def search_words(
    graph: WordGraph,
    scores: np.ndarray,
    arrivals: np.ndarray,
    ends: np.ndarray,
    loops: bool,
    beam: float,
    work: Workspace,
) -> float:
    """Returns the score of the best path after the last frame, which may be in the middle of a word.

    scores     [frames, outputs]: log posteriors, less each frame's best
    arrivals   [frames + 1]: the score with which a path may enter the root before each frame
    ends       [frames + 1]: is filled with the score of the best path that has finished a word before each frame
    loops      whether such a path goes on to another word
    """
    count, best = 0, DEAD
    ends[0] = arrivals[0] if loops else DEAD
    for frame in range(len(scores)):
        old, new, row = work.tokens[frame % 2], work.tokens[1 - frame % 2], scores[frame]
        entering = max(arrivals[frame], ends[frame] if loops else DEAD)
        old[0].node, old[0].in_unit, old[0].in_blank = ROOT, DEAD, entering
        floor = max(best, entering) - beam
        reached = 0
        for token in old[: count + 1]:
            leaving = max(token.in_unit, token.in_blank)
            if leaving <= floor:
                continue
            if token.node != ROOT:
                reached = _reach(work.place, new, reached, token.node, token.in_unit + row[graph.output[token.node]])
                new[work.place[token.node]].in_blank = leaving + row[BLANK]
            for arc in range(graph.first_arc[token.node], graph.first_arc[token.node + 1]):
                score = leaving - graph.cost[arc] + row[graph.output[graph.target[arc]]]
                if score > floor:
                    reached = _reach(work.place, new, reached, graph.target[arc], score)
        count = reached
        best = ended = entering + row[BLANK] - graph.exit_cost[ROOT]
        for token in new[1 : count + 1]:
            work.place[token.node] = 0
            score = max(token.in_unit, token.in_blank)
            best, ended = max(best, score), max(ended, score - graph.exit_cost[token.node])
        ends[frame + 1] = max(ended, arrivals[frame + 1] if loops else DEAD)
    return float(max(best, ends[len(scores)]))


@inner_kernel
def _reach(place: np.ndarray, tokens: np.ndarray, count: int, node: int, score: float) -> int:
    """Offer a path that is in the node's unit. Returns how many tokens there are now."""
    if not place[node]:
        count += 1
        place[node] = count
        tokens[count].node, tokens[count].in_unit, tokens[count].in_blank = node, DEAD, DEAD
    token = tokens[place[node]]
    token.in_unit = max(token.in_unit, score)
    return count
