"""The hand-vectorised kernels against plain versions of the same arithmetic."""

import numpy as np
import pytest
from conftest import random_lm

from kwsdecode.decode.search.dense import advance_densely, arc_table
from kwsdecode.decode.search.tokens import advance, for_new_path, new_tokens
from kwsdecode.graph.topology import Topology


@pytest.mark.parametrize("units", [14, 16, 41])
def test_a_dense_step_gives_the_scores_of_token_passing(units):
    rng, topology = np.random.default_rng(units), Topology("chain", units)
    passed, _ = new_tokens(topology.expand(random_lm(rng, units, 2).acceptor()))
    table, dense = arc_table(passed), for_new_path(passed)
    assert len(table.weights) == 2
    for frame in rng.normal(0, 4, (50, topology.num_pdfs)).astype(np.float32):
        assert advance_densely(table, dense, frame, 8.0) == advance(passed, frame, 8.0, None)
        assert np.array_equal(dense.score, passed.score)
    assert 1 < np.isfinite(dense.score).sum() < units


def test_a_sparse_graph_gets_no_table():
    trigrams = random_lm(np.random.default_rng(0), 6, 3)
    assert not len(arc_table(new_tokens(Topology("chain", 6).expand(trigrams.acceptor()))[0]).weights)
