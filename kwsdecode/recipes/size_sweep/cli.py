"""The stages of a size sweep."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text


def add_commands(commands: Any) -> None:
    parser = _add_sweep(options.add_command(commands, sweep))
    options.add_aligned_speech(parser)

    parser = _add_sweep(options.add_command(commands, sweep_report))
    add = parser.add_argument
    add("--points", type=Path, required=True, metavar="DIR", help="from `sweep`")
    add("--test-set", type=Path, required=True, metavar="DIR", help="from `test-set`")
    add("--speech", type=Path, nargs="+", required=True, metavar="DIR", help="from `features`: for phone errors")
    add("--command", help="what to record as the way to get these results (default: this command)")


def _add_sweep(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("grid", type=Path, help="a YAML file, such as conf/sweeps/size.yaml")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="override one of its settings")
    parser.add_argument("--lang", type=Path, required=True, metavar="DIR", help="from `lang`")
    parser.add_argument("--lm", type=Path, required=True, metavar="DIR", help="from `phone-lm`")
    options.add_pool(parser)
    options.add_output(parser)
    return parser


def sweep(args: Namespace) -> None:
    """Train a model for each point of a grid, in parallel. Finished points are kept."""
    from kwsdecode.recipes.size_sweep.grid import read_grid
    from kwsdecode.recipes.size_sweep.training import train_points

    points = read_grid(args.grid, args.set)
    train_points(points, options.training_data(args), args.output.absolute(), options.make_pool(args))


def sweep_report(args: Namespace) -> None:
    """Export and test a sweep's points, then tabulate and draw accuracy against size and speed."""
    from kwsdecode.recipes.size_sweep.grid import read_grid

    points = read_grid(args.grid, args.set)
    command = args.command or options.command_line()

    def build(directory: Path) -> None:
        from kwsdecode.recipes.size_sweep.measure import SweepData, measure_points
        from kwsdecode.recipes.size_sweep.report import write_sweep_report

        points_folder, lang, lm, test_set = (p.absolute() for p in (args.points, args.lang, args.lm, args.test_set))
        data = SweepData(points_folder, lang, lm, test_set, [path.absolute() for path in args.speech])
        write_sweep_report(measure_points(points, data, options.make_pool(args)), test_set.name, command, directory)

    weights = [args.points / point.folder / "train" for point in points]
    run_stage(args.output, {"points": points, "command": command}, [*weights, args.test_set, *args.speech], build)
    print(read_text(args.output / "table.md"), end="")
