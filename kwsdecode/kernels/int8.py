"""The int8 matrix product: unsigned activations for a block of frames, times signed weights."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kwsdecode.kernels.simd import FLOATS, I32, INTS, LANES, address, broadcast, call_llvm, shuffle

BLOCK_FRAMES = 4  # that share one pass over the weights: more is faster, and adds delay
TILE_VECTORS = 2
TILE_OUTPUTS = TILE_VECTORS * LANES
GROUP = 4  # inputs that one lane multiplies and sums in a step


def pack_weights(weights: np.ndarray) -> np.ndarray:
    """[outputs, inputs] to [output tiles][input groups][TILE_OUTPUTS][GROUP], the order in which they are read."""
    outputs, inputs = weights.shape
    return weights.reshape(outputs // TILE_OUTPUTS, TILE_OUTPUTS, inputs // GROUP, GROUP).transpose(0, 2, 1, 3).ravel()


def _dot_vnni(builder: Any, sums: Any, activations: Any, weights: Any) -> Any:
    return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", INTS, sums, activations, weights)


def _dot_portable(builder: Any, sums: Any, activations: Any, weights: Any) -> Any:
    """The same sums from 16-bit products, in the form that LLVM turns into pmaddwd on SSE2 and AVX2."""
    shorts, wide = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(I32, 2 * LANES)
    activations, weights = builder.bitcast(activations, shorts), builder.bitcast(weights, shorts)
    low_bytes = builder.and_(activations, shorts(255)), builder.ashr(builder.shl(weights, shorts(8)), shorts(8))
    high_bytes = builder.lshr(activations, shorts(8)), builder.ashr(weights, shorts(8))
    for pair in (low_bytes, high_bytes):
        products = builder.mul(*(builder.sext(factor, wide) for factor in pair))
        halves = (shuffle(builder, products, products, list(range(first, 2 * LANES, 2))) for first in (0, 1))
        sums = builder.add(sums, builder.add(*halves))
    return sums


@intrinsic
def multiply_tile(_: Any, activations: Any, inputs: Any, weights: Any, offset: Any, products: Any) -> Any:
    """products[frame, output] = activations[frame, :inputs] . the tile of packed weights at `offset`.

    The activations' rows are `inputs` apart. The sums are exact, so every CPU gives the same.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        dot = _dot_vnni if "+avx512vnni" in context.codegen().magic_tuple()[2].split(",") else _dot_portable
        index = args[1].type
        sums = [cgutils.alloca_once_value(builder, INTS(0)) for _ in range(BLOCK_FRAMES * TILE_VECTORS)]
        with cgutils.for_range_slice(builder, index(0), args[1], index(GROUP)) as (first_input, _):
            row = builder.add(args[3], builder.mul(first_input, index(TILE_OUTPUTS)))
            starts = (builder.add(row, index(vector * LANES * GROUP)) for vector in range(TILE_VECTORS))
            tile = [builder.load(address(context, builder, weights, args[2], at, INTS), align=1) for at in starts]
            for frame in range(BLOCK_FRAMES):
                at = builder.add(first_input, builder.mul(args[1], index(frame)))
                group = broadcast(
                    builder, builder.load(address(context, builder, activations, args[0], at, I32), align=1)
                )
                for total, vector in zip(sums[frame * TILE_VECTORS :], tile, strict=False):
                    builder.store(dot(builder, builder.load(total), group, vector), total)
        for position, total in enumerate(sums):
            target = address(context, builder, products, args[4], index(position * LANES), FLOATS)
            builder.store(builder.sitofp(builder.load(total), FLOATS), target, align=4)

    return types.void(activations, types.intp, weights, types.intp, products), generate
