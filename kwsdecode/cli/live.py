"""Commands for people who build a voice assistant."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import detector, options
from kwsdecode.errors import require
from kwsdecode.outputs import claim_database

if TYPE_CHECKING:
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.live.keywords import Keywords
    from kwsdecode.live.waking import Waking

MOST_FOLLOWING_SECONDS = 600
log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, listen)
    add = parser.add_argument
    detector.add_detector(parser)
    detector.add_voices(parser)
    add("--device", metavar="NUMBER|NAME", help="(default: the system's)")
    add("--list-devices", action="store_true")
    add("--format", choices=options.LINE_FORMATS, default="table")
    add("--save", type=Path, metavar="DIR", help="save the audio that follows each keyword here")
    add("--then", metavar="COMMAND", help="give that audio to this program, as WAV on its standard input")
    add("--following", type=options.positive, default=5.0, metavar="SECONDS", help="of that audio (default 5)")
    _add_waking(parser)

    parser = options.add_command(commands, serve)
    add = parser.add_argument
    detector.add_detector(parser)
    detector.add_voices(parser)
    add("--uri", default="tcp://127.0.0.1:10400", help="or unix://PATH (default: %(default)s, this machine only)")
    add("--language", default="en", help="that clients are told (default: en)")
    add("--most-clients", type=options.count, default=500, metavar="N", help="(default: 500)")
    add("--zeroconf", nargs="?", const="", metavar="NAME", help="announce the server, so that Home Assistant finds it")
    _add_waking(parser)


def _add_waking(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--cooldown",
        type=options.seconds,
        default=0.0,
        metavar="SECONDS",
        help="ignore a keyword this long after it fires",
    )
    add("--keep", type=Path, metavar="FILE.db", help="keep the audio of each detection in this database, for `report`")
    options.declare_output(parser, "keep")


@contextmanager
def _waking(args: Namespace) -> Iterator["Waking"]:
    from kwsdecode.live.waking import Waking

    if not args.keep:
        yield Waking(args.cooldown)
        return
    from kwsdecode.archive.hits import SCHEMA
    from kwsdecode.archive.wakes import keeping_wakes

    claim_database(args.keep, SCHEMA.application_id, SCHEMA.name)
    with keeping_wakes(args.keep) as keeper:
        yield Waking(args.cooldown, keeper)


def followed_keywords(args: Namespace) -> "Keywords":
    from kwsdecode.live.keywords import Keywords

    return Keywords(detector.make_spotter(args), partial(_spotter_after_edit, args), detector.detector_files(args))


def _spotter_after_edit(args: Namespace) -> "Spotter | None":
    """An empty keyword file is a mistake at the start, but later it means that its keywords were deleted."""
    from kwsdecode.lang.keyword_file import EmptyListError, KeywordList

    listed = KeywordList()
    files = []
    for path in args.keywords:
        with suppress(EmptyListError):
            listed.read(path)
            files.append(path)
    if args.keywords and not (listed.rates or args.keyword or args.kwlist or args.enrolled):
        return None
    return detector.make_spotter(Namespace(**vars(args) | {"keywords": files}))


def listen(args: Namespace) -> None:
    """Spot keywords on a microphone. No audio is kept or sent anywhere unless you ask."""
    from kwsdecode.live import microphone

    devices = microphone.input_devices()
    if args.list_devices:
        print("\n".join(f"{device['index']:3}  {device['name']}" for device in devices))
        return

    from kwsdecode.audio.source import Source
    from kwsdecode.formats.output import OUTPUTS
    from kwsdecode.live import listen as listening
    from kwsdecode.live.requests import Requests

    require(args.following <= MOST_FOLLOWING_SECONDS, f"--following is at most {MOST_FOLLOWING_SECONDS} seconds")
    keywords = followed_keywords(args)
    requests = Requests(args.following, args.save, args.then)
    source = Source("microphone")
    output = OUTPUTS[args.format](keywords.spotter.names, [source], speakers=keywords.spotter.speakers)
    options.print_lines_at_once()
    with _waking(args) as waking:
        log.info("listening; Ctrl-C stops")
        listening.listen(microphone.record(args.device), keywords, waking, requests, partial(output.add, source, 1))


def serve(args: Namespace) -> None:
    """Serve the Wyoming wake-word protocol, for Home Assistant and its satellites."""
    import asyncio

    from kwsdecode.live.server import Server

    keywords = followed_keywords(args)
    keywords.remember_across_restarts([*args.keywords, *filter(None, [args.kwlist])])
    with _waking(args) as waking:
        asyncio.run(Server(keywords, args.language, args.most_clients, waking).run(args.uri, args.zeroconf))
