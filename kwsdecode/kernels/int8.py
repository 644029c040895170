"""The int8 matrix product: unsigned activations for a block of frames, times signed weights."""

from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kwsdecode.kernels.simd import FLOATS, I32, INTS, LANES, address, broadcast, call_llvm, shuffle

BLOCK_FRAMES = 4  # the fewest that share one pass over the weights: more is faster, and adds delay
TILE_FRAMES = 2 * BLOCK_FRAMES  # share it when that many are at hand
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


def has_vnni(context: Any) -> bool:
    """Whether Numba's target context compiles for a CPU with AVX-512's int8 dot product."""
    return "+avx512vnni" in context.codegen().magic_tuple()[2].split(",")


class _TileEmitter:
    """Writes the LLVM code of one tile's product, given the types and values of the intrinsic's arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self._context = context
        self._builder = builder
        self._activations, _, _, self._weights, self._products = zip(signature.args, args, strict=True)
        self._inputs = args[2]
        self._index = self._inputs.type

    def emit(self, frames: int) -> None:
        if has_vnni(self._context):
            # The multipliers stay full only with about sixteen sums under way, so fewer frames each get more.
            self._multiply(_dot_vnni, range(frames), partial_sums=TILE_FRAMES // frames)
        else:
            for first in range(0, frames, BLOCK_FRAMES):  # there are too few registers for more at once
                self._multiply(_dot_portable, range(first, first + BLOCK_FRAMES), partial_sums=1)

    def _multiply(self, dot: Any, frames: range, partial_sums: int) -> None:
        builder, index = self._builder, self._index
        cells = list(product(frames, range(TILE_VECTORS)))
        parts = [{cell: cgutils.alloca_once_value(builder, INTS(0)) for cell in cells} for _ in range(partial_sums)]
        with cgutils.for_range_slice(builder, index(0), self._inputs, index(partial_sums * GROUP)) as (start, _):
            for n, sums in enumerate(parts):
                first_input = builder.add(start, index(n * GROUP))
                weights = [self._load_weights(first_input, vector) for vector in range(TILE_VECTORS)]
                for frame in frames:
                    group = self._load_group(first_input, frame)
                    for vector in range(TILE_VECTORS):
                        total = sums[frame, vector]
                        builder.store(dot(builder, builder.load(total), group, weights[vector]), total)
        for frame, vector in cells:
            total = reduce(builder.add, (builder.load(sums[frame, vector]) for sums in parts))
            target = self._address(self._products, index(frame * TILE_OUTPUTS + vector * LANES), FLOATS)
            builder.store(builder.sitofp(total, FLOATS), target, align=4)

    def _load_weights(self, first_input: Any, vector: int) -> Any:
        row = self._builder.mul(first_input, self._index(TILE_OUTPUTS))
        at = self._builder.add(row, self._index(vector * LANES * GROUP))
        return self._builder.load(self._address(self._weights, at, INTS), align=1)

    def _load_group(self, first_input: Any, frame: int) -> Any:
        """GROUP of a frame's activations, copied to every lane."""
        at = self._builder.add(first_input, self._builder.mul(self._inputs, self._index(frame)))
        return broadcast(self._builder, self._builder.load(self._address(self._activations, at, I32), align=1))

    def _address(self, array: tuple[Any, Any], offset: Any, pointee: ir.Type) -> Any:
        return address(self._context, self._builder, *array, offset, pointee)


@intrinsic
def multiply_tile(_: Any, activations: Any, frames: Any, inputs: Any, weights: Any, products: Any) -> Any:
    """products[frame, output] = activations[frame, :inputs] . the first tile of the packed weights.

    `frames` is at most TILE_FRAMES, and is rounded up to whole blocks. The activations' rows are `inputs` apart, which
    is a multiple of 2 * GROUP. The sums are exact integers, so every CPU gives the same.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emitter = _TileEmitter(context, builder, signature, args)
        is_whole = builder.icmp_signed(">", args[1], args[1].type(BLOCK_FRAMES))
        with builder.if_else(is_whole) as (whole_tile, one_block):
            with whole_tile:
                emitter.emit(TILE_FRAMES)
            with one_block:
                emitter.emit(BLOCK_FRAMES)

    return types.void(activations, types.intp, types.intp, weights, products), generate
