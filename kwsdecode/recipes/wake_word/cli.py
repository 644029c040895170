"""Commands for small, dedicated models: wake words, commands and sounds."""

import json
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.recipes import compare as comparisons
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    about = "Look after a corpus of clips."
    parser = options.add_command(
        commands.add_parser("data", help=about, description=about).add_subparsers(metavar="COMMAND", required=True),
        check,
    )
    add = parser.add_argument
    add("corpus", type=Path, help="a folder with a subfolder of clips for each class")
    add("--cut", type=Path, metavar="DIR", help="also write each readable clip's loudest second here")
    add("--format", choices=("table", "jsonl"), default="table")
    options.add_jobs(parser)

    parser = options.add_command(commands, prepare_wake_word)
    add = parser.add_argument
    add("--corpus", type=Path, metavar="DIR", help="Hey Snips, MobvoiHotwords, HI-MIA, or a folder for each word")
    add("--positives", type=Path, metavar="DIR", help="or clips of the one keyword")
    add(
        "-k",
        "--keyword",
        action="append",
        default=[],
        metavar="NAME",
        help="with --corpus, the words to take; repeatable",
    )
    add(
        "--negatives",
        type=Path,
        nargs="*",
        default=[],
        metavar="DIR",
        help="any other audio, or folders from `features`",
    )
    add("--domains", type=Path, metavar="FILE.csv", help="columns `file` and `domain`, in place of simulated distances")
    add("--rooms", type=Path, metavar="DIR", help="measured impulse responses, to test on too")
    add("--test-noise", type=Path, nargs="*", default=[], metavar="DIR")
    options.add_settings(parser)
    options.add_output(parser)

    parser = comparisons.add_comparison(commands, compare_wake_words)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="from `prepare-wake-word`")
    parser.add_argument("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")

    parser = comparisons.add_comparison(commands, compare_commands)
    add = parser.add_argument
    add("--corpus", type=Path, required=True, metavar="DIR", help="a subfolder of clips for each class")
    add("--test-set", type=Path, metavar="DIR", help="the same, in place of the corpus's own test part")
    add("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings of none of the classes")


def check(args: Namespace) -> None:
    """List the clips that are silent, quiet, clipped or probably mislabelled. The originals are never altered."""
    from kwsdecode.corpora.check import check_clips, write_loudest_seconds
    from kwsdecode.corpora.clips import labelled_clips
    from kwsdecode.formats.output import printable
    from kwsdecode.runtime.bundle import Model

    found = check_clips(clips := labelled_clips(args.corpus), Model.load(), args.jobs)
    for each in found:
        for problem, evidence in each.problems.items():
            row = {"file": str(each.clip.path), "problem": problem, "evidence": evidence}
            print(json.dumps(row) if args.format == "jsonl" else printable(f"{problem:13}{each.clip.path}: {evidence}"))
    counts = Counter(problem for each in found for problem in each.problems)
    print(
        f"{len(clips)} clips: {', '.join(f'{n} {problem}' for problem, n in counts.items()) or 'no problems'}",
        file=sys.stderr,
    )
    if args.cut:
        unreadable = {each.clip for each in found if "unreadable" in each.problems}
        readable = [clip for clip in clips if clip not in unreadable]
        run_stage(
            args.cut, {}, [args.corpus], lambda directory: write_loudest_seconds(readable, args.corpus, directory)
        )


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
    from kwsdecode.recipes.methods import read_methods, run_methods, train_methods
    from kwsdecode.recipes.wake_word.evaluation import evaluate_wake_word, write_wake_report
    from kwsdecode.recipes.wake_word.settings import WakeData, WakeSettings
    from kwsdecode.recipes.wake_word.training import train_wake_word

    args = options.with_absolute_paths(args)
    methods, pool, trained = (
        read_methods(WakeSettings, args.methods, args.set),
        options.make_pool(args),
        args.output / "trained",
    )
    data = WakeData(args.data / "task", args.data / "rooms", tuple(args.noise), args.data / "tests")
    train_methods(train_wake_word, data, methods, [data.task, data.rooms, data.tests, *data.noise], trained, pool)
    run_methods(
        evaluate_wake_word,
        (trained, data.tests),
        methods,
        [trained / "{method}", data.tests],
        args.output / "tested",
        pool,
    )
    baselines = {settings.name: settings.baseline for settings in methods.values()}
    comparisons.report_comparison(args, methods, lambda own, *rest: write_wake_report(own, baselines, *rest))


def compare_commands(args: Namespace) -> None:
    """Train, quantise and test classifiers of one-second clips. Each leaves a bundle, OUTPUT/tested/NAME/model."""
    from kwsdecode.recipes.methods import read_methods, run_methods
    from kwsdecode.recipes.speech_commands import training as commands
    from kwsdecode.recipes.speech_commands.data import write_task

    args = options.with_absolute_paths(args)
    methods, task = read_methods(commands.CommandSettings, args.methods, args.set), args.output / "task"
    inputs = [args.corpus, *args.noise, *filter(None, [args.test_set])]
    run_stage(task, {}, inputs, lambda directory: write_task(args.corpus, args.test_set, args.noise, directory))
    run_methods(commands.train_and_test, task, methods, [task], args.output / "tested", options.make_pool(args))
    comparisons.report_comparison(args, methods, lambda own, *rest: commands.write_command_report(own, task, *rest))
