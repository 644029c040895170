"""Making batches ahead of time in other processes, as one core cannot keep a GPU busy."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

AHEAD = 3  # batches for each process

Batch = TypeVar("Batch")

_make: Callable[[int], Any]  # in a loader's process


def batches_ahead(make: Callable[[int], Batch], steps: range, processes: int) -> Iterator[Batch]:
    """make(step) for each step, in order. The processes are forked, so they share the corpus and the noise."""
    pool = ProcessPoolExecutor(processes, get_context("fork"), _remember, (make,))
    pending: deque[Future] = deque()
    try:
        for step in steps:
            pending.append(pool.submit(_make_batch, step))
            if len(pending) > AHEAD * processes:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _remember(make: Callable[[int], Any]) -> None:
    global _make
    _make = make


def _make_batch(step: int) -> Any:
    return _make(step)
