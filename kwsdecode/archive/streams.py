"""Follow a stream, and connect again whenever it drops."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kwsdecode.archive.database import opened
from kwsdecode.archive.hits import SCHEMA, Log
from kwsdecode.archive.replays import Memory, find_replay
from kwsdecode.archive.watcher import Announce, Watcher
from kwsdecode.audio.files import read_blocks
from kwsdecode.audio.samples import checked_blocks
from kwsdecode.audio.source import Source
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import InputError

RETRY_SECONDS = (0.25, 30.0)  # the wait doubles for as long as nothing new is heard
log = logging.getLogger(__name__)


def follow_stream(source: Source, spotter: Spotter, path: Path, announce: Announce, once: bool) -> bool:
    """Returns, with whether all went well, only if `once` or if the source is standard input."""
    with opened(path, SCHEMA) as database:
        rows = Log.latest(database, source.name) or Log.new(database, source.name)
        watcher, memory, wait = Watcher(spotter, rows, announce, is_live=True), Memory(rows), RETRY_SECONDS[0]
        while True:
            errors: list[InputError] = []
            before = rows.row["position"]
            _hear_connection(_until_dropped(source, errors), rows, watcher, memory)
            rows.update(error=str(errors[0]) if errors else None)
            if errors:
                log.warning("%s", errors[0])
            if once or source.kind == "stdin":
                return not errors
            wait = RETRY_SECONDS[0] if rows.row["position"] > before else min(2 * wait, RETRY_SECONDS[1])
            log.info("%s: connecting again in %g s", source.name, wait)
            time.sleep(wait)


def _until_dropped(source: Source, errors: list[InputError]) -> Iterator[np.ndarray]:
    try:
        yield from filter(len, checked_blocks(read_blocks(source), source.name))
    except InputError as error:
        errors.append(error)


def _hear_connection(blocks: Iterator[np.ndarray], rows: Log, watcher: Watcher, memory: Memory) -> None:
    replayed, blocks = find_replay(blocks, rows, memory)
    position, began = rows.row["position"] if replayed is None else replayed, False
    for block in blocks:
        block, position = block[max(0, watcher.position - position) :], position + len(block)
        if len(block) and not began:
            began, first = True, position - len(block)
            if first > watcher.position:  # what came just before is not to be had again
                watcher.start_at(first)
            if replayed is None:
                rows.update(connected=first)
            memory.start_at(first)
        if began:
            memory.add(block)
            watcher.feed(block)
    if began:
        memory.save()
        watcher.finish()
