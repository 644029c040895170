"""Follow the files of a folder as they appear, grow, move and go."""

import hashlib
import json
import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kwsdecode.archive.database import opened, storable
from kwsdecode.archive.hits import SCHEMA, Log
from kwsdecode.archive.recognition import opening_of, recognise, time_in_name
from kwsdecode.archive.signatures import FileState, blocks_of, byte_digest, file_state, is_absent
from kwsdecode.archive.watcher import Watcher
from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.lists import LIST_NAME, audio_and_lists_in, count_sound_tracks, listed_elsewhere
from kwsdecode.audio.pcm import RAW_SUFFIXES, Pcm
from kwsdecode.audio.source import Source
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError
from kwsdecode.live.keywords import Keywords
from kwsdecode.parallel import map_on_threads

POLL_SECONDS = 1.0
SETTLE_SECONDS = 3.0  # without a change, after which a file's end is taken to be its last
RETRY_SECONDS = 60.0  # after which an unreadable file is tried again, even if it has not changed
RESTING_SHARE = 0.95  # of the time, however long a large folder takes to list
# Files that open alike take turns, or two threads would make two recordings of the same audio.
OPENING_LOCKS = [threading.Lock() for _ in range(1024)]
# An unreadable file has a row among the recordings that holds only its error.
FORGET_ERROR = "DELETE FROM recordings WHERE name = ? AND opening IS NULL AND position = 0 AND counted = 0"
log = logging.getLogger(__name__)

Announce = Callable[[Source, Detection], None]


@dataclass
class Folder:
    place: Path  # a folder, or one file
    raw: Pcm | None  # the form of its files that have no header
    keywords: Keywords
    database: Path
    announce: Announce
    once: bool
    jobs: int
    _errors: dict[str, str] = field(default_factory=dict)  # by file, as last reported

    def follow(self) -> bool:
        """Runs for ever or, if `once`, returns whether every file could be read."""
        retried = -math.inf
        while True:
            began = time.monotonic()
            spotter = self.keywords.spotter
            detector = _describe(spotter, self.raw)
            files = {storable(str(file)): file for file in self._files()}
            with opened(self.database, SCHEMA) as database:
                known = {row["name"]: row for row in database.execute("SELECT * FROM files")}
            is_retry = began >= retried + RETRY_SECONDS
            retried = began if is_retry else retried
            due = [
                file
                for name, file in files.items()
                if not _is_done(known.get(name), file, detector) or (is_retry and known[name]["failed"])
            ]
            gone = [name for name in known.keys() - files.keys() if Path(name).is_relative_to(self.place)]
            listing_seconds = time.monotonic() - began
            read = list(map_on_threads(partial(self._hear, spotter, detector, files.values()), due, self.jobs))
            if due or gone:
                with opened(self.database, SCHEMA) as database:
                    _forget(database, gone)
            if self.once:
                return all(read)
            time.sleep(max(POLL_SECONDS, listing_seconds * RESTING_SHARE / (1 - RESTING_SHARE)))

    def _files(self) -> list[Path]:
        return [self.place] if self.place.is_file() else audio_and_lists_in(self.place)

    def _hear(self, spotter: Spotter, detector: str, files: Collection[Path], file: Path) -> bool:
        """Search what is new in one of the files, and return whether it could be read."""
        state = file_state(file)
        is_settled = self.once or abs(time.time() - state.modified / 1e9) > SETTLE_SECONDS
        source = Source(str(file), raw=self.raw if file.suffix.lower() in RAW_SUFFIXES else None)
        name = storable(source.name)
        with opened(self.database, SCHEMA) as database:
            rows = error = None
            try:
                if LIST_NAME.fullmatch(file.name):
                    _require_all_followed(file, files)
                elif opening := opening_of(source):
                    with OPENING_LOCKS[int(opening, 16) % len(OPENING_LOCKS)]:
                        rows = _claim(database, source, state, opening, detector)
                        error = self._search(spotter, source, state, rows, is_settled)
            except InputError as failure:
                error = storable(str(failure))
            except _Replaced:
                return True
            if not is_settled or is_absent(file):  # it may end in half a frame for now, or have just been renamed
                error = None
            with database:
                database.execute(FORGET_ERROR, (name,))
                if error and not rows:
                    database.execute("INSERT INTO recordings (name, error) VALUES (?, ?)", (name, error))
                row = name, rows and rows.recording, json.dumps(state), detector if is_settled else None, bool(error)
                database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)
        if error and error != self._errors.get(name):
            self._errors[name] = error
            log.warning("%s", error)
        return not error

    def _search(self, spotter: Spotter, source: Source, state: FileState, rows: Log, is_settled: bool) -> str | None:
        """Carry the recording on from where it was left. Returns the error at which the file broke off, if any."""
        watcher = Watcher(spotter, rows, partial(self.announce, source), is_live=False)
        origin = rows.row["origin"] or time_in_name(Path(rows.row["name"]))
        watcher.origin = origin or state.modified / 1e9
        error = None
        try:
            for count, block in enumerate(blocks_of(replace(source, start=watcher.position / SAMPLE_RATE))):
                if not count:
                    _require_same_file(source, state)
                watcher.feed(block)
        except InputError as failure:
            error = storable(str(failure))
        if is_settled:
            watcher.finish()
            error = error or _unheard_tracks(Path(source.location))
            rows.set_origin(origin or state.modified / 1e9 - watcher.position / SAMPLE_RATE)
            rows.update(finished=True, error=error)
        else:  # a keyword may be cut short, so the end is not searched yet
            watcher.save()
        return error


class _Replaced(Exception):
    """A file's name passed to another file while it was being recognised. The next look at the folder finds both."""


def _require_all_followed(list_file: Path, files: Collection[Path]) -> None:
    if elsewhere := listed_elsewhere(list_file, files):
        cause = f"monitor does not follow lists, and '{elsewhere[0].name}' is not among the folder's audio files"
        raise InputError(f"{list_file}: {cause}; give this list to spot or index")


def _unheard_tracks(file: Path) -> str | None:
    """The error for a video with several sound tracks. The database has one recording for each file."""
    if (count := count_sound_tracks(file)) < 2:
        return None
    return storable(f"{file}: only the first of its {count} sound tracks was searched; spot and index search them all")


def _require_same_file(source: Source, state: FileState) -> None:
    now = file_state(Path(source.location))
    if now.inode != state.inode or now.size < state.size:
        raise _Replaced


def _describe(spotter: Spotter, raw: Pcm | None) -> str:
    """A hash of all that decides the hits. When it changes, the files are searched again."""
    facts = [spotter.model.fingerprint, spotter.describe(), repr(raw)]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _is_done(row: sqlite3.Row | None, file: Path, detector: str) -> bool:
    return row is not None and row["detector"] == detector and row["state"] == json.dumps(file_state(file))


def _claim(database: sqlite3.Connection, source: Source, state: FileState, opening: str, detector: str) -> Log:
    """The file's recording, made ready to be carried on from this file."""
    file = Path(source.location)
    rows, is_whole = recognise(database, source, opening, state.size, state.modified)
    digest = byte_digest(file, state.size)
    _require_same_file(source, state)
    row = rows.row
    if row["opening"] != opening:  # it is new, or from version 1, or a rewritten header has shifted its audio
        database.execute("DELETE FROM signatures WHERE recording = ?", (rows.recording,))
    if (row["opening"], row["detector"]) != (opening, detector):
        rows.update(opening=opening, detector=detector, position=0, finished=False)
    if is_whole:
        named = database.execute("SELECT * FROM files WHERE name = ?", (row["name"],)).fetchone()
        is_in_place = named and named["state"] == json.dumps(file_state(Path(row["name"])))
        is_copy = is_in_place and named["recording"] == rows.recording and state.size <= row["size"]
        rows.update(size=state.size, modified=state.modified, digest=digest, finished=False)
        if not is_copy:
            _rename(rows, storable(str(file)))
    with database:
        values = storable(str(file)), rows.recording, json.dumps(state)
        database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, NULL, 0)", values)
    return rows


def _rename(rows: Log, name: str) -> None:
    if name != rows.row["name"]:
        if origin := time_in_name(Path(name)):
            rows.set_origin(origin)
        rows.update(name=name)


def _forget(database: sqlite3.Connection, gone: list[str]) -> None:
    """Forget files that have gone. Their recordings keep their hits, under the name of a copy if there is one."""
    with database:
        names = [(name,) for name in gone]
        database.executemany("DELETE FROM files WHERE name = ?", names)
        database.executemany(FORGET_ERROR, names)
    heirs = """
        SELECT recording, min(files.name) FROM files JOIN recordings ON recording = id
        GROUP BY recording HAVING NOT max(files.name = recordings.name)"""
    for recording, name in database.execute(heirs).fetchall():
        _rename(Log(database, recording), name)
