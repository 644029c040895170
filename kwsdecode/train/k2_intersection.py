"""The same forward-backward as forward_backward.py, by k2's dense intersection."""

from collections.abc import Sequence

import numpy as np
import torch

from kwsdecode.graph.backends import import_k2, to_k2
from kwsdecode.graph.fst import Fst
from kwsdecode.train import workers

NO_PRUNING = 1e5


def k2_occupancies(graphs: Sequence[Fst], scores: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a graph for each sequence, or one for all."""
    k2, device = import_k2(), workers.device()
    longest_first = np.argsort(-np.diff(edges), kind="stable")  # as k2 requires
    segments = np.stack([np.zeros_like(edges[1:]), edges[:-1], np.diff(edges)], axis=1)[longest_first]
    # Column n is label n, and label 0 is unused.
    log_likelihoods = torch.tensor(np.pad(scores, ((0, 0), (1, 0)))[None], device=device, requires_grad=True)
    dense = k2.DenseFsaVec(log_likelihoods, torch.tensor(segments, dtype=torch.int32))
    converted = [k2.arc_sort(to_k2(graph)) for graph in graphs]
    batch = k2.create_fsa_vec([converted[n % len(graphs)] for n in longest_first]).to(device)
    sorted_totals = k2.intersect_dense(batch, dense, NO_PRUNING).get_tot_scores(
        log_semiring=True, use_double_scores=True
    )
    sorted_totals[sorted_totals.isfinite()].sum().backward()
    totals = np.empty(len(segments))
    totals[longest_first] = sorted_totals.detach().cpu().numpy()
    assert log_likelihoods.grad is not None
    return totals, log_likelihoods.grad[0, :, 1:].cpu().numpy()
