"""Timing the parts of a compiled kernel. A kernel that is given None in place of laps is compiled without any."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.simd import I32, call_llvm


class Stopwatch:
    def __init__(self) -> None:
        self._parts: list[tuple[Sequence[str], np.ndarray]] = []

    def laps(self, names: Sequence[str]) -> np.ndarray:
        """Nanoseconds spent in each named part, and then the clock's last reading."""
        self._parts.append((names, np.zeros(len(names) + 1, np.int64)))
        return self._parts[-1][1]

    def clear(self) -> None:
        for _, laps in self._parts:
            laps[:] = 0

    def seconds(self) -> dict[str, float]:
        return {name: int(laps[n]) / 1e9 for names, laps in self._parts for n, name in enumerate(names)}


def laps_for(watch: Stopwatch | None, names: Sequence[str]) -> np.ndarray | None:
    return watch.laps(names) if watch else None


@intrinsic
def _nanoseconds(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        word = ir.IntType(64)
        timespec = cgutils.alloca_once(builder, word, 2)
        call_llvm(builder, "clock_gettime", I32, I32(time.CLOCK_MONOTONIC), timespec)
        seconds, rest = (builder.load(builder.gep(timespec, [I32(field)])) for field in (0, 1))
        return builder.add(builder.mul(seconds, word(10**9)), rest)

    return types.int64(), generate


@inner_kernel
def start_laps(laps: np.ndarray | None) -> None:
    if laps is not None:
        laps[-1] = _nanoseconds()


@inner_kernel
def lap(laps: np.ndarray | None, part: int) -> None:
    """Charge a part with the time since the last lap or start."""
    if laps is not None:
        now = _nanoseconds()
        laps[part] += now - laps[-1]
        laps[-1] = now
