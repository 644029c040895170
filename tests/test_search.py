import itertools

import kaldi_decoder
import kaldifst
import numpy as np
import pytest

from kwsdecode.decode.decoder import keyword_filler
from kwsdecode.decode.search.confidence import confidence
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.decode.search.tokens import best_path
from kwsdecode.decode.search.viterbi import Search, SearchPlan
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.graph.fst import to_text
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.keyword import Keyword

UNPRUNED = DecodeSettings(filler_beam=100, keyword_beam=100)


def graphs_for(model, *texts):
    return keyword_filler(model, [Keyword.from_text(text, model.units) for text in texts], UNPRUNED)


def kaldi_best_path(graph, log_likelihoods):
    """Input labels, output labels and the total log probability, by Kaldi's decoder."""
    fst = kaldifst.compile(to_text(graph))
    decoder = kaldi_decoder.SimpleDecoder(fst, 1000.0)
    decoder.decode(kaldi_decoder.DecodableCtc(np.ascontiguousarray(log_likelihoods)))
    _, ilabels, olabels, cost = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])
    return ilabels, olabels, -(cost.value1 + cost.value2)


def hypotheses(graphs, outputs, settings=UNPRUNED):
    return np.concatenate(
        [found.copy() for found, _ in Search(SearchPlan(graphs, settings)).feed(outputs.reshape(len(outputs), -1))]
    )


def test_best_path_is_kaldis(model, speech):
    graph, log_likelihoods = graphs_for(model, "conference", "followed by").whole_graph(8), model.outputs(speech)[:, 0]
    ilabels, olabels, _ = kaldi_best_path(graph, log_likelihoods)
    path = best_path(graph, log_likelihoods)
    assert path.ilabel.tolist() == ilabels
    assert path.olabel[path.olabel > 0].tolist() == olabels == [2, 1, 2, 1, 1]


@pytest.mark.parametrize("text", ["password", "pound key"])
def test_the_likelihood_ratio_is_the_gap_between_two_of_kaldis_best_paths(model, speech, text):
    graphs, outputs = graphs_for(model, text), model.outputs(speech[: 5 * 16000])
    found = max(hypotheses(graphs, outputs), key=lambda hypothesis: hypothesis["llr"])
    filler, keyword, scores = graphs.filler_graph(), graphs.keyword_graph(), outputs[:, 0]
    keyword = keyword.select(keyword.target != 0)
    before = kaldi_best_path(filler, scores[: found["start"]])[2]
    ratios = [
        before + kaldi_best_path(keyword, scores[found["start"] : end])[2] - kaldi_best_path(filler, scores[:end])[2]
        for end in range(found["end"] - 6, found["end"] + 2)
    ]
    assert found["llr"] == pytest.approx(max(ratios), abs=2e-3)


def test_default_beams_lose_no_good_hypothesis(model, speech):
    graphs, outputs = graphs_for(model, "conference", "please enter", "number"), model.outputs(speech)
    exact, pruned = (hypotheses(graphs, outputs, settings) for settings in (UNPRUNED, DecodeSettings()))
    assert (exact["llr"] > 8).sum() >= 7
    np.testing.assert_allclose(pruned["llr"][pruned["llr"] > 8], exact["llr"][exact["llr"] > 8], atol=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_confidence_is_the_best_of_all_orderings(seed):
    rng = np.random.default_rng(seed)
    posteriors = rng.dirichlet(np.full(4, 0.4), 16).astype(np.float32)
    units, smoothing, first, last = rng.integers(4, size=rng.integers(1, 5)), int(rng.integers(1, 4)), 3, 11
    smoothed = {t: posteriors[t - smoothing + 1 : t + 1].mean(axis=0) for t in range(first, last + 1)}
    products = (
        np.prod([smoothed[t][unit] for t, unit in zip(times, units, strict=True)])
        for times in itertools.combinations(smoothed, len(units))
    )
    expected = max(products) ** (1 / len(units))
    assert confidence(posteriors, units, first, last, smoothing, np.zeros(5)) == pytest.approx(expected, rel=1e-5)
    wrapped = np.roll(posteriors, 10, axis=0)
    assert confidence(wrapped, units, first + 10, last + 10, smoothing, np.zeros(5)) == pytest.approx(
        expected, rel=1e-5
    )


def test_posteriors_are_the_softmax_summed_over_each_units_pdfs():
    logits = np.random.default_rng(0).normal(0, 6, (9, 42)).astype(np.float32)
    softmax = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        posteriors_of(logits, Topology("chain", 21)), softmax.reshape(9, 21, 2).sum(axis=2), rtol=1e-4, atol=1e-12
    )
