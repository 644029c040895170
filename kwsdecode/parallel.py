"""Run tasks in local processes, or on a Dask cluster whose workers see the same files at the same paths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from kwsdecode.errors import InputError

CONNECT_SECONDS = 10

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Pool:
    jobs: int = 1
    scheduler: str | None = None

    def map(self, task: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]) -> Iterator[Result]:
        """task(shared, item) for each item, in order. Dask runs a task again if its worker dies."""
        if self.scheduler:
            yield from _map_on_cluster(self.scheduler, task, shared, items)
        elif min(self.jobs, len(items)) <= 1:
            yield from map(partial(task, shared), items)
        else:
            yield from _map_on_processes(min(self.jobs, len(items)), partial(task, shared), items)


def map_on_threads(task: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> Iterator[Result]:
    """task(item) for each item, in order. The threads are daemons, so Ctrl-C need not wait for a long recording."""
    if min(jobs, len(items)) <= 1:
        yield from map(task, items)
        return
    from multiprocessing.pool import ThreadPool

    with ThreadPool(min(jobs, len(items))) as threads:
        yield from threads.imap(task, items)


def _map_on_processes(jobs: int, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from concurrent.futures import ProcessPoolExecutor  # here, as `spot` should not wait for it
    from multiprocessing import get_context

    processes = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        yield from processes.map(task, items)
    finally:
        processes.shutdown(cancel_futures=True)


def _map_on_cluster(address: str, task: Callable[..., Result], shared: Any, items: Sequence[Any]) -> Iterator[Result]:
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address} ({error})") from error
    with client:
        # As a task's result it is sent once and, unlike scattered data, made again if its worker dies.
        held = client.submit(partial(_same, shared), pure=False)
        pending = [client.submit(_call, partial(task), held, partial(_same, item), pure=False) for item in items][::-1]
        while pending:
            try:
                yield pending.pop().result()
            except KilledWorker as error:
                raise InputError("a task killed every Dask worker that tried it; give them more memory") from error


def _same(value: Any) -> Any:
    """Wrapped in this, a value is safe from Dask, which looks for tasks and keys inside lists and tuples."""
    return value


def _call(task: Callable[[Any, Any], Result], shared: Any, item: Callable[[], Any]) -> Result:
    return task(shared, item())
