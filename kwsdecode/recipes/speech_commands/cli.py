"""The stage of recipes/speech_commands."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.recipes.compare import Comparison, add_comparison
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    add = add_comparison(commands, compare_commands).add_argument
    add("--corpus", type=Path, required=True, metavar="DIR", help="a subfolder of clips for each class")
    add("--test-set", type=Path, metavar="DIR", help="the same, in place of the corpus's own test part")
    add("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings of none of the classes")


def compare_commands(args: Namespace) -> None:
    """Train, quantise and test classifiers of one-second clips. Each leaves a bundle, OUTPUT/tested/NAME/model."""
    from kwsdecode.recipes.speech_commands.data import write_task
    from kwsdecode.recipes.speech_commands.training import CommandSettings, train_and_test, write_command_report

    args = options.with_absolute_paths(args)
    task = args.output / "task"
    comparison = Comparison(args, CommandSettings, task)
    inputs = [args.corpus, *args.noise, *filter(None, [args.test_set])]
    run_stage(task, {}, inputs, partial(write_task, args.corpus, args.test_set, args.noise))
    comparison.test(train_and_test, [task])
    comparison.report(partial(write_command_report, task))
