"""The driver of the recipes that compare methods: train each method, test it, and report on them all.

A method is a YAML file of settings, laid over the common.yaml beside it. Training a method and testing it are
each a stage, so a finished one is kept.
"""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.settings import from_dict, read_layers
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text, write_json

COMMON_FILE = "common.yaml"
METRICS_FILE = "metrics.json"
log = logging.getLogger(__name__)

Step = Callable[[Any, Any, Path], Any]  # takes the recipe's data, a method's settings, and the folder of its model


class Job(NamedTuple):
    output: Path
    settings: Any
    inputs: list[Path]
    build: Callable[[Any, Any, Path], object]


def add_comparison(commands: Any, run: options.Command) -> ArgumentParser:
    parser = options.add_command(commands, run)
    parser.add_argument("methods", type=Path, nargs="+", help="YAML files, or folders of them")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="override a setting in all")
    parser.add_argument("--command", help="what to record as the way to get these results (default: this command)")
    options.add_pool(parser)
    options.add_output(parser)
    return parser


def read_methods(kind: type, paths: Sequence[Path], overrides: Sequence[str]) -> dict[str, Any]:
    """The settings in each YAML file, by the file's stem. A path may also be a folder of such files."""
    files = [file for path in paths for file in (sorted(path.glob("*.yaml")) if path.is_dir() else [path])]
    methods: dict[str, Any] = {}
    for file in (file for file in files if file.name != COMMON_FILE):
        require(file.stem not in methods, f"two methods are called {file.stem}")
        common = file.with_name(COMMON_FILE)
        layers = [common, file] if common.exists() else [file]
        methods[file.stem] = from_dict(kind, {"name": file.stem} | read_layers(layers, overrides))
    require(bool(methods), "found no method: give YAML files, or a folder of them")
    return methods


class Comparison:
    """Fills OUTPUT/trained/NAME and OUTPUT/tested/NAME for each method, in parallel, and then OUTPUT/report."""

    def __init__(self, args: Namespace, settings_type: type, data: Any) -> None:
        self.methods = read_methods(settings_type, args.methods, args.set)
        self._args = args
        self._data = data
        self._trained: dict[str, Path] = {}

    def train(self, train: Step, inputs: Sequence[Path]) -> None:
        """A method whose `init` names another method is trained after that one. `init` may also name a file."""
        folder = self._args.output / "trained"
        self._trained = {name: folder / name for name in self.methods}
        jobs_by_init: dict[str | None, list[Job]] = {None: []}
        for name, settings in self.methods.items():
            init = getattr(settings, "init", None)
            earlier = [Path(init) if Path(init).suffix else folder / init] if init else []
            jobs_by_init.setdefault(init, []).append(Job(folder / name, settings, [*inputs, *earlier], train))
        for jobs in jobs_by_init.values():
            self._run(jobs)

    def test(self, evaluate: Step, inputs: Sequence[Path]) -> None:
        """`evaluate` returns metrics. If `train` was not called, it is given an empty folder to train in."""
        jobs = []
        for name, settings in self.methods.items():
            trained = self._trained.get(name)
            build = partial(_write_metrics, evaluate, trained)
            jobs.append(Job(self._args.output / "tested" / name, settings, [*filter(None, [trained]), *inputs], build))
        self._run(jobs)

    def report(self, write: Callable[[dict[str, Any], str, Path], None]) -> None:
        """`write` takes the metrics by each method's title, the command to record, and the folder to fill."""
        command = self._args.command or options.command_line()
        tested = {settings.name: self._args.output / "tested" / name for name, settings in self.methods.items()}
        report = self._args.output / "report"

        def build(directory: Path) -> None:
            write({title: read_metrics(folder) for title, folder in tested.items()}, command, directory)

        run_stage(report, {"command": command}, tested.values(), build)
        print(read_text(report / "table.md"), end="")

    def _run(self, jobs: Sequence[Job]) -> None:
        for done, output in enumerate(options.make_pool(self._args).map(_run_job, self._data, jobs), 1):
            log.info("%s: done %d of %d: %s", output.parent.name, done, len(jobs), output.name)


def _run_job(data: Any, job: Job) -> Path:
    stamp = asdict(job.settings) | {"data": repr(data)}
    run_stage(job.output, stamp, job.inputs, partial(job.build, data, job.settings))
    return job.output


def _write_metrics(evaluate: Step, trained: Path | None, data: Any, settings: Any, directory: Path) -> None:
    write_json(directory / METRICS_FILE, evaluate(data, settings, trained or directory))


def read_metrics(tested: Path) -> Any:
    return json.loads(read_text(tested / METRICS_FILE))
