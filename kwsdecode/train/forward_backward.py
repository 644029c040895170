"""Log-likelihood and pdf occupancies of sequences under a graph, by forward-backward on scaled probabilities."""

from collections.abc import Sequence

import numpy as np

from kwsdecode.graph.fst import Fst
from kwsdecode.kernels.jit import kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, load, splat, store
from kwsdecode.parallel import map_on_threads


def numerator_occupancies(
    graphs: Sequence[Fst], scores: np.ndarray, edges: np.ndarray, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Sequence n is scores[edges[n]:edges[n + 1]], under graphs[n]. One with no path gets -inf and zeros."""
    likelihoods, occupancies = np.exp(scores), np.zeros_like(scores)
    totals = np.zeros(len(graphs))

    def run(sequences: np.ndarray) -> None:
        for n in sequences:
            span = slice(edges[n], edges[n + 1])
            totals[n] = _one_sequence(graphs[n], likelihoods[span], occupancies[span])

    list(map_on_threads(run, np.array_split(np.arange(len(graphs)), threads), threads))
    return totals, occupancies


@kernel
def _one_sequence(graph: Fst, likelihoods: np.ndarray, occupancies: np.ndarray) -> float:
    frames, states = len(likelihoods), len(graph.final)
    source, target = graph.source.astype(np.uint32), graph.target.astype(np.uint32)
    pdf, probability = (graph.ilabel - 1).astype(np.uint32), np.exp(graph.weight.astype(np.float64))
    alpha, scale = np.zeros((frames + 1, states)), np.zeros(frames)
    alpha[0, 0] = 1
    for t in range(frames):
        before, after, emitted = alpha[t], alpha[t + 1], likelihoods[t]
        for arc in range(len(pdf)):
            after[target[arc]] += before[source[arc]] * probability[arc] * emitted[pdf[arc]]
        mass = after.sum()
        if mass < 1e-290:
            return -np.inf
        scale[t] = 1 / mass
        after *= scale[t]
    beta = np.exp(graph.final.astype(np.float64))
    ending = (alpha[frames] * beta).sum()
    if ending < 1e-290:
        return -np.inf
    beta /= ending
    for t in range(frames - 1, -1, -1):
        before, emitted, occupied, earlier = alpha[t], likelihoods[t], occupancies[t], np.zeros(states)
        for arc in range(len(pdf)):
            if before[source[arc]] > 1e-300:  # the betas of states that were never reached could overflow
                onward = beta[target[arc]] * probability[arc] * emitted[pdf[arc]] * scale[t]
                earlier[source[arc]] += onward
                occupied[pdf[arc]] += before[source[arc]] * onward
        beta = earlier
    return np.log(ending) - np.log(scale).sum()


class Denominator:
    """One graph for all sequences, which run side by side in vector lanes. Every state is final.

    Leaky HMM: on each frame a share `leak` of the probability may also jump to any state, in proportion to how
    often that state is visited.
    """

    def __init__(self, graph: Fst, leak: float, threads: int = 1) -> None:
        graph = graph.select(np.lexsort((graph.ilabel, graph.target)))
        # Arcs with the same target and pdf form a group, which needs the likelihood only once.
        starts = np.flatnonzero(np.diff(graph.target, prepend=-1) | np.diff(graph.ilabel, prepend=-1))
        probability = np.exp(graph.weight)
        visits = np.eye(1, graph.num_states)[0]
        mean_visits = np.zeros(graph.num_states)
        for _ in range(100):
            visits = np.bincount(graph.target, visits[graph.source] * probability, graph.num_states)
            visits = visits / visits.sum()
            mean_visits += visits / 100
        self.leaks = (leak * mean_visits).astype(np.float32)
        columns = np.append(starts, len(probability)), graph.target[starts], graph.ilabel[starts] - 1, graph.source
        self._arcs = (*(column.astype(np.uint32) for column in columns), probability)
        # One for each thread. They are kept between calls, as fresh pages cost more than the arithmetic.
        self._alphas = [aligned_zeros(0) for _ in range(threads)]

    def occupancies(self, scores: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals, occupancies = np.zeros(len(edges) - 1), np.zeros_like(scores)
        by_length = np.argsort(-np.diff(edges))
        groups = [by_length[first : first + LANES] for first in range(0, len(by_length), LANES)]
        threads = len(self._alphas)

        def run(thread: int) -> None:
            for sequences in groups[thread::threads]:
                spans = [slice(edges[n], edges[n + 1]) for n in sequences]
                totals[sequences] = self._run_group(thread, [scores[s] for s in spans], [occupancies[s] for s in spans])

        list(map_on_threads(run, range(threads), threads))
        return totals, occupancies

    def _run_group(self, thread: int, scores: list[np.ndarray], occupancies: list[np.ndarray]) -> list[float]:
        """Fill the occupancies of up to LANES sequences, of which the first is longest, and return their totals."""
        frames, pdfs = scores[0].shape
        likelihoods, occupied = (aligned_zeros((frames, pdfs, LANES)) for _ in range(2))
        likelihoods[:] = 1
        ends = np.zeros((frames + 1, LANES), np.float32)
        for lane, own in enumerate(scores):
            likelihoods[: len(own), :, lane] = np.exp(own)
            ends[len(own), lane] = 1
        if len(self._alphas[thread]) < (needed := (frames + 3) * len(self.leaks) * LANES):
            self._alphas[thread] = aligned_zeros(needed)
        alpha = self._alphas[thread][:needed].reshape(frames + 3, -1)
        masses = _side_by_side(*self._arcs, self.leaks, likelihoods, ends, alpha, occupied)
        for lane, own in enumerate(occupancies):
            own[:] = occupied[: len(own), :, lane]
        return [np.log(masses[: len(own), lane], dtype=np.float64).sum() for lane, own in enumerate(scores)]


@kernel
def _side_by_side(
    group_starts: np.ndarray,
    group_target: np.ndarray,
    group_pdf: np.ndarray,
    source: np.ndarray,
    probability: np.ndarray,
    leaks: np.ndarray,
    likelihoods: np.ndarray,
    ends: np.ndarray,
    alpha: np.ndarray,
    occupancies: np.ndarray,
) -> np.ndarray:
    """Returns each frame's total probability. alpha[t] is after t frames, scaled to sum to 1, plus the leak."""
    frames, states = len(likelihoods), len(leaks)
    masses = np.ones((frames, LANES), np.float32)
    alpha[0] = 0
    store(alpha, 0, splat(1))
    for t in range(frames):
        before, after, emitted = alpha[t], alpha[t + 1], likelihoods[t]
        for state in range(states):
            store(before, state * LANES, load(before, state * LANES) + leaks[state])
            store(after, state * LANES, splat(0))
        mass = splat(0)
        for group in range(len(group_pdf)):
            arriving = splat(0)
            for arc in range(np.uint64(group_starts[group]), np.uint64(group_starts[group + 1])):
                arriving = arriving + load(before, source[arc] * LANES) * probability[arc]
            arriving = arriving * load(emitted, group_pdf[group] * LANES)
            store(after, group_target[group] * LANES, load(after, group_target[group] * LANES) + arriving)
            mass = mass + arriving
        store(masses, t * LANES, mass)
        scale = 1 / mass
        for state in range(states):
            store(after, state * LANES, load(after, state * LANES) * scale)

    beta, earlier = alpha[frames + 1], alpha[frames + 2]
    beta[:] = 0
    leaked = splat(0)
    for t in range(frames - 1, -1, -1):
        before, emitted, occupied = alpha[t], likelihoods[t], occupancies[t]
        scale, added = 1 / load(masses, t * LANES), leaked + load(ends, (t + 1) * LANES)
        for state in range(states):
            store(beta, state * LANES, (load(beta, state * LANES) + added) * scale)
            store(earlier, state * LANES, splat(0))
        for group in range(len(group_pdf)):
            pdf = group_pdf[group] * LANES
            onward, arriving = load(beta, group_target[group] * LANES) * load(emitted, pdf), splat(0)
            for arc in range(np.uint64(group_starts[group]), np.uint64(group_starts[group + 1])):
                state, weight = source[arc] * LANES, splat(probability[arc])
                store(earlier, state, load(earlier, state) + onward * weight)
                arriving = arriving + load(before, state) * weight
            store(occupied, pdf, load(occupied, pdf) + arriving * onward)
        leaked = splat(0)
        for state in range(states):
            leaked = leaked + load(earlier, state * LANES) * leaks[state]
        beta, earlier = earlier, beta
    return masses
