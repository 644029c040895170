"""The stages of recipes/target_speaker."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import options
from kwsdecode.recipes.compare import Comparison, add_comparison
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
    parser = add_comparison(commands, run)
    add = parser.add_argument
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


def _write_report(measured: dict[str, Any], command: str, directory: Path) -> None:
    from kwsdecode.scoring.report import result_row, write_results

    rows = [result_row(name, test, tests[test], command) for name, tests in measured.items() for test in tests]
    write_results(rows, directory)


def compare_voice_models(args: Namespace) -> None:
    """Train and test speaker embeddings. Each leaves OUTPUT/trained/NAME/voice.onnx."""
    from kwsdecode.recipes.target_speaker.settings import VoiceSettings
    from kwsdecode.recipes.target_speaker.voice_evaluation import evaluate_voice
    from kwsdecode.recipes.target_speaker.voice_training import train_voice

    args = options.with_absolute_paths(args)
    data = _data(args)
    comparison = Comparison(args, VoiceSettings, data)
    comparison.train(train_voice, data.inputs)
    comparison.test(evaluate_voice, data.test)
    comparison.report(_write_report)


def compare_front_ends(args: Namespace) -> None:
    """Train and test networks that keep one talker, or the keywords. Each leaves OUTPUT/trained/NAME/front_end.onnx."""
    from kwsdecode.recipes.target_speaker.front_end_evaluation import evaluate_front_end, write_tests
    from kwsdecode.recipes.target_speaker.front_end_training import train_front_end
    from kwsdecode.recipes.target_speaker.settings import FrontEndData, FrontEndSettings
    from kwsdecode.voices.embedding import Embedder

    args = options.with_absolute_paths(args)
    data = FrontEndData(_data(args), Embedder(args.voice_model).file.path, tuple(args.keyword), args.model)
    comparison = Comparison(args, FrontEndSettings, data)
    tests = args.output / "tests"
    stamp = {"keywords": args.keyword, "hearings": args.hearings}
    run_stage(tests, stamp, [*args.test, *args.alignments], partial(write_tests, data, args.hearings))
    comparison.train(train_front_end, [*data.talkers.inputs, data.voice_model, *filter(None, [data.model])])
    comparison.test(partial(evaluate_front_end, tests), [tests])
    comparison.report(_write_report)


def compare_diarisers(args: Namespace) -> None:
    """Train and test networks that say who speaks when. Each leaves OUTPUT/trained/NAME/diariser.onnx."""
    from kwsdecode.recipes.target_speaker.diariser_evaluation import evaluate_diariser, write_tests
    from kwsdecode.recipes.target_speaker.diariser_training import train_diariser
    from kwsdecode.recipes.target_speaker.settings import DiariserData, DiariserSettings
    from kwsdecode.voices.embedding import Embedder

    args = options.with_absolute_paths(args)
    data = DiariserData(_data(args), Embedder(args.voice_model).file.path)
    comparison = Comparison(args, DiariserSettings, data)
    tests = args.output / "tests"
    stamp = {"conversations": args.conversations, "recogniser": args.recogniser}
    build = partial(write_tests, data.talkers, args.conversations, args.recogniser)
    run_stage(tests, stamp, [*args.test, *args.alignments], build)
    comparison.train(train_diariser, [*data.talkers.inputs, data.voice_model])
    comparison.test(partial(evaluate_diariser, tests), [tests])
    comparison.report(_write_report)


def join_results(args: Namespace) -> None:
    """Put the rows of several results.json files into one."""
    from kwsdecode.scoring.report import write_results

    rows = []
    for path in args.results:
        with damage_reported(path, "a results.json"):
            rows += json.loads(read_text(path))["rows"]
    run_stage(args.output, {}, args.results, partial(write_results, rows))
