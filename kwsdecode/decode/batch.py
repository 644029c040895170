"""Many files on many cores. Threads suffice, as reading and the kernels release the interpreter's lock."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError

Outcome = tuple[Path, list[Detection] | InputError]


def spot_files(spotter: Spotter, paths: Sequence[Path], jobs: int) -> Iterator[Outcome]:
    """Each file's detections, or what was wrong with it, in the order given."""
    if min(jobs, len(paths)) == 1:
        yield from (_spot_file(spotter, path) for path in paths)
        return
    own = threading.local()
    pool = ThreadPoolExecutor(jobs, initializer=lambda: setattr(own, "spotter", spotter.clone()))
    try:
        yield from pool.map(lambda path: _spot_file(own.spotter, path), paths)
    finally:
        pool.shutdown(cancel_futures=True)


def _spot_file(spotter: Spotter, path: Path) -> Outcome:
    try:
        return path, spotter.process_file(path)
    except InputError as error:
        return path, error
