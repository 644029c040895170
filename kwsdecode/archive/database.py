"""SQLite files that know their kind and their format version."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kwsdecode.errors import InputError, require

BUSY_SECONDS = 60


@dataclass(frozen=True)
class Schema:
    name: str
    application_id: int
    version: int
    tables: str


@contextmanager
def opened(path: Path, schema: Schema, create: bool = False) -> Iterator[sqlite3.Connection]:
    """For one thread. `with connection:` is a transaction, which a killed process leaves whole or undone."""
    require(create or path.is_file(), f"{path}: no such file")
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, BUSY_SECONDS)) as connection:
            connection.row_factory = sqlite3.Row
            if create and not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                marks = f"PRAGMA application_id = {schema.application_id}; PRAGMA user_version = {schema.version};"
                connection.executescript(f"BEGIN; {marks} {schema.tables} COMMIT;")
            kind, version = (
                connection.execute(f"PRAGMA {n}").fetchone()[0] for n in ("application_id", "user_version")
            )
            require(kind == schema.application_id, f"{path}: not {schema.name}")
            require(version <= schema.version, f"{path}: format {version} needs a newer kwsdecode")
            yield connection
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: cannot be used as {schema.name} ({error})") from error


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    import fcntl

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{path}: another kwsdecode is writing to it") from error
        yield


def storable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
