"""Follow files that appear, grow, are replaced or are renamed."""

import hashlib
import json
import logging
import os
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from kwsdecode.archive.database import opened, storable
from kwsdecode.archive.hits import SCHEMA, Log
from kwsdecode.archive.watcher import Watcher
from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import audio_files_in, read_blocks
from kwsdecode.audio.samples import checked_blocks
from kwsdecode.audio.source import Source
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError
from kwsdecode.parallel import map_on_threads
from kwsdecode.storage import size_and_time

POLL_SECONDS = 1.0
SETTLE_SECONDS = 3.0  # without a change, after which a file's end is taken to be its last
RESTING_SHARE = 0.95  # of the time, however long a large folder takes to list or a growing file to open
HEADER_BYTES, PROBES, PROBE_BYTES = 4096, 32, 1024
TIME_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_.T ]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?(?!\d)"
)
log = logging.getLogger(__name__)

Announce = Callable[[Source, Detection], None]


def follow_folder(place: Path, spotter: Spotter, path: Path, announce: Announce, once: bool, jobs: int) -> bool:
    """`place` is a folder or one file. Returns, with whether every file could be read, only if `once`."""
    detector, older_name = (_describe(spotter, fingerprint) for fingerprint in spotter.model.fingerprints)
    place = place.resolve()
    with opened(path, SCHEMA) as database:
        with database:
            database.execute("UPDATE recordings SET detector = ? WHERE detector = ?", (detector, older_name))
        while True:
            began = time.monotonic()
            query = "SELECT name, size, modified, finished AND detector = ?, error FROM recordings ORDER BY id"
            known = {name: rest for name, *rest in database.execute(query, (detector,))}
            files = [place] if place.is_file() else audio_files_in(place)
            due = [file for file in files if known.get(storable(str(file)), [])[:3] != [*size_and_time(file), True]]
            listing_seconds = time.monotonic() - began
            read = list(map_on_threads(partial(_hear_file, spotter, detector, path, announce, once), due, jobs))
            if once:
                earlier = [known[storable(str(file))][3] for file in set(files) - set(due)]
                for error in filter(None, earlier):
                    log.warning("%s", error)
                return all(read) and not any(earlier)
            time.sleep(max(POLL_SECONDS, listing_seconds * RESTING_SHARE / (1 - RESTING_SHARE)))


def _describe(spotter: Spotter, fingerprint: str) -> str:
    """When this changes, the files are searched again."""
    return hashlib.sha256(json.dumps([fingerprint, spotter.describe()]).encode()).hexdigest()[:16]


def _hear_file(spotter: Spotter, detector: str, path: Path, announce: Announce, once: bool, file: Path) -> bool:
    size, modified = size_and_time(file)
    settled, source, error = once or abs(time.time() - modified / 1e9) > SETTLE_SECONDS, Source.of(file), None
    with opened(path, SCHEMA) as database:
        rows = _log_of(database, file, size, modified)
        position = rows.row["position"] if rows.row["detector"] == detector else 0
        digest = _digest(file, size)
        rows.update(detector=detector, position=position, size=size, modified=modified, digest=digest, finished=False)
        watcher = Watcher(spotter, rows, partial(announce, source), is_live=False)
        origin = rows.row["origin"] or _time_in_name(file)
        watcher.origin = origin or modified / 1e9
        try:
            for block in checked_blocks(
                read_blocks(Source(str(file), start=watcher.position / SAMPLE_RATE)), source.name
            ):
                watcher.feed(block)
        except InputError as failure:
            error = storable(str(failure))
        if not settled:  # so a keyword or a frame may be cut short
            watcher.save()
            return True
        watcher.finish()
        if watcher.position:
            rows.set_origin(origin or modified / 1e9 - watcher.position / SAMPLE_RATE)
        rows.update(finished=True, error=error)
    if error:
        log.warning("%s", error)
    return not error


def _log_of(database: sqlite3.Connection, file: Path, size: int, modified: int) -> Log:
    """A file that has grown or moved carries on its log. Other audio under an old name starts a new one."""
    rows = Log.latest(database, str(file))
    if rows and (not rows.row["counted"] or rows.row["digest"] == _digest(file, rows.row["size"])):
        return rows
    twins = "SELECT id, name FROM recordings WHERE size = ? AND modified = ? AND digest = ?"
    for number, name in database.execute(twins, (size, modified, _digest(file, size))).fetchall():
        if size_and_time(Path(name)) != (size, modified):
            (rows := Log(database, number)).update(name=storable(str(file)))
            return rows
    return Log.new(database, str(file))


def _digest(file: Path, size: int) -> str:
    """Of samples from the first `size` bytes, but not of the header, which a recorder rewrites."""
    digest = hashlib.sha256()
    with suppress(OSError), file.open("rb") as stream:
        for probe in range(PROBES + 1 if size > HEADER_BYTES + PROBE_BYTES else 0):
            at = HEADER_BYTES + (size - HEADER_BYTES - PROBE_BYTES) * probe // PROBES
            digest.update(os.pread(stream.fileno(), PROBE_BYTES, at))
    return digest.hexdigest()[:16]


def _time_in_name(file: Path) -> float | None:
    """Loggers name a file after its start, such as radio_2026-03-01_1400.mp3, in local time."""
    with suppress(ValueError):
        if found := TIME_IN_NAME.search(file.stem):
            return datetime(*(int(part or 0) for part in found.groups())).timestamp()  # type: ignore[arg-type]
    return None
