"""Run by test_outside_programs.py, with the Python that has k2."""

from dataclasses import replace

import k2
import numpy as np
import pytest
import torch
from conftest import random_lm, random_words, spot

from kwsdecode import Spotter
from kwsdecode.decode.decoder import keyword_filler
from kwsdecode.decode.search.tokens import best_path
from kwsdecode.graph.backends import to_k2_text
from kwsdecode.train.objectives import Objective, Supervision
from kwsdecode.train.settings import ObjectiveSettings

KEYWORDS = ["password", "conference", "followed by", "the", "try again"]


def test_both_backends_and_k2s_own_search_give_one_best_path(model, speech):
    spotter, scores = Spotter(KEYWORDS, model=model), model.outputs(speech)[:, 0]
    graphs = keyword_filler(model, spotter.keywords, spotter.settings)
    by_kaldifst, by_k2 = (replace(graphs, backend=backend).whole_graph(8) for backend in ("kaldifst", "k2"))
    first, second = best_path(by_kaldifst, scores), best_path(by_k2, scores)
    assert first.ilabel.tolist() == second.ilabel.tolist() and first.olabel.tolist() == second.olabel.tolist()
    assert np.count_nonzero(first.olabel) == 7
    np.testing.assert_allclose(first.weight, second.weight, atol=1e-4)

    graph = k2.create_fsa_vec([k2.arc_sort(k2.Fsa.from_str(to_k2_text(by_kaldifst), acceptor=False))])
    dense = k2.DenseFsaVec(
        torch.tensor(np.pad(scores, ((0, 0), (1, 0))))[None], torch.tensor([[0, 0, len(scores)]]).int()
    )
    path = k2.shortest_path(k2.intersect_dense(graph, dense, 20.0), use_double_scores=True)
    assert path.labels[:-1].tolist() == first.ilabel.tolist() and path.aux_labels[:-1].tolist() == first.olabel.tolist()


def test_both_backends_give_the_same_detections(model, speech):
    first, second = (
        spot(Spotter(KEYWORDS, 100, model=model, settings={"backend": b}), speech) for b in ("kaldifst", "k2")
    )
    assert len(first) >= 7 and [(d.keyword, d.start, d.end) for d in first] == [
        (d.keyword, d.start, d.end) for d in second
    ]
    assert [d.score for d in first] == pytest.approx([d.score for d in second], abs=1e-3)


@pytest.mark.parametrize("kind", ["lfmmi", "ctc"])
def test_k2s_intersection_gives_the_same_loss_and_gradient(kind):
    rng = np.random.default_rng(0)
    lm, edges = random_lm(rng, 8, 3), np.array([0, 30, 75, 77, 115])
    pause = np.isin(np.arange(115), [0, 1, 2, 73, 74])
    supervision = Supervision([random_words(rng, 8, 4) for _ in range(4)], edges, pause)  # the third cannot fit
    shape = (115, 2, 16) if kind == "lfmmi" else (115, 1, 8)
    outputs = torch.tensor(rng.normal(0, 2, shape), dtype=torch.float32, requires_grad=True)
    ours, theirs = (
        Objective(ObjectiveSettings(kind, backend, leaky_hmm=0), lm)(outputs, supervision)
        for backend in ("numba", "k2")
    )
    assert ours.figures["unaligned"] == theirs.figures["unaligned"] == 1
    assert ours.figures["log P(text) per frame"] == pytest.approx(theirs.figures["log P(text) per frame"], rel=1e-5)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss.value, outputs)[0] for loss in (ours, theirs)), atol=1e-6, rtol=1e-3
    )
