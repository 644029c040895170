"""What the commands that compare methods share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kwsdecode.cli.options import (
    Command,
    add_command,
    add_output,
    add_pool,
    command_line,
)


def add_comparison(commands: Any, run: Command) -> argparse.ArgumentParser:
    parser = add_command(commands, run)
    parser.add_argument("methods", type=Path, nargs="+", help="YAML files, or folders of them")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="override a setting in all")
    parser.add_argument("--command", help="what to record as the way to get these results (default: this command)")
    add_pool(parser)
    add_output(parser)
    return parser


def report_comparison(args: argparse.Namespace, methods: dict[str, Any], write: Callable[..., None]) -> None:
    """write(metrics by title, command, directory) fills OUTPUT/report from OUTPUT/tested."""
    from kwsdecode.recipes.methods import read_metrics
    from kwsdecode.stage import run_stage

    tested, report, command = args.output / "tested", args.output / "report", args.command or command_line()

    def build(directory: Path) -> None:
        write({settings.name: read_metrics(tested, name) for name, settings in methods.items()}, command, directory)

    run_stage(report, {"command": command}, [tested / name for name in methods], build)
    print((report / "table.md").read_text(encoding="utf-8"), end="")
