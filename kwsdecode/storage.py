"""Finding and reading users' files, and writing files so that a killed process never leaves half of one."""

import json
import os
import stat
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kwsdecode.errors import InputError

PARTIAL_PREFIX = ".partial-"
SYSTEM_FOLDERS = {"lost+found", "System Volume Information", ".Trashes", ".Spotlight-V100", ".fseventsd"}  # on disks


def files_below(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files below a folder, in order. Links to folders are followed, and each folder is searched once.

    A subfolder that cannot be listed, or a link that leads nowhere, is listed in its files' place. Whatever tries to
    read it then reports it like any other unreadable file.
    """
    found = []
    searched = {_identity(parent) for parent in folder.resolve().parents}  # a link upwards would take in everything
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        try:
            if (identity := _identity(current)) in searched:
                continue
            searched.add(identity)
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError:
            if current.name not in SYSTEM_FOLDERS and (current != folder or folder.is_dir()):
                found.append(current)
            continue
        for entry in entries:
            path = current / entry.name
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and _may_lead_to_folder(path):
                waiting.append(path)  # last, so that a folder which is also reached directly keeps its own name
            elif is_wanted(path):
                found.append(path)
    return sorted(found)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _may_lead_to_folder(link: Path) -> bool:
    """A broken link with no suffix probably leads to a disk that is not mounted."""
    try:
        return stat.S_ISDIR(link.stat().st_mode)
    except OSError:
        return not link.suffix and not link.name.startswith(".")


@contextmanager
def damage_reported(path: Path, kind: str) -> Iterator[None]:
    """Turn the many ways in which reading a cut-short or foreign file can fail into one clear error."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not {kind}, or damaged ({error})") from error
    except (MemoryError, OverflowError) as error:  # NumPy allocates whatever size an array's header claims
        raise InputError(f"{path}: damaged, or too large for the memory that is free ({error})") from error


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from error
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8")
    return text


def read_table(path: Path) -> dict[str, str]:
    """A Kaldi table: a key, white space, and the rest of the line."""
    table: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.strip().split(maxsplit=1):
            value = "".join(fields[1:])
            if table.setdefault(fields[0], value) != value:
                raise InputError(f"{path}, line {number}: '{fields[0]}' is listed twice, with different values")
    return table


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    try:
        return [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not JSON Lines ({error.msg})") from error


def read_record(path: Path, keys: set[str]) -> dict[str, Any]:
    """A JSON object with these keys. It is empty if the file is missing, damaged, or someone else's."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and keys <= record.keys() else {}


def first_bytes(path: Path, count: int) -> bytes:
    """Empty unless it is a file that can be read. Opening a named pipe would wait for its writer."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def size_and_time(path: Path) -> tuple[int, int]:
    """A file's size in bytes and its time of change in nanoseconds, or (-1, -1) if it is missing."""
    try:
        status = path.stat()
    except OSError:  # it has gone, or an editor is replacing it
        return -1, -1
    return status.st_size, status.st_mtime_ns
