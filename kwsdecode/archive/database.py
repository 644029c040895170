"""SQLite files that know their kind and their format version."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require

BUSY_SECONDS = 60


@dataclass(frozen=True)
class Schema:
    """A new file is made as version 1 and then migrated, so that it cannot differ from an old one."""

    name: str
    application_id: int
    first_tables: str
    migrations: tuple[str, ...]  # SQL, to version 2 and to each later one

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)


@contextmanager
def opened(path: Path, schema: Schema, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection for one thread. `with connection:` is a transaction, which a killed process leaves whole or undone.

    `create` is for the one writer: it makes a missing file and migrates an old one. Readers take a file as it is.
    """
    require(create or path.is_file(), f"{path}: no such file")
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, BUSY_SECONDS)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA secure_delete = ON")  # or what is deleted could still be read from the file
            if create and not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                _advance(connection, 1, f"PRAGMA application_id = {schema.application_id}; {schema.first_tables}")
            kind = connection.execute("PRAGMA application_id").fetchone()[0]
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            require(kind == schema.application_id, f"{path}: not {schema.name}")
            require(version <= schema.version, f"{path}: format {version} needs a newer kwsdecode")
            if create:
                _migrate(connection, schema, version)
            yield connection
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: cannot be used as {schema.name} ({error})") from error


def _migrate(connection: sqlite3.Connection, schema: Schema, version: int) -> None:
    connection.create_function("public_name", 1, public_name)
    for reached, script in enumerate(schema.migrations[version - 1 :], version + 1):
        _advance(connection, reached, script)


def _advance(connection: sqlite3.Connection, version: int, script: str) -> None:
    connection.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")


def public_name(name: str) -> str:
    """A stored name without secrets. Version 1 kept the passwords and tokens in a URL's query."""
    return Source(name).name


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep other writers out, by whichever link they reach the file. The lock ends with its process."""
    import fcntl

    target = Path(os.path.realpath(path))
    require(not target.is_dir(), f"{path} is a folder; give a file's name")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f".{target.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{path}: another kwsdecode is writing to it") from error
        yield


def storable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
