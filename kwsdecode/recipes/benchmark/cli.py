"""The stages of recipes/benchmark."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.runtime import PRETRAINED
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text

TESTS = ("wake_words", "read", "telephone")  # the folders of the test sets


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, prepare_benchmark)
    add = parser.add_argument
    add("--wake-words", type=Path, required=True, metavar="DIR", help="a subfolder of recordings for each wake word")
    add("-k", "--keyword", action="append", default=[], metavar="NAME", help="test only these; repeatable")
    add("--speech", type=Path, required=True, metavar="DIR", help="a corpus, such as LibriSpeech test-clean")
    add("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="noise recordings (default: synthetic noise)")
    options.add_output(parser)

    parser = options.add_command(commands, run_benchmark)
    parser.add_argument("tests", type=Path, help="from `prepare-benchmark`")
    parser.add_argument("--command", help="what to record as the way to get these results (default: this command)")
    options.add_model(parser)
    options.add_pool(parser)
    options.add_output(parser)


def prepare_benchmark(args: Namespace) -> None:
    """Make three test sets: wake words in noise, words in read speech, and those words by telephone."""
    from kwsdecode.recipes.benchmark.search import write_search_test
    from kwsdecode.recipes.benchmark.wake_words import write_wake_test

    wake, read, telephone = (args.output / name for name in TESTS)
    build = partial(write_wake_test, args.wake_words, args.keyword, args.speech, args.noise)
    run_stage(wake, {"keywords": args.keyword}, [args.wake_words, args.speech, *args.noise], build)
    run_stage(read, {}, [args.speech], partial(write_search_test, args.speech, False))
    run_stage(telephone, {}, [args.speech], partial(write_search_test, args.speech, True))


def run_benchmark(args: Namespace) -> None:
    """Run a model on the test sets from `prepare-benchmark`, and tabulate its misses."""
    from kwsdecode.recipes.benchmark.report import write_benchmark_report

    wake, *searches = (args.tests / name for name in TESTS)
    command = args.command or options.command_line()
    build = partial(write_benchmark_report, wake, searches, args.model, options.make_pool(args), command)
    run_stage(args.output, {"command": command}, [wake, *searches, args.model or PRETRAINED], build)
    print(read_text(args.output / "table.md"), end="")
