"""Checking the audio that a caller hands over."""

from collections.abc import Iterable, Iterator

import numpy as np

from kwsdecode.errors import InputError
from kwsdecode.kernels.jit import kernel

LOUDEST_FLOAT = 8.0  # decoders and resamplers overshoot 1, but never by this much


def checked_samples(chunk: np.ndarray) -> np.ndarray:
    """The chunk as int16 or float32. It is refused whole, so a bad one leaves the stream as it was."""
    if not isinstance(chunk, np.ndarray):
        raise InputError(
            f"audio must be a NumPy array, not {type(chunk).__name__}; for bytes, use np.frombuffer(data, np.int16)"
        )
    if chunk.ndim == 2 and chunk.shape[1] == 1:
        chunk = chunk[:, 0]
    if chunk.ndim != 1:
        raise InputError(f"audio must be one channel of samples, not an array of shape {chunk.shape}")
    if chunk.dtype.kind == "i" and chunk.itemsize == 2:
        return chunk
    if chunk.dtype.kind != "f":
        raise InputError(f"samples must be int16, or floats from -1 to 1, not {chunk.dtype}")
    chunk = np.ascontiguousarray(chunk, np.float32)
    if _count_out_of_range(chunk):
        if not np.isfinite(chunk).all():
            raise InputError("the samples include NaN or infinity")
        raise InputError(
            f"float samples must be from -1 to 1, but reach {np.abs(chunk).max():.0f}; divide int16 values by 32768"
        )
    return chunk


def checked_blocks(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    for block in blocks:
        try:
            yield checked_samples(block)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error


@kernel
def _count_out_of_range(samples: np.ndarray) -> int:
    count = 0
    for n in range(len(samples)):
        count += not abs(samples[n]) <= np.float32(LOUDEST_FLOAT)  # true of NaN too
    return count
