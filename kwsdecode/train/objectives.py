"""Lattice-free MMI (Povey et al., 2016; flat start after Hadian et al., 2018), and CTC to compare it with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kwsdecode.graph.biphones import tie_biphones
from kwsdecode.graph.fst import Fst
from kwsdecode.graph.numerator import numerator_graph
from kwsdecode.graph.phone_lm import PhoneLm, denominator_graph, unweighted_lm
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.units import Spelling
from kwsdecode.train.forward_backward import Denominator, numerator_occupancies
from kwsdecode.train.settings import ObjectiveSettings
from kwsdecode.train.task import Loss

SCORE_RANGE = 50.0  # below each frame's best; keeps float32 probabilities from underflowing
FORBIDDEN = -1e4


@dataclass(frozen=True)
class Supervision:
    transcripts: list[list[list[Spelling]]]  # for each sequence and each word, its pronunciations
    edges: np.ndarray  # sequence n is frames edges[n]:edges[n + 1]
    pause: np.ndarray  # for each frame, whether only silence is allowed
    speech: np.ndarray | None = None  # and whether it is forbidden
    graphs: list[Fst] | None = None  # the transcripts' numerators, if they were built ahead


def topology_for(settings: ObjectiveSettings, lm: PhoneLm) -> Topology:
    tying = () if settings.pdfs is None else tie_biphones(lm, settings.pdfs)
    return Topology(settings.topology, lm.next_state.shape[1], tying)


class Objective:
    """log P(transcript | audio) = log numerator - log denominator. For CTC, softmax makes the denominator 1."""

    def __init__(self, settings: ObjectiveSettings, lm: PhoneLm) -> None:
        self._settings = settings
        self.topology = topology_for(settings, lm)
        self._lm = lm if settings.kind == "lfmmi" else unweighted_lm(self.topology.num_units)
        threads = torch.get_num_threads()
        self._numerators: Callable[..., tuple[np.ndarray, np.ndarray]] = partial(numerator_occupancies, threads=threads)
        self._denominator: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None
        if settings.backend == "k2":
            from kwsdecode.train.k2_intersection import k2_occupancies

            self._numerators = k2_occupancies
            if settings.kind == "lfmmi":
                self._denominator = partial(k2_occupancies, [denominator_graph(lm, self.topology.tying)])
        elif settings.kind == "lfmmi":
            self._denominator = Denominator(
                denominator_graph(lm, self.topology.tying), settings.leaky_hmm, threads
            ).occupancies

    def numerator(self, words: Sequence[Sequence[Spelling]]) -> Fst:
        return numerator_graph(words, self._lm, self.topology)

    def __call__(self, outputs: Tensor, supervision: Supervision) -> Loss:
        edges = supervision.edges
        outputs = outputs[: edges[-1]]
        chain = outputs[:, 0] if self._denominator else outputs[:, 0].log_softmax(-1)
        scores = chain.detach().cpu().numpy()
        if self._denominator:  # a constant for each frame cancels between numerator and denominator
            scores = scores - scores.max(axis=1, keepdims=True)
        scores = np.maximum(scores, -SCORE_RANGE)
        allowed = scores.copy()
        allowed[supervision.pause, self.topology.pdfs_per_hmm :] = FORBIDDEN
        if supervision.speech is not None:
            allowed[supervision.speech, : self.topology.pdfs_per_hmm] = FORBIDDEN
        graphs = supervision.graphs or [self.numerator(words) for words in supervision.transcripts]
        totals, targets = self._numerators(graphs, allowed, edges)
        aligned = np.isfinite(totals)
        gradient = targets
        if self._denominator:
            competing, occupancies = self._denominator(scores, edges)
            totals, gradient = totals - competing, targets - occupancies * np.repeat(aligned, np.diff(edges))[:, None]

        # This sum has the objective's gradient; the constant gives it the objective's value too.
        surrogate = (chain * torch.from_numpy(gradient).to(chain)).sum()
        log_probability = float(totals[aligned].sum())
        loss = -(surrogate - surrogate.detach() + log_probability)
        if self._denominator:
            loss = loss + 0.5 * self._settings.output_l2 * chain.square().sum()
            log_posteriors = outputs[:, 1].log_softmax(-1)
            loss = loss - self._settings.cross_entropy * (log_posteriors * torch.from_numpy(targets).to(chain)).sum()
        # An example with no path through its numerator adds nothing.
        figures = {"log P(text) per frame": log_probability / len(chain), "unaligned": float((~aligned).sum())}
        return Loss(loss / len(chain), figures)
