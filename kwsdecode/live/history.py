"""The keywords that a server has had, kept on disk so that a deleted one stays deleted after a restart."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from kwsdecode.storage import read_record, write_json

VERSION = 1
log = logging.getLogger(__name__)


def remember(keyword_file: Path, names: Iterable[str]) -> set[str]:
    """Add to the names that have been served with a keyword file, and return them all."""
    record = record_of(keyword_file)
    earlier = set(read_record(record, {"version", "keywords"}).get("keywords", ()))
    served = earlier.union(names)
    if served != earlier:
        try:
            write_json(record, {"version": VERSION, "keywords": sorted(served)})
        except OSError as error:
            advice = "to remember deleted keywords after a restart, set XDG_STATE_HOME to a writable folder"
            log.warning("cannot write %s (%s); %s", record, error.strerror, advice)
    return served


def record_of(keyword_file: Path) -> Path:
    """Links are not resolved, as a deployment may edit a file by pointing its link at another."""
    home = os.path.expanduser("~")  # noqa: PTH111 (Path's method fails for a user who has no home)
    state = Path(os.environ.get("XDG_STATE_HOME") or Path(home, ".local/state"))
    digest = hashlib.sha256(os.fsencode(os.path.normpath(keyword_file.absolute()))).hexdigest()[:16]
    return state / "kwsdecode" / f"served-{digest}.json"
