"""How kernels are compiled and called."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.experimental import structref

from kwsdecode.kernels.cache import KernelCache


def kernel(function: Callable, **options: bool) -> Any:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = KernelCache(function)
    return compiled


def inner_kernel(function: Callable) -> Any:
    """For code that allocates nothing. Without Numba's runtime, passing an array costs no atomic reference count."""
    return kernel(function, _nrt=False)


@structref.register
class BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """Holds a tuple of arrays in compiled form, as `box.content`.

    Numba converts every array argument on every call, which would cost more than a chunk's arithmetic.
    """

    def __new__(cls, content: tuple) -> "Box":
        return _new_box(content)


structref.define_proxy(Box, BoxType, ["content"])


@kernel
def _new_box(content: Any) -> Box:
    return Box(content)
