"""One long recording on many cores. A TDNN forgets, so overlapping segments give exactly the outputs of one stream."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.runtime.stream import FRAME_SAMPLES, OVERLAP_SAMPLES, Network

SEGMENT_SAMPLES = 3000 * FRAME_SAMPLES


def in_pieces(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same samples in blocks of at most a segment, for which `read_ahead_seconds` holds."""
    return (block[at : at + SEGMENT_SAMPLES] for block in blocks for at in range(0, len(block), SEGMENT_SAMPLES))


def read_ahead_seconds(jobs: int) -> float:
    """The most audio that `outputs_in_parallel` may have taken from the start of the outputs that it yields."""
    return (jobs + 3) * 2 * SEGMENT_SAMPLES / SAMPLE_RATE


def outputs_in_parallel(network: Network, blocks: Iterable[np.ndarray], jobs: int) -> Iterator[np.ndarray]:
    own = threading.local()

    def run(samples: np.ndarray, known_frames: int) -> np.ndarray:
        return own.stream.outputs_of(samples)[known_frames:]

    assert network.context_frames is not None
    pending: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(jobs, initializer=lambda: setattr(own, "stream", network.stream())) as threads:
        for segment in _segments(blocks, network.context_frames):
            pending.append(threads.submit(run, *segment))
            if len(pending) > jobs + 1:  # so that memory does not grow with the recording
                yield pending.popleft().result()
        yield from (outputs.result() for outputs in pending)


def _segments(blocks: Iterable[np.ndarray], context_frames: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield each segment's samples, and how many of its first frames the segment before had too."""
    parts = []
    size = known_frames = 0
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size >= SEGMENT_SAMPLES + context_frames * FRAME_SAMPLES:
            samples = _joined(parts)
            yield samples, known_frames
            parts = [samples[((size - OVERLAP_SAMPLES) // FRAME_SAMPLES - context_frames) * FRAME_SAMPLES :]]
            size = len(parts[0])
            known_frames = context_frames
    if size >= FRAME_SAMPLES + OVERLAP_SAMPLES:
        yield _joined(parts), known_frames


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    mixed = len({part.dtype.kind for part in parts}) > 1
    return np.concatenate(list(map(as_floats, parts)) if mixed else parts)
