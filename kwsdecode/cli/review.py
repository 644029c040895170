"""Commands for people who work through the hits in a database."""

import argparse
import math
from argparse import Namespace
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.outputs import output_file

DATABASE_HELP = "from `monitor`, or from `listen` or `serve` with --keep"


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, report)
    add = parser.add_argument
    add("database", type=Path, help=DATABASE_HELP)
    add("-o", "--output", type=Path, default=Path("report.html"), metavar="FILE", help=".html or .csv (%(default)s)")
    options.declare_output(parser)
    add("-k", "--keyword", action="append", default=[], metavar="TEXT", help="only this keyword; repeatable")
    add("--since", type=_time, default=-math.inf, metavar="TIME", help="such as 2026-03-01 or '2026-03-01 14:00'")
    add("--until", type=_time, default=math.inf, metavar="TIME", help="the first moment to leave out")

    parser = options.add_command(commands, marks)
    parser.add_argument("database", type=Path, help=DATABASE_HELP)
    parser.add_argument("files", type=Path, nargs="*", metavar="marks.json", help='from "Export marks" on its page')


def _time(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"write it as 2026-03-01 or '2026-03-01 14:00', not {text}") from error


def report(args: Namespace) -> None:
    """Write a page on which to listen to a database's hits and mark them right or wrong, or write them as CSV."""
    from kwsdecode.archive.page import MOST_HITS, write_page
    from kwsdecode.archive.review import Review
    from kwsdecode.archive.spreadsheet import write_csv

    suffix = args.output.suffix.lower()
    require(suffix in (".html", ".htm", ".csv"), "the output's name must end in .html or .csv")
    require(args.since < args.until, "--until must be later than --since")
    period = args.since, args.until
    clip_folder = None
    with output_file(args.output, purpose=[args.database]):
        if suffix == ".csv":
            review = Review.read(args.database, args.keyword, period)
            write_csv(review, args.output)
        else:
            review = Review.read(args.database, args.keyword, period, MOST_HITS)
            clip_folder = write_page(review, args.output)
    print(f"{args.output}: {len(review.hits)} hits")
    if clip_folder:
        print(f"Their clips are in {clip_folder}, which must stay beside the page.")


def marks(args: Namespace) -> None:
    """Store marks from the review page in their database, and count the marks that it holds."""
    from kwsdecode.archive.review import Review
    from kwsdecode.archive.spreadsheet import local_time
    from kwsdecode.archive.stored_marks import store_marks
    from kwsdecode.formats.output import printable

    for stored in store_marks(args.database, args.files):
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in stored.outcomes.most_common())
        print(f"{stored.file}: {outcomes or 'no marks'}")
        for hit in stored.disagreements:
            print(printable(f"  {local_time(hit['time'])}  {hit['keyword']}: stays marked {hit['mark']}"))
    hits = Review.read(args.database).hits
    counts = Counter(hit["mark"] for hit in hits)
    print(f"{args.database}: {counts['right']} right, {counts['wrong']} wrong, {counts[None]} unmarked")
    if disputed := sum(hit.get("disputed") is not None for hit in hits):
        print(f"To settle the {disputed} in disagreement, mark them on a new page from `report`, and store its marks.")
