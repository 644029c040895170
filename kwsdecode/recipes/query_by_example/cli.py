"""The stage of recipes/query_by_example."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.recipes.compare import Comparison, add_comparison
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    add = add_comparison(commands, compare_qbe).add_argument
    add("--corpus", type=Path, required=True, metavar="DIR", help="WORD/SPEAKER_*.wav")
    for name in ("monolingual", "multilingual"):
        add(f"--{name}", type=Path, required=True, metavar="DIR", help="from `align --flat-start`")


def compare_qbe(args: Namespace) -> None:
    """Test query-by-example methods and features, one for each YAML file. Finished ones are kept."""
    from kwsdecode.recipes.query_by_example.data import write_task
    from kwsdecode.recipes.query_by_example.methods import QbeData, QbeSettings, evaluate_qbe, write_qbe_report

    args = options.with_absolute_paths(args)
    data = QbeData(args.output / "task", args.monolingual / "aligner", args.multilingual / "aligner")
    comparison = Comparison(args, QbeSettings, data)
    run_stage(data.task, {}, [args.corpus], partial(write_task, args.corpus))
    comparison.test(evaluate_qbe, [data.task, data.monolingual, data.multilingual])
    comparison.report(write_qbe_report)
