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
    from kwsdecode.corpora import wake_corpora
    from kwsdecode.recipes.wake_word import data as wake_data
    from kwsdecode.recipes.wake_word import evaluation as wake_tests
    from kwsdecode.simulate import rooms

    args, settings = options.with_absolute_paths(args), load_settings(wake_tests.RoomSettings, args.config, args.set)
    require(bool(args.corpus) != bool(args.positives), "give either --corpus or --positives")
    require(not args.positives or len(args.keyword) == 1, "with --positives, name the keyword with one -k")
    speech = [path for path in args.negatives if options.is_from_features(path)]

    def write_task(directory: Path) -> None:
        clips = (
            wake_corpora.read_wake_corpus(args.corpus)
            if args.corpus
            else wake_corpora.read_folder(args.positives, args.keyword[0])
        )
        labels = sorted({clip.label for clip in clips if clip.label})
        for keyword in args.keyword:
            require(keyword in labels, f"{args.corpus} has no '{keyword}'; it has {', '.join(labels[:50])}")
        clips += [
            clip for path in args.negatives if path not in speech for clip in wake_corpora.read_folder(path, None)
        ]
        clips = wake_corpora.with_domains(clips, args.domains) if args.domains else clips
        wake_data.write_task(clips, args.keyword or labels, speech, directory)

    task, simulated, tests = (args.output / name for name in ("task", "rooms", "tests"))
    run_stage(
        task,
        {"keywords": args.keyword},
        [args.corpus or args.positives, *args.negatives, *filter(None, [args.domains])],
        write_task,
    )
    counts = {"train": settings.training_rooms, "dev": max(1, settings.test_rooms // 3), "test": settings.test_rooms}
    run_stage(simulated, counts, [], lambda directory: rooms.write_rooms(counts, directory))
    run_stage(
        tests,
        asdict(settings),
        [task, simulated, *args.test_noise, *filter(None, [args.rooms])],
        lambda directory: wake_tests.write_tests(
            wake_data.read_task(task), simulated, args.rooms, args.test_noise, settings, directory
        ),
    )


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
