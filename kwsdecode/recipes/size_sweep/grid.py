"""A sweep's YAML file, as the points to train."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kwsdecode.errors import InputError, require
from kwsdecode.settings import from_dict, merge, nested, read_layers
from kwsdecode.train.settings import TrainSettings

MAX_POINTS = 1000
SECTIONS = ("training", "decoding", "grid")


@dataclass(frozen=True)
class Point:
    name: str  # the settings that the grid gave it
    training: TrainSettings
    decoding: dict[str, Any]

    @property
    def folder(self) -> str:
        return self.name.replace(" ", "_")


def read_grid(path: Path, overrides: list[str]) -> list[Point]:
    """Each entry of `grid` changes `training`; where it gives lists, there is a point for every combination."""
    sweep = read_layers([path], overrides)
    for name in sweep.keys() - set(SECTIONS):
        raise InputError(f"{path}: unknown section '{name}'; the sections are {', '.join(SECTIONS)}")
    entries = sweep.get("grid")
    training = sweep.get("training") or {}
    decoding = sweep.get("decoding") or {}
    if not (entries and isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f"{path}: 'grid' must be a list of entries such as '- network.width: [128, 256]'")
    require(isinstance(training, dict) and isinstance(decoding, dict), f"{path}: a section must hold settings")
    grid = [{str(name): v if isinstance(v, list) else [v] for name, v in entry.items()} for entry in entries]
    sizes = [math.prod(map(len, axes.values())) for axes in grid]
    require(min(sizes) > 0 and sum(sizes) <= MAX_POINTS, f"{path}: each entry needs a point, and all at most 1,000")
    points: dict[TrainSettings, Point] = {}
    for axes in grid:
        for values in itertools.product(*axes.values()):
            changed = training
            for name, value in zip(axes, values, strict=True):
                changed = merge(changed, nested(name, value))
            settings = from_dict(TrainSettings, changed)
            label = " ".join(map(_describe, axes, values)) or "base"
            points.setdefault(settings, Point(label, settings, decoding))
    return list(points.values())


def _describe(name: str, value: Any) -> str:
    require(not isinstance(value, dict), f"in the grid, name each setting in full, as in '{name}.width'")
    return f"{name.removeprefix('network.')}={str(value).replace(' ', '')}"
