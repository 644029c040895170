"""Commands for people who have audio and keywords."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import detector, options, printing
from kwsdecode.errors import require
from kwsdecode.outputs import check_output_file, is_forced, output_file
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text

if TYPE_CHECKING:
    from kwsdecode.audio.source import Source
    from kwsdecode.decode.batch import Outcome
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.formats.output import Output
    from kwsdecode.voices.voice import Voice


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, spot)
    options.add_audio(parser)
    parser.add_argument("--split-channels", action="store_true", help="decode each channel apart, as for calls")
    detector.add_detector(parser)
    detector.add_voices(parser)
    printing.add_format(parser)
    options.add_pool(parser)
    parser.add_argument(
        "--explain", action="store_true", help="also draw NAME.explain.png for each file, in this folder"
    )
    options.declare_output(parser, "explain")

    parser = options.add_command(commands, enroll)
    parser.add_argument("name", help="what its detections are to be called")
    parser.add_argument("clips", type=Path, nargs="+", help="about five recordings of the keyword, or their folder")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--text", help="its spelling, if the model's language has it: then both are used")
    kind.add_argument("--voice", action="store_true", help="enrol the speaker, from any speech, as FILE.voice")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.kw")
    options.declare_output(parser)
    options.add_model(parser)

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
    parser.add_argument("--marks", type=Path, metavar="FILE", help="or marks.json, from the page that `report` writes")
    detector.add_detector(parser)
    detector.add_voices(parser)
    options.add_pool(parser)
    options.add_output(parser)


def spot(args: Namespace) -> int:
    """Find keywords in recordings, and print their times and scores."""
    sources, spotter = options.find_sources(args), detector.make_spotter(args)
    require(not (args.explain and any(source.is_live for source in sources)), "--explain needs files")
    require(
        not (args.explain and (args.front_end or args.extract)),
        "--explain draws no front end; `enhance` the audio first",
    )
    require(
        not (args.explain and args.only_voices), "--explain draws every speaker's keywords; leave out --only-voices"
    )
    for source in sources if args.explain else ():
        check_output_file(_picture(source, sources), purpose=[Path(source.location)])
    output = printing.make_output(args, spotter, sources, args.split_channels)
    return printing.print_outcomes(output, _outcomes(args, spotter, sources, output))


def _outcomes(
    args: Namespace, spotter: "Spotter", sources: list["Source"], output: "Output"
) -> Iterator[tuple["Source", "Outcome"]]:
    from kwsdecode.decode.batch import Outcome, follow, spot_sources

    for is_live, group in groupby(sources, lambda source: source.is_live and not source.listed_as):
        if is_live:  # it may never end, so its detections are printed as they come
            options.print_lines_at_once()
            for source in group:
                for found in follow(spotter, source, args.split_channels, outcome := Outcome()):
                    output.add(source, *found)
                yield source, outcome
            continue
        files = list(group)
        for pair in zip(files, spot_sources(spotter, files, options.make_pool(args), args.split_channels), strict=True):
            yield pair
            if args.explain and not pair[1].error:
                _explain(spotter, pair[0], sources)


def _explain(spotter: "Spotter", source: "Source", sources: list["Source"]) -> None:
    from kwsdecode.tuning.explain import explain

    picture = _picture(source, sources)
    with output_file(picture, purpose=[Path(source.location)]):
        explain(spotter.clone(), source, picture)
    print(f"drew {picture}", file=sys.stderr)


def _picture(source: "Source", sources: list["Source"]) -> Path:
    namesakes = [other for other in sources if other.id == source.id]
    number = f".{namesakes.index(source) + 1}" if len(namesakes) > 1 else ""
    return Path(f"{source.id.replace('/', '_')}{number}.explain.png")


def enroll(args: Namespace) -> None:
    """Make a keyword, in any language, from a few recordings of it; or register a voice."""
    from kwsdecode.audio.files import find_audio
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.voices.voice import Voice

    require(
        not Path(args.name).is_file() or not Path(args.name).suffix, f"give a name before the clips, not {args.name}"
    )
    other = ".kw" if args.voice else ".voice"
    require(args.output.suffix != other, f"a {other} file is made {'without' if args.voice else 'with'} --voice")
    clips = find_audio(args.clips)
    with output_file(args.output, purpose=["voice" if args.voice else "keyword", args.name], inputs=clips):
        enrolment = (
            Voice.record(args.name, clips)
            if args.voice
            else Enrolment.record(args.name, clips, args.text, Model.load(args.model))
        )
        if not is_forced():
            _keep_earlier_recordings(args.output, enrolment)
        enrolment.save(args.output)
    print(f"{args.output}: '{args.name}', from {len(enrolment.clips)} clips")


def _keep_earlier_recordings(path: Path, enrolment: "Enrolment | Voice") -> None:
    """Copy the file to `PATH.~1~` or the next such name, if it may hold the only copy of a recording."""
    if not path.exists() or not path.stat().st_size:
        return
    earlier = type(enrolment).load(path)
    if {clip.tobytes() for clip in earlier.clips} <= {clip.tobytes() for clip in enrolment.clips}:
        return
    names = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    backup = next(name for name in names if not name.exists())
    shutil.copy2(path, backup)
    print(f"the earlier recordings are kept in {backup}", file=sys.stderr)


def check(args: Namespace) -> None:
    """Say how a keyword is pronounced, how often it would be missed, and what sounds like it."""
    from kwsdecode.lang.neighbours import sound_alikes

    args.keyword += args.text
    spotter = detector.make_spotter(args)
    model = spotter.model
    listed = [word for word in model.common_words if not model.units.is_guessed(word)]  # guessing takes seconds
    for keyword, threshold in zip(spotter.keywords, spotter.thresholds, strict=True):
        print(keyword.text)
        for word, spellings in zip(keyword.words, keyword.spellings, strict=True):
            ways = " | ".join(" ".join(model.units.names[unit] for unit in spelling) for spelling in spellings)
            guessed = spotter.units.is_guessed(word)
            print(
                f"  {word}: {ways}" + ("  (guessed from its spelling; correct it with --pronounce)" if guessed else "")
            )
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
