"""The command that finds keywords in recordings."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import detector, options, printing
from kwsdecode.errors import require
from kwsdecode.outputs import check_output_file, output_file

if TYPE_CHECKING:
    from kwsdecode.audio.source import Source
    from kwsdecode.decode.batch import Outcome
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.formats.output import Output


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


def spot(args: Namespace) -> int:
    """Find keywords in recordings, and print their times and scores."""
    sources = options.find_sources(args)
    spotter = detector.make_spotter(args)
    pictures = _pictures(args, sources) if args.explain else {}
    output = printing.make_output(args, spotter, sources, args.split_channels)
    return printing.print_outcomes(output, _outcomes(args, spotter, sources, output, pictures))


def _pictures(args: Namespace, sources: list["Source"]) -> dict["Source", Path]:
    """The file that --explain will draw for each source. Sources with the same name are numbered."""
    require(not any(source.is_live for source in sources), "--explain needs files")
    require(not (args.front_end or args.extract), "--explain draws no front end; `enhance` the audio first")
    require(not args.only_voices, "--explain draws every speaker's keywords; leave out --only-voices")
    names = {source: source.id.replace("/", "_") for source in sources}
    namesakes = Counter(names.values())
    numbered: Counter[str] = Counter()
    pictures = {}
    for source, name in names.items():
        numbered[name] += 1
        number = f".{numbered[name]}" if namesakes[name] > 1 else ""
        pictures[source] = Path(f"{name}{number}.explain.png")
        check_output_file(pictures[source], purpose=[Path(source.location)])
    return pictures


def _outcomes(
    args: Namespace, spotter: "Spotter", sources: list["Source"], output: "Output", pictures: dict["Source", Path]
) -> Iterator[tuple["Source", "Outcome"]]:
    from kwsdecode.decode.batch import Outcome, follow, spot_sources

    for is_live, group in groupby(sources, lambda source: source.is_live and not source.listed_as):
        if is_live:  # it may never end, so its detections are printed as they come
            options.print_lines_at_once()
            for source in group:
                outcome = Outcome()
                for found in follow(spotter, source, args.split_channels, outcome):
                    output.add(source, *found)
                yield source, outcome
            continue
        files = list(group)
        outcomes = spot_sources(spotter, files, options.make_pool(args), args.split_channels)
        for source, outcome in zip(files, outcomes, strict=True):
            yield source, outcome
            if pictures and not outcome.error:
                _explain(spotter, source, pictures[source])


def _explain(spotter: "Spotter", source: "Source", picture: Path) -> None:
    from kwsdecode.tuning.explain import explain

    with output_file(picture, purpose=[Path(source.location)]):
        explain(spotter.clone(), source, picture)
    print(f"drew {picture}", file=sys.stderr)
