"""The stages of recipes/wake_word."""

from argparse import Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.recipes.compare import Comparison, add_comparison
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, prepare_wake_word)
    add = parser.add_argument
    add("--corpus", type=Path, metavar="DIR", help="Hey Snips, MobvoiHotwords, HI-MIA, or a folder for each word")
    add("--positives", type=Path, metavar="DIR", help="or clips of the one keyword")
    add("-k", "--keyword", action="append", default=[], metavar="NAME", help="a word of --corpus to take; repeatable")
    add("--negatives", type=Path, nargs="*", default=[], metavar="DIR", help="other audio, or folders from `features`")
    add("--domains", type=Path, metavar="FILE.csv", help="columns `file` and `domain`, in place of simulated distances")
    add("--rooms", type=Path, metavar="DIR", help="measured impulse responses, to test on too")
    add("--test-noise", type=Path, nargs="*", default=[], metavar="DIR")
    options.add_settings(parser)
    options.add_output(parser)

    parser = add_comparison(commands, compare_wake_words)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="from `prepare-wake-word`")
    parser.add_argument("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")


def prepare_wake_word(args: Namespace) -> None:
    """Divide a wake word's clips by speaker, simulate rooms, and make the test recordings."""
    from kwsdecode.recipes.wake_word.data import read_task, write_task
    from kwsdecode.recipes.wake_word.evaluation import RoomSettings, write_tests
    from kwsdecode.simulate.rooms import write_rooms

    args = options.with_absolute_paths(args)
    settings = load_settings(RoomSettings, args.config, args.set)
    require(bool(args.corpus) != bool(args.positives), "give either --corpus or --positives")
    require(not args.positives or len(args.keyword) == 1, "with --positives, name the keyword with one -k")
    speech = [path for path in args.negatives if options.is_from_features(path)]
    task, rooms, tests = (args.output / name for name in ("task", "rooms", "tests"))

    def build_task(directory: Path) -> None:
        write_task(*_read_clips(args, speech), speech, directory)

    def build_tests(directory: Path) -> None:
        write_tests(read_task(task), rooms, args.rooms, args.test_noise, settings, directory)

    inputs = [args.corpus or args.positives, *args.negatives, *filter(None, [args.domains])]
    run_stage(task, {"keywords": args.keyword}, inputs, build_task)
    counts = {"train": settings.training_rooms, "dev": max(1, settings.test_rooms // 3), "test": settings.test_rooms}
    run_stage(rooms, counts, [], partial(write_rooms, counts))
    run_stage(tests, asdict(settings), [task, rooms, *args.test_noise, *filter(None, [args.rooms])], build_tests)


def _read_clips(args: Namespace, speech: list[Path]) -> tuple[list[Any], list[str]]:
    """The clips, with the negatives that are not among `speech`; and the keywords."""
    from kwsdecode.corpora.wake_corpora import read_folder, read_wake_corpus, with_domains

    clips = read_wake_corpus(args.corpus) if args.corpus else read_folder(args.positives, args.keyword[0])
    labels = sorted({clip.label for clip in clips if clip.label})
    for keyword in args.keyword:
        require(keyword in labels, f"{args.corpus} has no '{keyword}'; it has {', '.join(labels[:50])}")
    clips += [clip for path in args.negatives if path not in speech for clip in read_folder(path, "")]
    return with_domains(clips, args.domains) if args.domains else clips, args.keyword or labels


def compare_wake_words(args: Namespace) -> None:
    """Train and test wake-word models, one for each YAML file. Each leaves a bundle, OUTPUT/trained/NAME/model."""
    from kwsdecode.recipes.wake_word.evaluation import evaluate_wake_word, write_wake_report
    from kwsdecode.recipes.wake_word.settings import WakeData, WakeSettings
    from kwsdecode.recipes.wake_word.training import train_wake_word

    args = options.with_absolute_paths(args)
    data = WakeData(args.data / "task", args.data / "rooms", tuple(args.noise), args.data / "tests")
    comparison = Comparison(args, WakeSettings, data)
    comparison.train(train_wake_word, [data.task, data.rooms, data.tests, *data.noise])
    comparison.test(evaluate_wake_word, [data.tests])
    baselines = {settings.name: settings.baseline for settings in comparison.methods.values()}
    comparison.report(partial(write_wake_report, baselines))
