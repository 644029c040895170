"""The second pass's graphs and search, against brute force and on posteriors whose reading is known."""

from itertools import groupby, product

import numpy as np
import pytest

from kwsdecode.decode.second_pass.comparison import Comparison, Span
from kwsdecode.decode.second_pass.paths import DEAD, new_workspace, search_words
from kwsdecode.graph import word_graph
from kwsdecode.graph.word_graph import filler_graph, keyword_graph, output_count, outputs_of
from kwsdecode.lang.endings import spoken_endings
from kwsdecode.lang.keyword import Keyword

UNITS = 3
WORDS = {(1,): 2.0, (1, 2): 3.0, (2, 1): 1.0, (1, 2, 1): 0.5}


def cheapest_reading(outputs, costs):
    """Of a sequence of outputs as whole words, known or not."""
    if not outputs:
        return 0
    unknown = {
        outputs[:n]: word_graph.UNKNOWN_WORD_COST + (n + 1) * word_graph.UNKNOWN_UNIT_COST
        for n in range(2, len(outputs) + 1)
        if outputs[0] >= UNITS > max(outputs[1:n])
    }
    words = [*unknown.items(), *((outputs_of(word, UNITS), cost) for word, cost in costs.items())]
    fitting = [cost + cheapest_reading(outputs[len(w) :], costs) for w, cost in words if outputs[: len(w)] == w]
    return min(fitting, default=np.inf)


def readings(frames):
    """What a string of frames can stand for. A repeated output may be one unit or several."""
    runs = [[(output,) * n for n in range(1, len(list(run)) + 1)] for output, run in groupby(frames) if output]
    return [sum(choice, ()) for choice in product(*runs)]


@pytest.mark.parametrize("seed", range(3))
def test_the_filler_finds_the_best_of_all_paths(seed):
    scores = -np.random.default_rng(seed).exponential(5, (5, output_count(UNITS))).astype(np.float32)
    graph = filler_graph(WORDS, UNITS)
    arrivals, ends = np.full((2, len(scores) + 1), DEAD)
    arrivals[0] = 0
    search_words(graph, scores, arrivals, ends, True, np.inf, new_workspace(len(graph.output)))
    for count in range(1, len(scores) + 1):
        paths = product(range(scores.shape[1]), repeat=count)
        totals = [
            scores[range(count), path].sum() - cheapest_reading(reading, WORDS)
            for path in paths
            for reading in readings(path)
        ]
        assert ends[count] == pytest.approx(max(totals), abs=1e-4)


@pytest.fixture(scope="module")
def margin(model):
    """The margin of a keyword in a window where these phones are heard clearly. A bar starts a word."""
    units, count = model.units, len(model.units.names)
    listener = model.second_pass.listener
    comparison = Comparison(listener.filler, listener.variations)

    def margin(text, heard):
        keyword = Keyword.from_text(text, units)
        spoken = [tuple(map(units.names.index, word.split())) for word in heard.split("|")]
        outputs = [output for word in spoken for output in outputs_of(word, count)]
        frames = [0] * 14 + [frame for output in outputs for frame in (output, 0)] + [0] * 4
        window = comparison.window(np.where(np.eye(output_count(count))[frames], 0, -14).astype(np.float32))
        cost = comparison.filler_cost(tuple(o for word in keyword.spellings for o in outputs_of(word[0], count)))
        graph = keyword_graph(keyword.spellings, spoken_endings(keyword, units), count)
        anywhere = slice(0, len(frames) + 1)
        return comparison.evidence(window, graph, cost, Span(anywhere, anywhere)).margin

    return margin


def test_ordinary_words_explain_a_near_miss_away(margin):
    assert margin("quantity", "DH AH | K W AA N T AH T IY") == pytest.approx(0, abs=0.5)
    assert margin("quantity", "DH AH | IH K W AA L AH T IY") < -12
    assert margin("light", "DH AH | D IH L AY T") < -8
    assert margin("smart mirror", "M IH R ER") < -20


def test_an_ending_or_a_reduced_vowel_costs_little_and_another_consonant_much(margin):
    assert margin("vaccine", "V AE K S IY N Z") > -3
    assert margin("vaccine", "V AH K S IY N") > -4
    assert margin("cappuccino", "K AE P AH CH IY N OW") > -7
    assert margin("letter", "L EH DH ER") < -7
    assert margin("commuter", "K AH M P Y UW T ER") < -7
