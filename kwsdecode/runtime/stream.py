"""Samples in, network outputs out, for any kind of network. Outputs never depend on how the samples were cut."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import INT16_SCALE
from kwsdecode.audio.fbank import HOP_SAMPLES, WINDOW_SAMPLES
from kwsdecode.kernels.int8 import BLOCK_FRAMES
from kwsdecode.kernels.simd import LANES, aligned_zeros
from kwsdecode.kernels.stopwatch import Stopwatch
from kwsdecode.runtime import SUBSAMPLING

FRAME_SAMPLES = SUBSAMPLING * HOP_SAMPLES
BLOCK_SAMPLES = BLOCK_FRAMES * FRAME_SAMPLES
OVERLAP_SAMPLES = WINDOW_SAMPLES - HOP_SAMPLES
MOST_FRAMES = 288  # in one call of the network: enough for one block from a file
CAPACITY_SAMPLES = MOST_FRAMES * FRAME_SAMPLES + OVERLAP_SAMPLES


class Network(ABC):
    """Read-only weights, which any number of streams share."""

    lookahead_frames: int
    context_frames: int | None  # how many earlier frames an output depends on; None for all of them
    outputs: int
    parameters: int
    multiply_adds: int  # for each frame
    # An index stands in for a network: it takes packed frames, and gives their gains and posteriors.
    is_described, samples_per_input = False, 1

    def silence(self, frames: int) -> np.ndarray:
        return silence(frames)

    @property
    @abstractmethod
    def digest(self) -> bytes:
        """A hash of everything that decides the network's outputs."""

    @property
    def weights_digest(self) -> bytes:
        """The hash behind the fingerprints in older files, which left out a TDNN's biases and scales."""
        return self.digest

    @abstractmethod
    def stream(self, watch: Stopwatch | None = None) -> "NetworkStream": ...

    @abstractmethod
    def save(self, directory: Path, arrays: dict[str, Any]) -> dict[str, Any]:
        """Write files of its own or add to the bundle's arrays. Returns its part of the bundle's header."""


class NetworkStream(ABC):
    """Output n is that of frame n - lookahead_frames. A stream starts as if after a long digital silence."""

    def __init__(self) -> None:
        self._samples = aligned_zeros(CAPACITY_SAMPLES + LANES * HOP_SAMPLES)
        self._filled = 0

    def reset(self) -> None:
        self._filled = 0

    def feed(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        """Take int16 samples, or floats in [-1, 1], and yield the outputs of whole blocks.

        Each array of outputs is valid until the next is asked for.
        """
        while len(chunk):
            taken = min(len(chunk), CAPACITY_SAMPLES - self._filled)
            space = self._samples[self._filled : self._filled + taken]
            space[:] = chunk[:taken]
            chunk = chunk[taken:]
            if chunk.dtype.kind == "f":
                space *= INT16_SCALE
            self._filled += taken
            blocks = (self._filled - OVERLAP_SAMPLES) // BLOCK_SAMPLES
            if blocks > 0:
                self._filled -= blocks * BLOCK_SAMPLES
                yield self._run(blocks * BLOCK_FRAMES)

    def catch_up(self) -> Iterator[np.ndarray]:
        """The outputs of an unfinished block, which cost as much as a whole one."""
        frames = (self._filled - OVERLAP_SAMPLES) // FRAME_SAMPLES
        if frames > 0:
            self._filled -= frames * FRAME_SAMPLES
            yield self._run(frames)

    def outputs_of(self, samples: np.ndarray) -> np.ndarray:
        """Start afresh, and return the output of every whole frame."""
        self.reset()
        rows = [outputs.copy() for outputs in self.feed(samples)]
        return np.concatenate([*rows, *self.catch_up()])

    @abstractmethod
    def _run(self, frames: int) -> np.ndarray:
        """The outputs for the first samples. The `_filled` samples after those frames then move to the front."""


def silence(frames: int) -> np.ndarray:
    return np.zeros(frames * FRAME_SAMPLES + OVERLAP_SAMPLES, np.int16)
