"""Output folders of recipe stages: resumed after a kill, skipped when finished, and never reused when stale."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from kwsdecode.errors import InputError
from kwsdecode.storage import PARTIAL_PREFIX, write_json

STAMP = "stage.json"
CHECK_ONLY = "KWSDECODE_CHECK_ONLY"  # run.sh sets this for the stages that --stage skips
log = logging.getLogger(__name__)


def run_stage(output: Path, settings: dict[str, Any], inputs: Iterable[Path], build: Callable[[Path], object]) -> None:
    """Have `build` fill `OUTPUT.partial`, then rename that, so a folder called `output` is always complete.

    `build` may find its own earlier work there, if that was done with the same settings and inputs.
    Work done with others is set aside as `OUTPUT.stale`, which keeps one generation.
    """
    output = output.resolve()
    checking = bool(os.environ.get(CHECK_ONLY))
    inputs = list(inputs)
    for path in inputs:
        if output.is_relative_to(path.resolve()) or path.resolve().is_relative_to(output):
            raise InputError(f"the output {output} overlaps the input {path}; choose another place with -o")
    if checking and not (output.exists() and all(path.exists() for path in inputs)):
        return
    stamp = json.loads(json.dumps({"settings": settings, "inputs": [_fingerprint(p) for p in inputs]}, default=str))
    if _read_stamp(output) == stamp:
        if not checking:
            log.info("%s is up to date", output)
        return
    if checking:
        raise InputError(f"{output} was made with other settings or inputs; start from the stage that makes it")
    partial = output.with_name(f"{output.name}.partial")
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first worker looks after the folder
        build(partial)
        return
    _set_aside(output)
    if _read_stamp(partial) != stamp:
        _set_aside(partial)
        write_json(partial / STAMP, stamp)
    build(partial)
    partial.rename(output)


def _read_stamp(folder: Path) -> Any:
    return json.loads((folder / STAMP).read_text(encoding="utf-8")) if (folder / STAMP).is_file() else None


def _set_aside(folder: Path) -> None:
    stale = folder.with_name(f"{folder.name}.stale")
    for path in (folder, stale):
        has_content = path.is_file() or any(not inside.name.startswith(PARTIAL_PREFIX) for inside in path.glob("*"))
        if has_content and _read_stamp(path) is None:
            raise InputError(f"{path} exists and is not the output of a stage; choose another place or remove it")
    if _read_stamp(folder) is not None:
        log.info("%s was made with other settings or inputs; moving it to %s", folder, stale.name)
        shutil.rmtree(stale, ignore_errors=True)
        folder.rename(stale)


def _fingerprint(path: Path) -> str:
    """Small files count by their content, and large ones or large corpora by size and time of change."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        small = len(files) < 100 and status.st_size < 1 << 23
        digest.update(os.fsencode(file.relative_to(path)))
        digest.update(file.read_bytes() if small else f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]
