"""The stages of recipes/target_speaker."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import options
from kwsdecode.recipes import compare as comparisons
from kwsdecode.stage import run_stage
from kwsdecode.storage import damage_reported, read_text

if TYPE_CHECKING:
    from kwsdecode.recipes.target_speaker.settings import TalkerData


def add_commands(commands: Any) -> None:
    _add_comparison(commands, compare_voice_models)

    parser = _add_comparison(commands, compare_front_ends, with_voice_model=True)
    parser.add_argument("-k", "--keyword", action="append", default=[], metavar="WORD", help="to keep, and to test on")
    parser.add_argument("--hearings", type=options.count, default=2, metavar="N", help="of the test speech (default 2)")
    options.add_model(parser)

    parser = _add_comparison(commands, compare_diarisers, with_voice_model=True)
    parser.add_argument("--conversations", type=options.count, default=40, metavar="N", help="to test on (default 40)")
    parser.add_argument("--recogniser", metavar="NAME", help="a CTC model on Hugging Face, to test on its text too")

    parser = options.add_command(commands, join_results)
    parser.add_argument("results", type=Path, nargs="+", help="results.json files")
    options.add_output(parser)


def _add_comparison(commands: Any, run: options.Command, with_voice_model: bool = False) -> ArgumentParser:
    add = (parser := comparisons.add_comparison(commands, run)).add_argument
    add("--speech", type=Path, nargs="+", required=True, metavar="DIR", help="from `features`, to train on")
    add("--test", type=Path, nargs="+", required=True, metavar="DIR", help="the same, of other speakers")
    add("--alignments", type=Path, nargs="+", required=True, metavar="DIR", help="from `align`, for some or all of it")
    add("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")
    if with_voice_model:
        add("--voice-model", type=Path, metavar="FILE.onnx", help="(default: the bundled one)")
    return parser


def _data(args: Namespace) -> "TalkerData":
    from kwsdecode.recipes.target_speaker.settings import TalkerData

    return TalkerData(*map(tuple, (args.speech, args.test, args.alignments, args.noise)))


def _compare(
    args: Namespace,
    kind: Any,
    train: Callable,
    given: Any,
    inputs: Sequence[Path],
    evaluate: Callable,
    tests: Path | None,
) -> None:
    """train(given, settings, directory), then evaluate((data, trained, tests), settings, directory)."""
    from kwsdecode.recipes.methods import read_methods, run_methods, train_methods
    from kwsdecode.scoring.report import result_row, write_results

    methods, pool, trained = (
        read_methods(kind, args.methods, args.set),
        options.make_pool(args),
        args.output / "trained",
    )
    train_methods(train, given, methods, [*args.speech, *args.alignments, *args.noise, *inputs], trained, pool)
    tested_on = [trained / "{method}", *([tests] if tests else args.test)]
    run_methods(evaluate, (given, trained, tests), methods, tested_on, args.output / "tested", pool)

    def write(measured: dict[str, Any], command: str, directory: Path) -> None:
        write_results(
            [result_row(n, test, own[test], command) for n, own in measured.items() for test in own], directory
        )

    comparisons.report_comparison(args, methods, write)


def compare_voice_models(args: Namespace) -> None:
    """Train and test speaker embeddings. Each leaves OUTPUT/trained/NAME/voice.onnx."""
    from kwsdecode.recipes.target_speaker.settings import VoiceSettings
    from kwsdecode.recipes.target_speaker.voice_evaluation import evaluate_voice
    from kwsdecode.recipes.target_speaker.voice_training import train_voice

    args = options.with_absolute_paths(args)
    _compare(args, VoiceSettings, train_voice, _data(args), [], evaluate_voice, None)


def compare_front_ends(args: Namespace) -> None:
    """Train and test networks that keep one talker, or the keywords. Each leaves OUTPUT/trained/NAME/front_end.onnx."""
    from kwsdecode.recipes.target_speaker.front_end_evaluation import evaluate_front_end, write_tests
    from kwsdecode.recipes.target_speaker.front_end_training import train_front_end
    from kwsdecode.recipes.target_speaker.settings import FrontEndData, FrontEndSettings
    from kwsdecode.voices.embedding import Embedder

    args = options.with_absolute_paths(args)
    given = FrontEndData(_data(args), Embedder(args.voice_model).file.path, tuple(args.keyword), args.model)
    inputs, tests = [given.voice_model, *filter(None, [args.model])], args.output / "tests"
    about = {"keywords": args.keyword, "hearings": args.hearings}
    run_stage(tests, about, [*args.test, *args.alignments], lambda folder: write_tests(given, args.hearings, folder))
    _compare(args, FrontEndSettings, train_front_end, given, inputs, evaluate_front_end, tests)


def compare_diarisers(args: Namespace) -> None:
    """Train and test networks that say who speaks when. Each leaves OUTPUT/trained/NAME/diariser.onnx."""
    from kwsdecode.recipes.target_speaker.diariser_evaluation import evaluate_diariser, write_tests
    from kwsdecode.recipes.target_speaker.diariser_training import train_diariser
    from kwsdecode.recipes.target_speaker.settings import DiariserData, DiariserSettings
    from kwsdecode.voices.embedding import Embedder

    args = options.with_absolute_paths(args)
    given, tests = DiariserData(_data(args), Embedder(args.voice_model).file.path), args.output / "tests"
    run_stage(
        tests,
        {"conversations": args.conversations, "recogniser": args.recogniser},
        [*args.test, *args.alignments],
        lambda folder: write_tests(given.talkers, args.conversations, args.recogniser, folder),
    )
    _compare(args, DiariserSettings, train_diariser, given, [given.voice_model], evaluate_diariser, tests)


def join_results(args: Namespace) -> None:
    """Put the rows of several results.json files into one."""
    from kwsdecode.scoring.report import write_results

    rows = []
    for path in args.results:
        with damage_reported(path, "a results.json"):
            rows += json.loads(read_text(path))["rows"]
    run_stage(args.output, {}, args.results, lambda directory: write_results(rows, directory))
