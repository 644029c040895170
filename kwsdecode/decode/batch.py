"""Many recordings on many cores or machines. Here threads suffice, as reading and the kernels release Python's lock."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_channels
from kwsdecode.audio.samples import checked_blocks
from kwsdecode.audio.source import Source, with_absolute_paths
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError, require
from kwsdecode.parallel import Pool, map_on_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Found = tuple[int, Detection]  # with its channel, from 1
Tap = Callable[[np.ndarray], None]  # is given each block, [samples, channels], before it is searched


@dataclass
class Outcome:
    """The result for one recording. One that breaks off has the detections up to there as well as the error."""

    found: list[Found] = field(default_factory=list)
    seconds: float = 0.0
    error: InputError | None = None


def follow(
    spotter: Spotter, source: Source, apart: bool, outcome: Outcome, jobs: int = 1, tap: Tap | None = None
) -> Iterator[Found]:
    """Yield each detection once it is settled, and note the length and any error in `outcome`."""

    def blocks() -> Iterator[list[np.ndarray]]:
        try:
            for block in read_channels(source, apart):
                if tap:
                    tap(block)
                yield list(checked_blocks(block.T, source.name))
                outcome.seconds += len(block) / SAMPLE_RATE
        except InputError as error:
            outcome.error = InputError(str(error))  # its traceback would keep the reader alive

    if not (apart or source.is_live):
        number = source.numbers[0] if source.numbers else 1
        yield from ((number, d) for d in spotter.process_recording((block[0] for block in blocks()), jobs))
        return
    twins: dict[int, Spotter] = {}
    for channels in blocks():
        twins = twins or {number: spotter.clone() for number in source.numbers or range(1, len(channels) + 1)}
        for (number, twin), samples in zip(twins.items(), channels, strict=False):
            yield from ((number, detection) for detection in twin.process(samples))
    yield from ((number, detection) for number, twin in twins.items() for detection in twin.flush())


def spot_sources(spotter: Spotter, sources: Sequence[Source], pool: Pool, apart: bool = False) -> Iterator[Outcome]:
    """Yield the outcome of each source, in the order given. With `apart`, each channel is searched by itself."""
    if pool.scheduler:
        yield from pool.map(partial(_spot_with_clone, apart=apart), spotter, list(map(with_absolute_paths, sources)))
    elif len(sources) < pool.jobs:
        yield from (_spot(spotter, source, apart, pool.jobs) for source in sources)
    else:
        yield from with_clones(partial(_spot, apart=apart), spotter, sources, pool.jobs)


def with_clones(
    task: Callable[[Spotter, Item], Result], spotter: Spotter, items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    """task(spotter, item) for each item, in order, where each thread has a clone of the spotter."""
    own = threading.local()

    def run(item: Item) -> Result:
        own.spotter = getattr(own, "spotter", None) or spotter.clone()
        if own.spotter.thresholds != spotter.thresholds:  # a caller may raise them as results come in
            own.spotter.set_thresholds(spotter.thresholds)
        return task(own.spotter, item)

    return map_on_threads(run, items, jobs)


def detections_of(spotter: Spotter, paths: Sequence[Path], pool: Pool) -> Iterator[tuple[Path, list[Detection]]]:
    return ((path, [d for _, d in outcome.found]) for path, outcome in _all_readable(spotter, paths, pool))


def hours_and_detections(
    spotter: Spotter, paths: Sequence[Path], pool: Pool
) -> tuple[float, list[tuple[Path, Detection]]]:
    outcomes = list(_all_readable(spotter, paths, pool))
    hours = sum(outcome.seconds for _, outcome in outcomes) / 3600
    require(hours > 0, "the audio files hold no samples")
    return hours, [(path, detection) for path, outcome in outcomes for _, detection in outcome.found]


def _all_readable(spotter: Spotter, paths: Sequence[Path], pool: Pool) -> Iterator[tuple[Path, Outcome]]:
    """Yield each file's outcome, but raise the first error, since one bad file spoils a measurement."""
    for path, outcome in zip(paths, spot_sources(spotter, list(map(Source.of, paths)), pool), strict=True):
        if outcome.error:
            raise outcome.error
        yield path, outcome


def _spot_with_clone(spotter: Spotter, source: Source, apart: bool) -> Outcome:
    return _spot(spotter.clone(), source, apart)


def _spot(spotter: Spotter, source: Source, apart: bool, jobs: int = 1) -> Outcome:
    outcome = Outcome()
    outcome.found = sorted(follow(spotter, source, apart, outcome, jobs), key=lambda found: found[1].start)
    return outcome
