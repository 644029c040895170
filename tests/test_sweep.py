import itertools

import numpy as np
import pytest
from conftest import ROOT, random_lm

from kwsdecode import InputError
from kwsdecode.decode.search.tokens import best_path
from kwsdecode.graph.biphones import tie_biphones
from kwsdecode.graph.topology import Topology
from kwsdecode.recipes.size_sweep.grid import read_grid
from kwsdecode.recipes.size_sweep.report import pareto_front
from kwsdecode.scoring.phone_errors import edit_distance, phone_error_percent


def test_lists_multiply_and_a_repeated_point_is_trained_once(tmp_path):
    path = tmp_path / "grid.yaml"
    grid = "  - {network.width: [32, 64], hours: [1, 2]}\n  - {hours: 1, network.width: 32}\n  - {}\n"
    path.write_text("training: {steps: 7}\ngrid:\n" + grid)
    points = read_grid(path, ["training.seed=3"])
    assert [(p.training.network.width, p.training.hours) for p in points[:4]] == [(32, 1), (32, 2), (64, 1), (64, 2)]
    assert [p.name for p in points[3:]] == ["width=64 hours=2", "base"]
    assert {(p.training.steps, p.training.seed) for p in points} == {(7, 3)}
    assert len(read_grid(ROOT / "conf/sweeps/size.yaml", [])) >= 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid: [{network.widht: 3}]", "did you mean 'network.width'"),
        ("grids: []", "unknown section"),
        ("grid: {network.width: 3}", "list of entries"),
        ("grid: [{network.width: []}]", "needs a point"),
        (f"grid: [{{seed: {list(range(40))}, steps: {list(range(1, 40))}}}]", "at most 1,000"),
    ],
)
def test_bad_grids(tmp_path, text, cause):
    (tmp_path / "grid.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_grid(tmp_path / "grid.yaml", [])


@pytest.mark.parametrize("seed", range(5))
def test_the_pareto_front_is_the_points_that_nothing_beats(seed):
    costs, misses = np.random.default_rng(seed).random((2, 30))
    unbeaten = {n for n in range(30) if not ((costs < costs[n]) & (misses < misses[n])).any()}
    assert set(pareto_front(costs, misses)) == unbeaten


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(previous[j + 1] + 1, row[j] + 1, previous[j] + (x != y)))
    return row[-1]


@pytest.mark.parametrize("seed", range(10))
def test_edit_distance_takes_the_best_pronunciations(seed):
    rng = np.random.default_rng(seed)
    words = [[tuple(rng.integers(1, 4, rng.integers(1, 4))) for _ in range(2)] for _ in range(3)]
    heard = rng.integers(1, 4, rng.integers(0, 9))
    assert edit_distance(words, heard) == min(levenshtein(sum(way, ()), heard) for way in itertools.product(*words))


def test_phone_errors_are_few_for_the_true_text_only(model, speech):
    def errors(text):
        return phone_error_percent(model, [(speech[:52000], [model.units.spell(word) for word in text.split()])])

    assert (
        errors("please enter your password followed by the pound key") < 30 < 60 < errors("a cat sat on my big old hat")
    )


@pytest.mark.parametrize("pdfs", [10, 16, 24])
def test_biphones_give_the_requested_pdfs_and_follow_their_context(pdfs):
    rng = np.random.default_rng(pdfs)
    lm = random_lm(rng, 5, 2)
    topology = Topology("chain", 5, tie_biphones(lm, pdfs))
    assert topology.num_pdfs == pdfs == len(set(topology.pdf_names("_abcd")))
    path = best_path(topology.expand(lm.acceptor()), rng.normal(0, 5, (200, pdfs))).ilabel - 1
    entering = path[path % 2 == 0]
    units = [0, *topology.unit_of_pdf[entering]]
    assert (entering // 2).tolist() == [topology.tying[a][b] for a, b in itertools.pairwise(units)]
    with pytest.raises(InputError, match="even number from 10"):
        tie_biphones(lm, 1000)
