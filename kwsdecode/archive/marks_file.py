"""The file of marks that the review page exports. docs/formats.md describes it, and web/marks_file.js writes it."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_text

FORMAT_VERSION = 2
KIND = "marks from the review page"


class Mark(NamedTuple):
    """A verdict on one hit. It is known by when it was made, which tells a correction from a disagreement."""

    mark: str | None  # right or wrong, or None if it was cleared
    marked: float = 0  # in Unix seconds; version 1 did not say
    replaces: tuple[float, ...] = ()  # when each earlier mark was made that its maker saw and overruled
    disputed: float | None = None  # when an opposite mark was made that nobody has yet overruled

    @classmethod
    def of(cls, hit: dict[str, Any]) -> "Mark":
        disputed = None if hit.get("disputed") is None else _time(hit["disputed"])
        return cls(hit["mark"], _time(hit.get("marked", 0)), tuple(map(_time, hit.get("replaces", ()))), disputed)


def _time(written: float) -> float:
    if not math.isfinite(written):
        raise ValueError(f"{written} is not a time")
    return float(written)


def read_marks_file(path: Path) -> dict[str, Any]:
    """The file's content, with each mark spelt as the page spells it."""
    text = read_text(path)
    problem = f'{path}: this is not a marks file; give one that "Export marks" saved'
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{problem} (as JSON: {error})") from error
    require(isinstance(content, dict) and isinstance(content.get("format_version"), int), problem)
    require(content["format_version"] <= FORMAT_VERSION, f"{path}: this format needs a newer kwsdecode")
    for hits in (content.get("hits"), content.setdefault("other_marks", [])):
        require(isinstance(hits, list) and all(isinstance(hit, dict) for hit in hits), problem)
        for hit in hits:
            hit["mark"] = _verdict(hit.get("mark"), path)
    return content


def _verdict(written: object, path: Path) -> str | None:
    verdict = "" if written is None else str(written).strip().lower()
    require(verdict in ("right", "wrong", ""), f"{path}: a mark must be right, wrong or null, not {written!r}")
    return verdict or None
