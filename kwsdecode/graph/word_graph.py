"""Graphs of words over the second pass's outputs: the filler of ordinary words, and each keyword.

Output 0 is CTC's blank. Each unit has one output for the inside of a word, and another for its start.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kwsdecode.lang.units import Spelling

BLANK = 0
ROOT = 0
# A word that the filler does not know is any string of units.
UNKNOWN_WORD_COST = 4.0
UNKNOWN_UNIT_COST = 2.8
ENDING_COST = 2.0


class WordGraph(NamedTuple):
    """Each node is one or more frames of its output, then any number of blanks. Costs are in nats."""

    output: np.ndarray  # for each node
    exit_cost: np.ndarray  # for each node; infinite where no word ends
    first_arc: np.ndarray  # [nodes + 1]
    target: np.ndarray  # for each arc
    cost: np.ndarray

    def is_sound(self, outputs: int) -> bool:
        """Whether the search, which checks no bounds, can safely walk it."""
        nodes, arcs = len(self.output), len(self.target)
        if (len(self.exit_cost), len(self.first_arc), len(self.cost)) != (nodes, nodes + 1, arcs):
            return False
        if any(indexes.dtype != np.uint32 for indexes in (self.output, self.first_arc, self.target)):
            return False
        return bool(self.output.max() < outputs and self.first_arc.max() <= arcs and self.target.max() < nodes)


def output_count(num_units: int) -> int:
    return 2 * num_units - 1


def word_start(unit: int, num_units: int) -> int:
    return unit + num_units - 1


def outputs_of(word: Spelling, num_units: int) -> Spelling:
    return (word_start(word[0], num_units), *word[1:])


class _Builder:
    def __init__(self) -> None:
        self.outputs = [BLANK]
        self.exit_costs = [math.inf]
        self.arcs: list[list[tuple[int, float]]] = [[]]

    def add_node(self, output: int, sources: Sequence[int], cost: float = 0.0) -> int:
        node = len(self.outputs)
        self.outputs.append(output)
        self.exit_costs.append(math.inf)
        self.arcs.append([])
        for source in sources:
            self.arcs[source].append((node, cost))
        return node

    def add_chain(self, outputs: Spelling, sources: Sequence[int], cost: float = 0.0) -> int:
        """Returns its last node."""
        node = self.add_node(outputs[0], sources, cost)
        for output in outputs[1:]:
            node = self.add_node(output, [node])
        return node

    def finished(self) -> WordGraph:
        return WordGraph(
            np.array(self.outputs, np.uint32),
            np.array(self.exit_costs, np.float32),
            np.cumsum([0, *map(len, self.arcs)], dtype=np.uint32),
            np.array([target for arcs in self.arcs for target, _ in arcs], np.uint32),
            np.array([cost for arcs in self.arcs for _, cost in arcs], np.float32),
        )


def keyword_graph(words: Sequence[Sequence[Spelling]], endings: Sequence[Spelling], num_units: int) -> WordGraph:
    """Every pronunciation of each word in turn, and then perhaps one of the endings."""
    graph = _Builder()
    ends = [ROOT]
    for word in words:
        ends = [graph.add_chain(outputs_of(spelling, num_units), ends) for spelling in word]
    for node in ends + [graph.add_chain(ending, ends, ENDING_COST) for ending in endings]:
        graph.exit_costs[node] = 0
    return graph.finished()


def filler_graph(costs: Mapping[Spelling, float], num_units: int) -> WordGraph:
    """A prefix tree of words, beside a loop for unknown ones.

    On reaching a node, a path has paid for the cheapest word that it can still become, so a beam can prune early.
    """
    graph = _Builder()
    graph.exit_costs[ROOT] = 0  # a pause
    nodes: dict[Spelling, int] = {(): ROOT}
    paid = {ROOT: 0.0}
    for spelling, cost in sorted(costs.items(), key=lambda item: item[1]):
        outputs = outputs_of(spelling, num_units)
        for length in range(1, len(outputs) + 1):
            if outputs[:length] not in nodes:
                parent = nodes[outputs[: length - 1]]
                nodes[outputs[:length]] = node = graph.add_node(outputs[length - 1], [parent], cost - paid[parent])
                paid[node] = cost
        graph.exit_costs[nodes[outputs]] = cost - paid[nodes[outputs]]
    units = range(1, num_units)
    firsts = [graph.add_node(word_start(u, num_units), [ROOT], UNKNOWN_WORD_COST + UNKNOWN_UNIT_COST) for u in units]
    inner = [graph.add_node(unit, firsts, UNKNOWN_UNIT_COST) for unit in units]
    for node in inner:
        graph.arcs[node] += [(other, UNKNOWN_UNIT_COST) for other in inner]
        graph.exit_costs[node] = UNKNOWN_UNIT_COST
    return graph.finished()
