"""The command that finds keywords in recordings."""

import os
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.audio.urls import URL, hide_secrets
from kwsdecode.cli import detector, options, printing
from kwsdecode.errors import require
from kwsdecode.outputs import check_output_file, output_file

if TYPE_CHECKING:
    from kwsdecode.audio.source import Source
    from kwsdecode.decode.batch import Outcome
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.formats.clips import Clips
    from kwsdecode.formats.output import Output

MOST_CONTEXT_SECONDS = 600
INTERRUPTED = 130  # the exit status after Ctrl-C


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
    add = parser.add_argument
    add("--clips", type=Path, metavar="DIR", help="save each detection's audio in this folder")
    add("--supercut", type=Path, metavar="FILE", help="join those clips in one .wav, .flac, .mp3 or .ogg file")
    add("--context", type=options.seconds, metavar="SECONDS", help="that a clip has on each side (default 1)")
    options.declare_output(parser, "explain", "clips", "supercut")


def spot(args: Namespace) -> int:
    """Find keywords in recordings, and print their times and scores."""
    sources = options.find_sources(args)
    spotter = detector.make_spotter(args)
    pictures = _pictures(args, sources) if args.explain else {}
    output = printing.make_output(args, spotter, sources, args.split_channels)

    def search(clips: "Clips | None") -> int:
        return printing.print_outcomes(output, _outcomes(args, spotter, sources, output, pictures, clips))

    if args.clips or args.supercut:
        return _search_with_clips(args, sources, search)
    require(args.context is None, "--context needs --clips or --supercut")
    return search(None)


def _search_with_clips(args: Namespace, sources: list["Source"], search: Callable[["Clips"], int]) -> int:
    """Ctrl-C is the only way to end a stream, so it keeps the clips that there are by then."""
    from kwsdecode.formats.clips import Clips, supercut_file
    from kwsdecode.stage import run_stage

    context = 1.0 if args.context is None else args.context
    require(context <= MOST_CONTEXT_SECONDS, f"--context is at most {MOST_CONTEXT_SECONDS} seconds")
    files = options.files_of(sources)
    if args.clips:
        _require_apart(args.clips, [*files, *filter(os.path.isdir, args.audio)])
    status = INTERRUPTED

    def fill(folder: Path | None) -> None:
        nonlocal status
        clips = Clips(context, folder, supercut)
        with suppress(KeyboardInterrupt):
            status = search(clips)
        require(status == 0 or clips.count > 0, "no clip was made, so any earlier ones stay as they were")

    with ExitStack() as writing:
        supercut = None
        if args.supercut:
            purpose = [hide_secrets(name) if URL.match(name) else Path(name) for name in args.audio]
            writing.enter_context(output_file(args.supercut, purpose, files))
            supercut = writing.enter_context(supercut_file(args.supercut))
        if args.clips:
            run_stage(args.clips, {"context": context, "began": time.time()}, [], fill)  # never up to date
        else:
            fill(None)
    return status


def _require_apart(folder: Path, inputs: list[Path | str]) -> None:
    """Clips among the recordings would be searched by the next run."""
    clips = folder.resolve()
    for path in inputs:
        overlaps = clips.is_relative_to(Path(path).resolve()) or Path(path).resolve().is_relative_to(clips)
        require(not overlaps, f"--clips {folder} overlaps the input {path}; choose another place")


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
    args: Namespace,
    spotter: "Spotter",
    sources: list["Source"],
    output: "Output",
    pictures: dict["Source", Path],
    clips: "Clips | None",
) -> Iterator[tuple["Source", "Outcome"]]:
    from kwsdecode.decode.batch import Outcome, follow, spot_sources

    apart = args.split_channels
    # Clips are cut from a second reading of a file, but a stream can be read only once.
    for is_live, group in groupby(sources, lambda source: source.is_live and bool(clips or not source.listed_as)):
        if is_live:  # it may never end, so its detections are printed as they come
            options.print_lines_at_once()
            for source in group:
                outcome = Outcome()
                for found in (clips.follow if clips else follow)(spotter, source, apart, outcome):
                    output.add(source, *found)
                yield source, outcome
            continue
        files = list(group)
        outcomes = spot_sources(spotter, files, options.make_pool(args), apart)
        for source, outcome in zip(files, outcomes, strict=True):
            if clips:
                clips.cut_from_file(source, apart, outcome)
            yield source, outcome
            if pictures and not outcome.error:
                _explain(spotter, source, pictures[source])


def _explain(spotter: "Spotter", source: "Source", picture: Path) -> None:
    from kwsdecode.tuning.explain import explain

    with output_file(picture, purpose=[Path(source.location)]):
        explain(spotter.clone(), source, picture)
    print(f"drew {picture}", file=sys.stderr)
