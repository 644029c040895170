"""Printing the detections of many recordings, for `spot` and `search`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from kwsdecode.cli import detector, options
from kwsdecode.errors import require

if TYPE_CHECKING:
    from kwsdecode.audio.source import Source
    from kwsdecode.decode.batch import Outcome
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.formats.output import Output


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=(*options.LINE_FORMATS, "ctm", "audacity", "kwslist"), default="table")
    parser.add_argument(
        "--list-down-to", type=options.positive, metavar="R", help="in a kwslist, add hits down to this rate, as NO"
    )


def make_output(args: Namespace, spotter: "Spotter", sources: Sequence["Source"], apart: bool) -> "Output":
    from kwsdecode.decode.spotter import score_threshold
    from kwsdecode.formats.output import OUTPUTS, Kwslist

    output = OUTPUTS[args.format](spotter.names, sources, apart, spotter.speakers)
    require(args.format == "kwslist" or not args.list_down_to, "--list-down-to needs --format kwslist")
    if isinstance(output, Kwslist):
        output.kwlist = detector.read_kwlist(args)
        output.least_scores = dict(zip(spotter.names, spotter.thresholds, strict=True))
    if args.list_down_to:
        spotter.set_thresholds([min(score_threshold(args.list_down_to), least) for least in spotter.thresholds])
    return output


def print_outcomes(output: "Output", outcomes: Iterable[tuple["Source", "Outcome"]]) -> int:
    """Print each recording's detections and error, and return the exit status."""
    from kwsdecode.formats.output import Table

    any_failed = False
    any_read = False
    for source, outcome in outcomes:
        for channel, detection in outcome.found:
            output.add(source, channel, detection)
        sys.stdout.flush()
        if outcome.error:
            print(f"kwsdecode: {outcome.error}", file=sys.stderr)
            any_failed = True
        else:
            any_read = True
    output.close()
    if any_read and not output.count and isinstance(output, Table):
        print("no keywords found", file=sys.stderr)
    return 1 if any_failed else 0
