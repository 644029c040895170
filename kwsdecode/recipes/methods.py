"""What the recipes that compare methods share. A method is a YAML file, laid over the common settings beside it."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kwsdecode.errors import require
from kwsdecode.parallel import Pool
from kwsdecode.settings import from_dict, read_layers
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text, write_json

COMMON_FILE, METRICS_FILE = "common.yaml", "metrics.json"
log = logging.getLogger(__name__)

Settings = TypeVar("Settings")


def read_methods(kind: type[Settings], paths: Sequence[Path], overrides: Sequence[str]) -> dict[str, Settings]:
    """By the file's stem, from files or folders of them."""
    files = [file for path in paths for file in (sorted(path.glob("*.yaml")) if path.is_dir() else [path])]
    methods: dict[str, Settings] = {}
    for file in (file for file in files if file.name != COMMON_FILE):
        require(file.stem not in methods, f"two methods are called {file.stem}")
        layers = [common for common in [file.with_name(COMMON_FILE)] if common.exists()] + [file]
        methods[file.stem] = from_dict(kind, {"name": file.stem} | read_layers(layers, overrides))
    require(bool(methods), "found no method: give YAML files, or a folder of them")
    return methods


def run_methods(
    build: Callable[[Any, Any, Path], object],
    data: Any,
    methods: dict[str, Any],
    inputs: Sequence[Path],
    stage: Path,
    pool: Pool,
) -> None:
    """build(data, settings, directory) for each method, in parallel, each as a stage of its own in `stage`/NAME."""
    work = [(stage.absolute() / name, settings) for name, settings in methods.items()]
    for done, name in enumerate(pool.map(partial(_run_method, build, list(inputs)), data, work), 1):
        log.info("%s: done %d of %d: %s", stage.name, done, len(work), name)


def train_methods(
    build: Callable[[Any, Any, Path], object],
    data: Any,
    methods: dict[str, Any],
    inputs: Sequence[Path],
    stage: Path,
    pool: Pool,
) -> None:
    """The same, with each after the method that it carries on from. Its `init` may also name a file."""
    for init in dict.fromkeys([None, *(settings.init for settings in methods.values())]):
        some = {name: settings for name, settings in methods.items() if settings.init == init}
        earlier = [Path(init) if Path(init).suffix else stage / init] if init else []
        run_methods(build, data, some, [*inputs, *earlier], stage, pool)


def _run_method(build: Callable, inputs: list[Path], data: Any, method: tuple[Path, Any]) -> str:
    """`{method}` in an input's path stands for the method's name."""
    output, settings = method
    own = [Path(str(path).replace("{method}", output.name)) for path in inputs]
    run_stage(output, asdict(settings) | {"data": repr(data)}, own, partial(build, data, settings))
    return output.name


def method_of(directory: Path) -> str:
    """The name of the method whose stage is being built here."""
    return directory.name.removesuffix(".partial")


def write_metrics(directory: Path, metrics: Any) -> None:
    write_json(directory / METRICS_FILE, metrics)


def read_metrics(stage: Path, name: str) -> Any:
    return json.loads(read_text(stage / name / METRICS_FILE))
