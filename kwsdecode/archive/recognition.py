"""Which of a monitor's recordings a file holds, after it has grown, moved, or been tagged or copied."""

import re
import sqlite3
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from kwsdecode.archive.database import storable
from kwsdecode.archive.hits import Log
from kwsdecode.archive.signatures import HEADER_BYTES, PROBE_BYTES, Signer, agree, blocks_of, byte_digest, is_there
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError

LATEST_RECORDINGS = 16  # that may still have been growing when they were renamed
TIME_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_.T ]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?(?!\d)"
)


def opening_of(source: Source) -> str | None:
    """The key by which a file's recording is looked up, or None if it has next to no audio yet."""
    signer = Signer()
    try:
        for block in blocks_of(source):
            signer.add(block)
            if signer.knows_opening:
                break
    except InputError:
        if not signer.steps:
            raise
    return signer.opening if signer.steps else None


def recognise(database: sqlite3.Connection, source: Source, opening: str, size: int, modified: int) -> tuple[Log, bool]:
    """The file's recording, which is new if no other has its audio, and whether the file holds the whole of it."""
    file = Path(source.location)
    if same := _with_same_bytes(database, file, opening, size, modified):
        return same, True
    query = "SELECT id, name FROM recordings WHERE opening = ? ORDER BY name = ? DESC, id DESC"
    rows = database.execute(query, (opening, storable(str(file)))).fetchall()
    candidates = [Log(database, row["id"]) for row in rows if not _is_rerun(file, Path(row["name"]))]
    if candidates:
        signature = _signature_of(source)
        matches = [(log, len(known)) for log in candidates if agree(known := log.signature(), signature)]
        if matches:
            log, steps = min(matches, key=lambda match: abs(match[1] - len(signature)))
            return log, len(signature) >= steps
    return Log.new(database, str(file)), True


def _with_same_bytes(database: sqlite3.Connection, file: Path, opening: str, size: int, modified: int) -> Log | None:
    """The recording whose file this is, unchanged or grown. This spares decoding it all each time that it grows."""
    name = storable(str(file))
    query = f"""
        SELECT * FROM recordings WHERE size <= ?3 AND (name = ?1 OR modified = ?2 AND size = ?3
            OR id IN (SELECT id FROM recordings ORDER BY modified DESC LIMIT {LATEST_RECORDINGS}))
        ORDER BY name = ?1 DESC, id DESC"""
    for row in database.execute(query, (name, modified, size)).fetchall():
        if row["name"] != name and is_there(Path(row["name"])) and row["opening"]:
            continue  # a copy, or a file that only looks alike: the audio must decide
        has_probes = row["size"] > HEADER_BYTES + PROBE_BYTES
        if (row["size"], row["modified"]) == (size, modified):
            may_be = row["opening"] in (opening, None) and (has_probes or row["name"] == name)
        else:  # Rewritten at the same size, it may differ between the probes. Version 1 has nothing else to go by.
            may_be = has_probes and (row["size"] < size or not row["opening"])
        if may_be and not _is_rerun(file, Path(row["name"])) and row["digest"] == byte_digest(file, row["size"]):
            return Log(database, row["id"])
    return None


def _signature_of(source: Source) -> np.ndarray:
    signer = Signer()
    with suppress(InputError):  # which is reported when the file is searched
        for block in blocks_of(source):
            signer.add(block)
    return signer.take()


def _is_rerun(file: Path, other: Path) -> bool:
    """Two files that are named after different times are two broadcasts, even of the very same audio."""
    times = {time_in_name(file), time_in_name(other)} - {None}
    return len(times) == 2 and is_there(other)


def time_in_name(file: Path) -> float | None:
    """Loggers name a file after its start, such as radio_2026-03-01_1400.mp3, in local time."""
    with suppress(ValueError):
        if found := TIME_IN_NAME.search(file.stem):
            return datetime(*(int(part or 0) for part in found.groups())).timestamp()  # type: ignore[arg-type]
    return None
