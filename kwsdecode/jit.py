"""How kernels are compiled and called."""

from typing import Any

from numba import njit, types
from numba.experimental import structref

kernel = njit(cache=True, nogil=True, error_model="numpy")

# For code that allocates nothing. Without Numba's runtime, passing an array costs no atomic reference count.
inner_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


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
