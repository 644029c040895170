"""Commands that say how well keywords work, and set their thresholds from your own audio."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import detector, options
from kwsdecode.errors import require
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, check)
    parser.add_argument("text", nargs="*", metavar="KEYWORD")
    detector.add_detector(parser, typed_only=True)

    parser = options.add_command(commands, evaluate)
    parser.add_argument("--positives", type=Path, required=True, metavar="DIR", help="clips that each hold the keyword")
    parser.add_argument(
        "--negatives", type=Path, required=True, metavar="DIR", help="audio without it; hours, if you can"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("evaluation"), metavar="DIR", help="(default: evaluation)"
    )
    options.declare_output(parser)
    options.add_rates(parser)
    options.add_pool(parser)
    detector.add_detector(parser)
    detector.add_voices(parser)

    parser = options.add_command(commands, calibrate)
    parser.add_argument("audio", type=Path, nargs="*", help="files or folders in which the keywords are never said")
    parser.add_argument("--marks", type=Path, metavar="FILE", help="or the review page's marks.json, or its database")
    detector.add_detector(parser)
    detector.add_voices(parser)
    options.add_pool(parser)
    options.add_output(parser)


def check(args: Namespace) -> None:
    """Say how a keyword is pronounced, how often it would be missed, and what sounds like it."""
    from kwsdecode.lang.neighbours import sound_alikes

    args.keyword += args.text
    spotter = detector.make_spotter(args)
    model = spotter.model
    listed = [word for word in model.common_words if not model.units.is_guessed(word)]  # guessing takes seconds
    for keyword, threshold in zip(spotter.keywords, spotter.thresholds, strict=True):
        print(keyword.text)
        for readings, spellings in zip(keyword.readings, keyword.spellings, strict=True):
            ways = " | ".join(" ".join(model.units.names[unit] for unit in spelling) for spelling in spellings)
            is_guessed = any(map(spotter.units.is_guessed, " ".join(readings).lower().split()))
            note = "  (guessed from its spelling; correct it with --pronounce)" if is_guessed else ""
            print(f"  {' | '.join(readings)}: {ways}{note}")
        missed = spotter.calibration.expected_miss_rate(keyword, model.filler, threshold)
        expected = "unknown, as this model is not calibrated" if missed is None else f"about {max(missed, 0.01):.0%}"
        print(f"  misses in running speech, at {10**-threshold:.3g} false alarms per hour: {expected}")
        print(f"  sounds like: {', '.join(sound_alikes(keyword, listed, model.units)) or 'no common word'}")


def evaluate(args: Namespace) -> None:
    """Measure misses and false alarms on your own recordings, and save the errors as clips."""
    from kwsdecode.tuning import evaluate as scoring

    spotter = detector.make_spotter(args)
    run_stage(
        args.output,
        spotter.describe() | {"rates": args.rates},
        [spotter.model.units.directory, args.positives, args.negatives],
        partial(
            scoring.evaluate,
            spotter,
            args.positives,
            args.negatives,
            args.rates,
            options.command_line(),
            options.make_pool(args),
        ),
    )
    print(read_text(args.output / "table.md"), read_text(args.output / "summary.txt"), sep="\n", end="")
    print(f"The DET plot, results.json and the errors as clips are in {args.output}.")


def calibrate(args: Namespace) -> None:
    """Write a copy of the model whose false-alarm rates for these keywords hold on your own audio."""
    from kwsdecode.archive.marks import Marks, calibrate_on_marks
    from kwsdecode.audio.files import find_audio
    from kwsdecode.tuning.background import calibrate_on_background

    require(bool(args.audio) != bool(args.marks), "give either background audio or --marks")
    marks = Marks.load(args.marks) if args.marks else None
    if marks and not detector.has_keywords(args):
        args.keyword = list(marks.hits)
    spotter = detector.make_spotter(args)

    def build(directory: Path) -> None:
        if marks:
            calibrate_on_marks(spotter, marks).save(directory)
        else:
            calibrate_on_background(spotter, find_audio(args.audio), options.make_pool(args)).save(directory)

    inputs = [spotter.model.units.directory, *(args.audio or [args.marks])]
    run_stage(args.output, spotter.describe(), inputs, build)
