"""The one rule for what a command may replace.

It never replaces an input. It replaces what the same command made for the same purpose, unless that has been changed
since. Anything else needs --force. This module applies the rule to files, and stage.py applies it to folders.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kwsdecode.errors import require
from kwsdecode.storage import read_record, write_text

FORCE = "KWSDECODE_FORCE"  # in the environment, so that it reaches a recipe's commands and their worker processes
SQLITE_MAGIC = b"SQLite format 3\0"

Purpose = Sequence[Path | str | None]


@dataclass
class Command:
    name: str | None = None  # unknown in a worker process, and when kwsdecode is used as a library
    inputs: Sequence[Path] = ()  # every file and folder that its arguments name, but for its outputs


current = Command()


@contextmanager
def running(name: str, inputs: Sequence[Path], force: bool) -> Iterator[None]:
    """Tell the rule which command writes the outputs that are made inside this block."""
    sets_force = force and not is_forced()
    if sets_force:
        os.environ[FORCE] = "1"
    current.name = name
    current.inputs = inputs
    try:
        yield
    finally:
        current.name = None
        current.inputs = ()
        if sets_force:
            del os.environ[FORCE]


def is_forced() -> bool:
    return os.environ.get(FORCE) == "1"


def require_force(path: Path, reason: str) -> None:
    require(is_forced(), f"{path} {reason}; choose another name, or add --force to replace it")


@contextmanager
def output_file(path: Path, purpose: Purpose, inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Check that the block may write `path`, and then leave a hidden receipt beside it for the next run to check.

    `purpose` is what the file is about, such as the recording that it was made from.
    `inputs` are the files read besides those that the arguments name, such as the clips in a folder.
    """
    check_output_file(path, purpose, inputs)
    yield
    write_text(_receipt_path(path), json.dumps(_receipt(path, purpose)) + "\n")


def check_output_file(path: Path, purpose: Purpose, inputs: Iterable[Path] = ()) -> None:
    if not _is_occupied(path, inputs):
        return
    kept = read_record(_receipt_path(path), {"command"})
    if kept.get("command") != current.name:
        require_force(path, f"exists, and `{current.name}` has no record of making it")
        return
    expected = _receipt(path, purpose)
    if kept.get("sha256") != expected["sha256"]:
        require_force(path, f"has changed since `{current.name}` made it")
    elif kept.get("purpose") != expected["purpose"]:
        require_force(path, f"was made by `{current.name}` for something else")


def claim_database(path: Path, application_id: int, kind: str, inputs: Iterable[Path] = ()) -> None:
    """Make sure that `path` is free, or is an SQLite file of this kind, which the command will add to."""
    if _is_occupied(path, inputs) and _is_foreign(path, application_id):
        require_force(path, f"exists and is not {kind}")
        is_watched = any(path.resolve().is_relative_to(folder.resolve()) for folder in current.inputs)
        require(not is_watched, f"{path} is an input, as it lies in an input folder; choose another name")
        path.unlink()


def _is_occupied(path: Path, inputs: Iterable[Path]) -> bool:
    """Whether writing `path` would replace any data. Refuses what not even --force may replace."""
    require(not path.is_dir() and path.name != "..", f"{path} is a folder; give the name of a file")
    if not path.exists():
        return False
    require(path.is_file(), f"{path} is a device or a pipe; give the name of a file")
    status = path.stat()
    sources: list[Path | int] = [*current.inputs, *inputs, 0]  # descriptor 0, standard input, may be this very file
    for source in sources:
        try:
            is_input = os.path.samestat(status, os.stat(source))  # noqa: PTH116
        except OSError:
            continue
        require(not is_input, f"{path} is an input, so it cannot also be the output; choose another name")
    return status.st_size > 0


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _is_foreign(path: Path, application_id: int) -> bool:
    import sqlite3

    if not is_database(path):
        return True
    # A locked or damaged database may well be ours, so it is left for the command to report.
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
        has_tables = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] > 0
        return has_tables and database.execute("PRAGMA application_id").fetchone()[0] != application_id
    return False


def _receipt_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.receipt")


def _receipt(path: Path, purpose: Purpose) -> dict[str, str | int | None]:
    """Paths count from the output's folder, so that the two can move together. Hashing keeps their names private."""
    folder = path.parent.resolve()
    parts = [os.path.relpath(part.resolve(), folder) if isinstance(part, Path) else part for part in purpose]
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256")
    return {
        "format_version": 1,
        "command": current.name,
        "purpose": hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16],
        "sha256": content.hexdigest(),
    }
