"""Commands for people who monitor broadcasts or search an archive."""

import json
import logging
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import detector, live, options, printing
from kwsdecode.outputs import claim_database

if TYPE_CHECKING:
    from kwsdecode.decode.spotter import Spotter

log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, monitor)
    add = parser.add_argument
    add("audio", nargs="+", help="folders, files or stream URLs, or - for standard input")
    add("--database", "--db", "-o", type=Path, default=Path("hits.db"), metavar="FILE", help="(default: hits.db)")
    options.declare_output(parser, "database")
    add("--once", action="store_true", help="stop when all that is there has been heard")
    add("--format", choices=options.LINE_FORMATS, default="table")
    options.add_raw(parser)
    options.add_jobs(parser)
    detector.add_detector(parser)

    parser = options.add_command(commands, index)
    options.add_audio(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the index to make or add to")
    options.declare_output(parser)
    parser.add_argument("--keep-deleted", action="store_true", help="keep recordings whose files have been deleted")
    options.add_model(parser)
    options.add_jobs(parser)

    parser = options.add_command(commands, search)
    parser.add_argument("index", type=Path, help="from `index`")
    detector.add_detector(parser, typed_only=True)
    printing.add_format(parser)
    options.add_jobs(parser)

    parser = options.add_command(commands, score)
    for name in ("ecf", "rttm", "kwlist", "kwslist"):
        parser.add_argument(f"--{name}", type=Path, required=True, metavar="FILE")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def monitor(args: Namespace) -> int:
    """Follow folders and streams, and record hits with their clips in SQLite. Run it again to resume."""
    from kwsdecode.archive import monitor as monitoring
    from kwsdecode.archive.hits import SCHEMA
    from kwsdecode.audio.source import Source
    from kwsdecode.formats.output import OUTPUTS

    named = [Source("-", "stdin") if name == "-" else Source.of(name) for name in args.audio]
    sources = [replace(source, raw=options.raw_form(args)) for source in named]
    keywords = live.followed_keywords(args)
    output = OUTPUTS[args.format](keywords.names, sources)
    claim_database(args.database, SCHEMA.application_id, SCHEMA.name)
    options.print_lines_at_once()
    try:
        fine = monitoring.monitor(
            sources, keywords, args.database, lambda s, d: output.add(s, 1, d), args.once, args.jobs
        )
    except KeyboardInterrupt:
        log.info("%s", monitoring.summary(args.database))
        raise
    log.info("%s", monitoring.summary(args.database))
    return 0 if fine else 1


def index(args: Namespace) -> int:
    """Keep what the network makes of an archive, so that `search` finds any keyword without the audio."""
    from kwsdecode.archive.index import SCHEMA, build_index
    from kwsdecode.audio.urls import URL
    from kwsdecode.runtime.bundle import Model

    sources = options.find_sources(args)
    model = Model.load(args.model)
    claim_database(args.output, SCHEMA.application_id, SCHEMA.name, options.files_of(sources))
    folders = (
        [] if args.keep_deleted else [Path(name) for name in args.audio if not URL.match(name) and Path(name).is_dir()]
    )
    status = 0
    for error in build_index(args.output, sources, model, args.jobs, folders):
        print(f"kwsdecode: {error}", file=sys.stderr)
        status = 1
    return status


def search(args: Namespace) -> int:
    """Find keywords in an index, as `spot --second-pass none` would in its audio."""
    from kwsdecode.archive.search import IndexSearch
    from kwsdecode.runtime.bundle import Model

    def spotter_for(model: Model) -> "Spotter":
        return detector.make_spotter(Namespace(**vars(args) | {"model": model}))

    searching = IndexSearch(args.index, Model.load(args.model), spotter_for)
    sources = [recording.source for recording in searching.recordings]
    output = printing.make_output(args, searching.spotter, sources, apart=False)
    return printing.print_outcomes(output, searching.outcomes(args.jobs))


def score(args: Namespace) -> None:
    """Score a kwslist as NIST does: actual and maximum term-weighted value."""
    from kwsdecode.formats import nist
    from kwsdecode.scoring import twv

    kwlist = nist.read_kwlist(args.kwlist)
    reference = twv.Reference(nist.read_ecf(args.ecf), nist.read_rttm(args.rttm), kwlist.lowercase)
    figures = twv.term_weighted_value(reference, kwlist, nist.read_kwslist(args.kwslist))
    if args.format == "json":
        print(json.dumps(figures))
    else:
        for name, value in figures.items():
            print(f"{name:15}{value:.4f}" if isinstance(value, float) else f"{name:15}{value}")
