"""Output folders of stages: resumed after a kill, skipped when finished, and never reused when stale.

They follow the rule in outputs.py. The only files ever deleted are those that a stage made and nobody has changed.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

from kwsdecode import outputs
from kwsdecode.errors import InputError, require
from kwsdecode.storage import PARTIAL_PREFIX, files_below, read_record, size_and_time, write_json, write_text

STAMP = "stage.json"  # the settings and inputs
RECEIPT = ".stage-receipt"  # the command, and the size and time of each file that it made
CHECK_ONLY = "KWSDECODE_CHECK_ONLY"  # run.sh sets this for the stages that --stage skips
log = logging.getLogger(__name__)


def run_stage(output: Path, settings: dict[str, Any], inputs: Iterable[Path], build: Callable[[Path], object]) -> None:
    """Have `build` fill `OUTPUT.partial`, and move the result to `output` once it is complete.

    `build` may find its own earlier work there, if that was done with the same settings and inputs.
    Work done with others is set aside as `OUTPUT.stale`, which keeps one generation.
    """
    output = output.resolve()
    require(bool(output.name), f"{output} cannot be an output; name a folder inside it")
    partial = output.with_name(f"{output.name}.partial")
    checking = bool(os.environ.get(CHECK_ONLY))
    inputs = [path.resolve() for path in inputs]
    for path in inputs:
        overlaps = output.is_relative_to(path) or path.is_relative_to(output) or path.is_relative_to(partial)
        require(not overlaps, f"the output {output} overlaps the input {path}; choose another place with -o")
    if checking and not (output.exists() and all(path.exists() for path in inputs)):
        return
    stamp = json.loads(json.dumps({"settings": settings, "inputs": [_fingerprint(p) for p in inputs]}, default=str))
    if _read_stamp(output) == stamp and not _other_maker(output):
        if not checking:
            log.info("%s is up to date", output)
        return
    require(not checking, f"{output} was made with other settings or inputs; start from the stage that makes it")
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first worker looks after the folder
        build(partial)
        return
    inputs += [path.resolve() for path in outputs.current.inputs]
    _require_replaceable(output)
    _require_no_input_among(_entries_made(output), inputs)
    if _read_stamp(partial) != stamp or _other_maker(partial):
        _start_afresh(partial, inputs)
        write_json(partial / STAMP, stamp)
    unaccounted = _unaccounted_files(partial)
    try:
        build(partial)
    finally:
        _write_receipt(partial, unaccounted)
    _move_into_place(partial, output, inputs)


def _require_replaceable(folder: Path) -> None:
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file; give the name of a folder")
    if maker := _other_maker(folder):
        outputs.require_force(folder, f"was made by `{maker}`")
    has_content = any(not entry.name.startswith(PARTIAL_PREFIX) for entry in folder.glob("*"))
    if has_content and not (_read_stamp(folder) or _read_receipt(folder)):
        advice = "choose another place, or add --force to write into it"
        require(outputs.is_forced(), f"{folder} exists and is not the output of a stage; {advice}")


def _require_no_input_among(entries: Iterable[Path], inputs: list[Path]) -> None:
    for entry in entries:
        for path in inputs:
            require(not path.is_relative_to(entry), f"the output would replace the input {path}; choose another place")


def _start_afresh(partial: Path, inputs: list[Path]) -> None:
    _require_replaceable(partial)
    _require_no_input_among([partial], inputs)
    if _files_in(partial).keys() - {STAMP}:
        stale = _free_stale_name(partial, inputs)
        log.info("%s was begun with other settings or inputs; moving it to %s", partial, stale.name)
        partial.rename(stale)


def _move_into_place(partial: Path, output: Path, inputs: list[Path]) -> None:
    """An existing folder stays where it is, with whatever the user added, as it may be someone's working directory."""
    if not output.exists():
        partial.rename(output)
        return
    arriving = [output / entry.name for entry in partial.iterdir()]
    leaving = [entry for entry in {*arriving, *_entries_made(output)} if os.path.lexists(entry)]
    _require_no_input_among(leaving, inputs)
    # The stamp leaves first and arrives last, so the folder never passes for finished in between.
    if leaving:
        stale = _free_stale_name(output, inputs)
        log.info("moving what is replaced in %s to %s", output, stale.name)
        stale.mkdir()
        for entry in sorted(leaving, key=lambda entry: (entry.name != STAMP, entry.name == RECEIPT)):
            shutil.move(entry, stale)
    for entry in sorted(arriving, key=lambda entry: (entry.name == STAMP, entry.name != RECEIPT)):
        shutil.move(partial / entry.name, entry)  # which copies, if the output is a mount point
    partial.rmdir()


def _free_stale_name(folder: Path, inputs: list[Path]) -> Path:
    """`FOLDER.stale`, cleared of the generation before. If that holds anything of the user's, `.stale2` and so on."""
    for number in count(1):
        stale = folder.with_name(f"{folder.name}.stale{number if number > 1 else ''}")
        if _is_as_made(stale) and not any(path.is_relative_to(stale) for path in inputs):
            shutil.rmtree(stale)
        if not os.path.lexists(stale):
            break
    return stale


def _entries_made(folder: Path) -> list[Path]:
    """The files and subfolders, directly inside `folder`, that its stage made."""
    if receipt := _read_receipt(folder):
        names = {Path(name).parts[0] for name in receipt["files"]}
        return [entry for entry in folder.iterdir() if entry.name in names]
    return list(folder.iterdir()) if _read_stamp(folder) else []  # without a receipt, any of them may be stale


def _is_as_made(folder: Path) -> bool:
    return bool(_read_receipt(folder)) and not folder.is_symlink() and not _unaccounted_files(folder)


def _unaccounted_files(folder: Path) -> set[str]:
    """The files that the user may have added or edited, as the receipt does not list them as they now are."""
    made = _read_receipt(folder).get("files", {})
    return {name for name, status in _files_in(folder).items() if name != STAMP and made.get(name) != status}


def _other_maker(folder: Path) -> str | None:
    """The command that made `folder`, if that is known not to be the one now running."""
    maker = _read_receipt(folder).get("command")
    return maker if outputs.current.name not in (None, maker) else None


def _files_in(folder: Path) -> dict[str, list[int]]:
    """The size and time of change of each file and link, by its path from `folder`."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)): list(size_and_time(path)) for path in paths if path.name != RECEIPT}


def _write_receipt(folder: Path, unaccounted: set[str]) -> None:
    """An unaccounted file is either a killed run's or the user's, so it will be set aside but never deleted."""
    files = {name: None if name in unaccounted else status for name, status in _files_in(folder).items()}
    receipt = {"format_version": 1, "command": outputs.current.name, "files": files}
    write_text(folder / RECEIPT, json.dumps(receipt) + "\n")


def _read_receipt(folder: Path) -> dict[str, Any]:
    return read_record(folder / RECEIPT, {"command", "files"})


def _read_stamp(folder: Path) -> dict[str, Any]:
    return read_record(folder / STAMP, {"settings", "inputs"})


def _fingerprint(path: Path) -> str:
    """Small files count by their content, and large ones or large corpora by size and time of change."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = files_below(path, lambda file: file.is_file() and file.name != RECEIPT) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in filter(Path.is_file, files):  # whatever reads the folder reports what cannot be listed
        status = file.stat()
        small = len(files) < 100 and status.st_size < 1 << 23
        digest.update(os.fsencode(file.relative_to(path)))
        digest.update(file.read_bytes() if small else f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]
