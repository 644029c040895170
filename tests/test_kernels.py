"""The hand-vectorised kernels against plain versions of the same arithmetic."""

import numpy as np
import pytest
from conftest import random_lm
from numba import njit
from numba.core.registry import cpu_target

from kwsdecode.decode.search.dense import advance_densely, arc_table
from kwsdecode.decode.search.tokens import advance, for_new_path, new_tokens
from kwsdecode.graph.topology import Topology
from kwsdecode.kernels import int8
from kwsdecode.kernels.int8 import TILE_FRAMES, TILE_OUTPUTS, multiply_tile, pack_weights


@pytest.mark.parametrize("vnni", [False, True], ids=["portable", "VNNI"])
def test_integer_products_are_exactly_numpys(monkeypatch, vnni):
    if vnni and not int8.has_vnni(cpu_target.target_context):
        pytest.skip("this CPU has no AVX-512 VNNI")
    monkeypatch.setattr(int8, "has_vnni", lambda _: vnni)
    multiply = njit(lambda x, frames, weights, products: multiply_tile(x, frames, x.shape[1], weights, products))
    rng = np.random.default_rng(0)
    for inputs in (8, 32, 192, 512):  # up to 512, even the largest sums are exact as float32
        activations = rng.integers(0, 256, (TILE_FRAMES, inputs), np.uint8)
        weights = rng.integers(-128, 128, (TILE_OUTPUTS, inputs), np.int8)
        activations[0], weights[0], weights[-1] = 255, 127, -128  # which would saturate sums of 16 bits
        expected = activations.astype(np.int32) @ weights.astype(np.int32).T
        for frames in range(1, TILE_FRAMES + 1):
            products = np.full((TILE_FRAMES, TILE_OUTPUTS), np.nan, np.float32)
            multiply(activations, frames, pack_weights(weights), products)
            assert np.array_equal(products[:frames], expected[:frames])
    assert ("vpdpbusd" in multiply.inspect_llvm(multiply.signatures[0])) == vnni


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
