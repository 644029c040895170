"""Several folders and streams into one database."""

import threading
from collections.abc import Sequence
from functools import partial
from multiprocessing import TimeoutError as StillRunning
from multiprocessing.pool import ThreadPool
from pathlib import Path

from kwsdecode.archive.database import opened, sole_writer
from kwsdecode.archive.folders import Announce, Folder
from kwsdecode.archive.hits import KINDS, SCHEMA
from kwsdecode.archive.streams import follow_stream
from kwsdecode.audio.source import Source, named_apart
from kwsdecode.decode.spotter import Detection
from kwsdecode.errors import require
from kwsdecode.live.keywords import POLL_SECONDS, Keywords

MOST_SOURCES = 200


def monitor(
    sources: Sequence[Source], keywords: Keywords, path: Path, announce: Announce, once: bool, jobs: int
) -> bool:
    """Runs until it is stopped or, if `once`, until all has been heard. Returns whether all could be read."""
    require(len(sources) <= MOST_SOURCES, f"one monitor follows at most {MOST_SOURCES} sources; give their folder")
    places = {Path(source.location).resolve(): source for source in sources if not source.is_live}
    for place, source in places.items():
        require(place.exists(), f"{source.name}: no such file or folder")
    lock = threading.Lock()

    def in_turn(source: Source, hit: Detection) -> None:
        with lock:
            announce(source, hit)

    streams = {source.name: source for source in named_apart(sources) if source.is_live}.values()
    tasks = [partial(follow_stream, stream, keywords, path, partial(in_turn, stream), once) for stream in streams]
    for place in sorted(place for place in places if places.keys().isdisjoint(place.parents)):
        tasks.append(partial(Folder(place, places[place].raw, keywords, path, in_turn, once, jobs).follow))
    with sole_writer(path), opened(path, SCHEMA, create=True), ThreadPool(len(tasks)) as threads:
        running = threads.imap_unordered(lambda task: task(), tasks)
        outcomes: list[bool] = []
        while len(outcomes) < len(tasks):
            try:
                outcomes.append(running.next(POLL_SECONDS))
            except StillRunning:
                keywords.refresh()
    return all(outcomes)


def summary(path: Path) -> str:
    with opened(path, SCHEMA) as database:
        seconds = database.execute(f"SELECT {', '.join(f'total({kind})' for kind in KINDS)} FROM heard").fetchone()
        hits = database.execute("SELECT count(*) FROM hits").fetchone()[0]
    hours = ", ".join(f"{value / 3600:.2f} of {kind}" for kind, value in zip(KINDS, seconds, strict=True))
    return f"{path}: {hits} hits; hours heard: {hours}"
