"""Sixteen-lane vectors for Numba kernels.

Numba's own vectoriser gives up on short inner loops, so kernels say what they mean with these. They are plain
LLVM vector code, which compiles for any CPU. Offsets count elements from the start of a C-contiguous array, and
nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
CACHE_LINE_BYTES = 64
I32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(I32, LANES)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


vector = Vector()


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(manager, numba_type, FLOATS)


def aligned_zeros(shape: int | tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two costs twice as much to load."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE_BYTES
    return raw[skip : skip + size].view(dtype).reshape(shape)


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: ir.Type) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def call_llvm(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return shuffle(builder, builder.insert_element(empty, scalar, I32(0)), empty, [0] * LANES)


def _as_vector(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if numba_type == vector:
        return value
    return broadcast(builder, context.cast(builder, value, numba_type, types.float32))


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    return vector(scalar), lambda context, builder, _, args: _as_vector(context, builder, scalar, args[0])


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], FLOATS), align=4)

    return (vector(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, array, args[0], args[1], FLOATS), align=4)

    return (types.void(array, types.intp, vector), generate) if array.dtype == types.float32 else None


@intrinsic
def store_bytes(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Store a vector of values from 0 up to 256, rounded down, in a uint8 array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        narrow = builder.trunc(builder.fptosi(args[2], INTS), ir.VectorType(ir.IntType(8), LANES))
        builder.store(narrow, address(context, builder, array, args[0], args[1], narrow.type), align=1)

    return types.void(array, types.intp, value), generate


@intrinsic
def gather(_: Any, table: Any, indices: Any, offset: Any) -> Any:
    """table[indices[offset : offset + 16]], for int32 indices."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        picked = ir.Constant(FLOATS, None)
        for lane in range(LANES):  # plain loads are faster than the gather instruction on many CPUs
            at = builder.add(args[2], args[2].type(lane))
            index = builder.zext(builder.load(address(context, builder, indices, args[1], at, I32)), at.type)
            value = builder.load(address(context, builder, table, args[0], index, ir.FloatType()))
            picked = builder.insert_element(picked, value, I32(lane))
        return picked

    return (
        (vector(table, indices, types.intp), generate)
        if (table.dtype, indices.dtype) == (types.float32, types.int32)
        else None
    )


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """For each lane, `then if left > right else otherwise`. Any may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, *choices = (_as_vector(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        return builder.select(builder.fcmp_ordered(">", a, b), *choices)

    return vector(left, right, then, otherwise), generate


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, either of which may be given as a scalar."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = (_as_vector(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
            return emit(builder, *operands)

        return vector(left, right), generate

    return operation


def _overload_operator(name: str, instruction: str) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def select(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if vector in (left, right) else None

    overload(getattr(operator, name))(select)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload_operator(_name, _instruction)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c. In a sum of two products this says which is fused, so that the rounding is not left to LLVM."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *args)

    return vector(vector, vector, vector), generate


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


maximum = _lanewise(_larger)
minimum = _lanewise(_smaller)


def _reduction(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            folded = args[0]
            for half in (8, 4, 2, 1):
                folded = emit(builder, folded, shuffle(builder, folded, folded, [i ^ half for i in range(LANES)]))
            return builder.extract_element(folded, I32(0))

        return types.float32(vector), generate

    return operation


largest = _reduction(_larger)
smallest = _reduction(_smaller)
total = _reduction(lambda builder, a, b: builder.fadd(a, b))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule, highest power first."""
    result = FLOATS(coefficients[0])
    for coefficient in coefficients[1:]:
        result = builder.fadd(builder.fmul(result, x, flags=["contract"]), FLOATS(coefficient), flags=["contract"])
    return result


@intrinsic
def log(_: Any, value: Any) -> Any:
    """Of positive normal floats: x = m 2^e with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], INTS)
        exponent = builder.ashr(builder.sub(bits, INTS(int(np.float32(0.5**0.5).view(np.int32)))), INTS(23))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, INTS(23))), FLOATS)
        s = builder.fdiv(builder.fsub(mantissa, FLOATS(1.0)), builder.fadd(mantissa, FLOATS(1.0)))
        series = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2 / 7, 2 / 5, 2 / 3, 2.0]))
        return builder.fadd(series, builder.fmul(builder.sitofp(exponent, FLOATS), FLOATS(float(np.log(2)))))

    return vector(vector), generate


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """Of values up to 0, floored at -80: e^x = 2^n e^r with r in (-ln 2, 0]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x = _larger(builder, args[0], FLOATS(-80.0))
        n = builder.fptosi(builder.fmul(x, FLOATS(float(1 / np.log(2)))), INTS)
        r = builder.fsub(x, builder.fmul(builder.sitofp(n, FLOATS), FLOATS(float(np.log(2)))))
        series = _polynomial(builder, r, [1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0])
        return builder.bitcast(builder.add(builder.bitcast(series, INTS), builder.shl(n, INTS(23))), FLOATS)

    return vector(vector), generate


@intrinsic
def transpose(_: Any, source: Any, offset: Any, stride: Any, target: Any, to_offset: Any, to_stride: Any) -> Any:
    """Copy a 16 x 16 block, turning its columns into rows. The strides are the distances between rows."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        offsets = [builder.add(args[1], builder.mul(args[2], args[2].type(row))) for row in range(LANES)]
        rows = [builder.load(address(context, builder, source, args[0], at, FLOATS), align=4) for at in offsets]
        half = LANES // 2
        zips = [[first + i // 2 + i % 2 * LANES for i in range(LANES)] for first in (0, half)]
        for _round in range(4):  # each perfect shuffle moves one bit from the row index to the column index
            rows = [shuffle(builder, rows[i], rows[i + half], picks) for i in range(half) for picks in zips]
        for index, row in enumerate(rows):
            at = builder.add(args[4], builder.mul(args[5], args[5].type(index)))
            builder.store(row, address(context, builder, target, args[3], at, FLOATS), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate
