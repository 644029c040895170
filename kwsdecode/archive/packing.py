"""A frame's gains and posteriors in a few bytes, lowest bits first. This is part of the index's format.

gains        5 bits each, an index into GAINS; eight in five bytes
posteriors   4 bits each, an index into POSTERIORS
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.graph.topology import Topology
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.kernels.stopwatch import Stopwatch
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime.stream import FRAME_SAMPLES, Network, NetworkStream

# Finest where likely paths lie. Zero is exact, because the filler's own path often gains just that.
GAINS = (2.4 * np.sinh(0.132 * (np.arange(32) - 19))).astype(np.float32)
POSTERIORS = ((np.arange(16).clip(0.3) / 15) ** 4).astype(np.float32)
PASS_FRAMES = 2048  # unpacked at once, which the processor's cache can hold


def frame_bytes(topology: Topology) -> int:
    return 5 * -(-topology.num_pdfs // 8) + -(-topology.num_units // 2)


def pack(gains: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """[frames, frame_bytes]"""
    gain_levels = np.rint(np.arcsinh(gains / 2.4) / 0.132 + 19).clip(0, 31)
    return np.hstack([_joined(gain_levels, 5, 8), _joined(np.rint(15 * np.sqrt(np.sqrt(posteriors))), 4, 2)])


def _joined(levels: np.ndarray, bits: int, group: int) -> np.ndarray:
    grouped = np.pad(levels, ((0, 0), (0, -levels.shape[1] % group))).reshape(-1, group)
    words = (grouped @ 2.0 ** (bits * np.arange(group))).astype("<u8")  # exact, as a float64 holds 53 bits
    return words.view(np.uint8).reshape(-1, 8)[:, : bits * group // 8].reshape(len(levels), -1)


@inner_kernel
def _unpack(packed: np.ndarray, pdfs: int, rows: np.ndarray) -> None:
    """Indices are unsigned, which spares Numba's check for negative ones."""
    groups = (pdfs + 7) // 8
    for frame in range(len(packed)):
        code = packed[frame]
        row = rows[frame]
        for group in range(groups):
            word = np.uint64(0)
            for n in range(5):
                word |= np.uint64(code[np.uint64(5 * group + n)]) << np.uint64(8 * n)
            for n in range(8):
                row[np.uint64(8 * group + n)] = GAINS[word >> np.uint64(5 * n) & np.uint64(31)]
        for n in range(len(code) - 5 * groups):
            pair = np.uint64(code[np.uint64(5 * groups + n)])
            row[np.uint64(pdfs + 2 * n)] = POSTERIORS[pair & np.uint64(15)]
            row[np.uint64(pdfs + 2 * n + 1)] = POSTERIORS[pair >> np.uint64(4)]


class StoredNetwork(Network):
    """Stands in for the network that made an index."""

    is_described = True
    samples_per_input = FRAME_SAMPLES
    context_frames = None

    def __init__(self, topology: Topology, lookahead_frames: int) -> None:
        self.topology = topology
        self.lookahead_frames = lookahead_frames

    @property
    def digest(self) -> bytes:
        return b""

    def silence(self, frames: int) -> np.ndarray:
        gains = np.where(self.topology.unit_of_pdf == SILENCE, 0, GAINS[0])
        posteriors = (np.arange(self.topology.num_units) == SILENCE).astype(np.float32)
        return np.repeat(pack(gains[None], posteriors[None]), frames, axis=0)

    def stream(self, watch: Stopwatch | None = None) -> "Unpacker":
        return Unpacker(self.topology)

    def save(self, directory: Path, arrays: dict[str, Any]) -> dict[str, Any]:
        raise TypeError("an index holds no network to save")


class Unpacker(NetworkStream):
    def __init__(self, topology: Topology) -> None:
        self._pdfs = topology.num_pdfs
        self._filled = 0
        self._rows = np.zeros((PASS_FRAMES, topology.num_pdfs + topology.num_units + 8), np.float32)

    def feed(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        for first in range(0, len(chunk), PASS_FRAMES):
            self._packed = chunk[first : first + PASS_FRAMES]
            self._packed.flags.writeable = False  # as a database's blocks are, so that one kernel serves
            yield self._run(len(self._packed))

    def _run(self, frames: int) -> np.ndarray:
        _unpack(self._packed, self._pdfs, self._rows)
        return self._rows[:frames]
