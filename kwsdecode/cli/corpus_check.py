"""`data check`: find the bad clips of a corpus."""

import json
import sys
from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options


def add_commands(commands: Any) -> None:
    about = "Look after a corpus of clips."
    data_commands = commands.add_parser("data", help=about, description=about)
    parser = options.add_command(data_commands.add_subparsers(metavar="COMMAND", required=True), check)
    add = parser.add_argument
    add("corpus", type=Path, help="a folder with a subfolder of clips for each class")
    add("--cut", type=Path, metavar="DIR", help="also write each readable clip's loudest second here")
    options.declare_output(parser, "cut")
    add("--format", choices=("table", "jsonl"), default="table")
    options.add_jobs(parser)


def check(args: Namespace) -> None:
    """List the clips that are silent, quiet, clipped or probably mislabelled. The originals are never altered."""
    from kwsdecode.corpora.check import check_clips, write_loudest_seconds
    from kwsdecode.corpora.clips import labelled_clips
    from kwsdecode.formats.output import printable
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.stage import run_stage

    clips = labelled_clips(args.corpus)
    found = check_clips(clips, Model.load(), args.jobs)
    for each in found:
        for problem, evidence in each.problems.items():
            row = {"file": str(each.clip.path), "problem": problem, "evidence": evidence}
            print(json.dumps(row) if args.format == "jsonl" else printable(f"{problem:13}{each.clip.path}: {evidence}"))
    counts = Counter(problem for each in found for problem in each.problems)
    summary = ", ".join(f"{count} {problem}" for problem, count in counts.items())
    print(f"{len(clips)} clips: {summary or 'no problems'}", file=sys.stderr)
    if args.cut:
        unreadable = {each.clip for each in found if "unreadable" in each.problems}
        readable = [clip for clip in clips if clip not in unreadable]
        run_stage(args.cut, {}, [args.corpus], partial(write_loudest_seconds, readable, args.corpus))
