"""Follow a stream, and connect again whenever it drops."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kwsdecode.archive.database import opened
from kwsdecode.archive.hits import SCHEMA, Log
from kwsdecode.archive.replays import Memory, find_replay
from kwsdecode.archive.signatures import blocks_until_error
from kwsdecode.archive.watcher import Announce, Watcher
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError
from kwsdecode.live.keywords import Keywords

RETRY_SECONDS = (0.25, 30.0)  # the wait doubles for as long as nothing new is heard
log = logging.getLogger(__name__)


def follow_stream(source: Source, keywords: Keywords, path: Path, announce: Announce, once: bool) -> bool:
    """Returns, with whether all went well, only if `once` or if the source is standard input."""
    with opened(path, SCHEMA) as database:
        rows = Log.latest(database, source.name) or Log.new(database, source.name)
        watcher = Watcher(keywords.spotter, rows, announce, is_live=True)
        memory = Memory(rows)
        wait = RETRY_SECONDS[0]
        while True:
            errors: list[InputError] = []
            before = rows.row["position"]
            _hear_connection(blocks_until_error(source, errors), keywords, rows, watcher, memory)
            rows.update(error=str(errors[0]) if errors else None)
            if errors:
                log.warning("%s", errors[0])
            if once or source.kind == "stdin":
                return not errors
            wait = RETRY_SECONDS[0] if rows.row["position"] > before else min(2 * wait, RETRY_SECONDS[1])
            log.info("%s: connecting again in %g s", source.name, wait)
            time.sleep(wait)


def _hear_connection(
    blocks: Iterator[np.ndarray], keywords: Keywords, rows: Log, watcher: Watcher, memory: Memory
) -> None:
    replayed, blocks = find_replay(blocks, rows, memory)
    position = rows.row["position"] if replayed is None else replayed
    began = False
    for block in blocks:
        unheard = block[max(0, watcher.position - position) :]
        position += len(block)
        if len(unheard) and not began:
            began = True
            first = position - len(unheard)
            if first > watcher.position:  # what came just before is not to be had again
                watcher.start_at(first)
            if replayed is None:
                rows.update(connected=first)
            memory.start_at(first)
        if began:
            if watcher.spotter is not keywords.spotter:
                watcher.switch_to(keywords.spotter)
            memory.add(unheard)
            watcher.feed(unheard)
    if began:
        memory.save()
        watcher.finish()
