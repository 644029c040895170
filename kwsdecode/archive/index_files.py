"""Keeping an index in step with its files: which are new, which have moved, and which were deleted."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.archive.database import storable
from kwsdecode.archive.signatures import HEADER_BYTES, PROBE_BYTES, agree, byte_digest, file_state, is_absent, is_there
from kwsdecode.audio.source import Source

BROKEN_STAMP = "[-1]"  # of a file that broke off; it matches no file, so every run tries the file again


def key_of(source: Source) -> str:
    place = str(Path(source.location).resolve()) if source.kind == "file" else source.name
    return json.dumps([place, source.listed_as, source.numbers])


def stamp_of(source: Source) -> str:
    """Changes when the audio may have. It is empty when that cannot be known."""
    if source.kind != "file" or not (path := Path(source.location)).is_file():
        return ""
    state = file_state(path)
    form = [repr(source.raw)] if source.raw else []
    return json.dumps([state.size, state.modified, source.start, source.duration, *form])


class Entry:
    """A row of the index whose recording came from a file. What version 1 did not store is None."""

    def __init__(self, row: sqlite3.Row) -> None:
        place, *part = json.loads(row["key"])
        facts = json.loads(row["file"] or "{}")
        self.id = row["id"]
        self.key = row["key"]
        self.stamp = row["stamp"]
        self.opening = row["opening"]
        self.channel = row["channel"]
        self.listed_file = row["listed_file"]
        self.part = json.dumps(part)  # its id in a list, and its channels
        self.size = json.loads(self.stamp)[0]
        self.place = Path(place)
        self.path = Path(facts.get("path", place))  # through the links by which it was found
        self.state = facts.get("state")
        self.digest = facts.get("digest")
        self.folders = facts.get("folders")


class Catalogue:
    """What an index knows of its files, during one run."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        self._identity = cache(_identity)
        self._unchanged: list[Entry] = []
        self._given: dict[str, Source] = {}  # by key

    def columns(self, source: Source) -> dict[str, Any]:
        """What a recording's row says of where it came from."""
        stamp = stamp_of(source)
        facts = json.dumps(self._facts(_unresolved(Path(source.location)))) if stamp else None
        return {
            "key": key_of(source),
            "name": storable(source.name),
            "is_listed": bool(source.listed_as),
            "listed_file": source.listed_file and storable(source.listed_file),
            "channel": source.numbers[0] if source.numbers else 1,
            "stamp": stamp,
            "file": facts,
        }

    def _facts(self, path: Path) -> dict[str, Any]:
        state = file_state(path)
        disk = self._identity(path.parent)[:1]
        on_same_disk = takewhile(lambda identity: identity[:1] == disk, map(self._identity, path.parents))
        folders = [identity[1:] for identity in on_same_disk]
        return {"path": str(path), "state": state, "digest": byte_digest(path, state.size), "folders": folders}

    def new_among(self, sources: Iterable[Source]) -> list[Source]:
        """The sources that must be indexed. A file that has only been moved takes its old frames along."""
        entries = {entry.key: entry for entry in self._entries()}
        missing = {(e.stamp, e.part, e.digest): e for e in entries.values() if not is_there(e.place)}
        new = []
        updates = []
        self._given = {key_of(source): source for source in sources}
        for key, source in self._given.items():
            path = Path(source.location)
            entry = entries.get(key)
            stamp = stamp_of(source)
            state = file_state(path)
            if entry and (entry.stamp, entry.state, entry.listed_file) == (stamp, list(state), source.listed_file):
                self._unchanged.append(entry)
                continue
            digest = byte_digest(path, state.size) if stamp and (entry or missing) else None
            if entry and entry.stamp == stamp and entry.digest in (digest, None):
                self._unchanged.append(entry)
            elif entry or state.size <= HEADER_BYTES + PROBE_BYTES:
                entry = None
            else:
                entry = missing.pop((stamp, json.dumps(json.loads(key)[1:]), digest), None)
            if entry:
                updates.append(self.columns(source) | {"id": entry.id})
            else:
                new.append(source)
        with self._index:
            query = """
                UPDATE recordings SET key = :key, name = :name, listed_file = :listed_file, stamp = :stamp, file = :file
                WHERE id = :id"""
            self._index.executemany(query, updates)
        return new

    def moved(self) -> set[int]:
        """The recordings whose audio is now in the index under another name, as their file or their id has changed."""
        given_places = {json.loads(key)[0] for key in self._given}
        present = defaultdict(list)
        missing = []
        for entry in self._entries():
            may_have_new_id = entry.key not in self._given and str(entry.place) in given_places
            if may_have_new_id or not is_there(entry.place):
                missing.append(entry)
                continue
            for clue in {entry.opening, entry.stamp, entry.digest} - {None}:
                present[entry.channel, clue].append(entry)
        return {
            old.id
            for old in missing
            for new in present[old.channel, old.opening or old.digest or old.stamp]
            if (new.place == old.place or not is_there(old.place)) and self._holds(new, old)
        }

    def _holds(self, new: Entry, old: Entry) -> bool:
        """Whether `new`, which shares the best clue that `old` has, holds all of its audio."""
        if old.opening:
            query = "SELECT signature FROM signatures WHERE recording = ?"
            before, after = (np.frombuffer(self._index.execute(query, [e.id]).fetchone()[0], "<f4") for e in (old, new))
            return len(after) >= len(before) and agree(before, after)
        return new.size == old.size and (new.place.name == old.place.name or new.place.parent == old.place.parent)

    def missing_from(self, folders: Sequence[Path], moved: set[int]) -> list[Entry]:
        """The recordings from these folders whose files have gone, and have not merely moved."""
        scope = {*map(_unresolved, folders), *map(Path.resolve, folders)}
        accounted_for = moved.union(entry.id for entry in self._unchanged)
        entries = (entry for entry in self._entries() if entry.id not in accounted_for)
        return [entry for entry in entries if not scope.isdisjoint(entry.path.parents) and is_absent(entry.path)]

    def is_deleted(self, entry: Entry) -> bool:
        """Whether a missing file was surely deleted, and is not just on an absent disk.

        The nearest folder that is left must be on the file's own disk. It must not be empty, as a bare mount point is.
        And it must be the very folder that held the file: it still holds another indexed file, or has the same
        identity. The roots of two disks may share one.
        """
        depth, folder = next(pair for pair in enumerate(entry.path.parents) if not is_absent(pair[1]))
        identities = entry.folders or [None]
        if depth >= len(identities) or not any(folder.glob("*")):
            return False
        is_same_folder = self._identity(folder)[1:] == identities[depth] and not os.path.ismount(folder)
        return is_same_folder or folder in self._inhabited

    @cached_property
    def _inhabited(self) -> set[Path]:
        return {folder for entry in self._unchanged for folder in entry.path.parents}

    def _entries(self) -> list[Entry]:
        return list(map(Entry, self._index.execute("SELECT * FROM recordings WHERE stamp != ''")))


def _identity(folder: Path) -> list[int]:
    """A folder's device, which may change with each mount, then its file system's id and its inode."""
    with suppress(OSError):
        status = folder.stat()
        return [status.st_dev, os.statvfs(folder).f_fsid, status.st_ino]
    return []


def _unresolved(path: Path) -> Path:
    """The absolute path, with its links left in place."""
    return Path(os.path.normpath(path.absolute()))
