"""Arguments that several commands share."""

import argparse
import io
import math
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kwsdecode.audio.pcm import Pcm
    from kwsdecode.audio.source import Source
    from kwsdecode.parallel import Pool
    from kwsdecode.train.job import TrainingData

Command = Callable[[argparse.Namespace], int | None]

BUNDLE_SUFFIXES = (".json", ".npz", ".txt", ".gz", ".onnx", ".model")
LINE_FORMATS = ("table", "jsonl", "csv")
RAW_SUBTYPES = {"s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT", "u8": "PCM_U8"}
RAW_SUBTYPES |= {"mulaw": "ULAW", "alaw": "ALAW"}


def add_command(commands: Any, run: Command, name: str | None = None) -> argparse.ArgumentParser:
    """The function's name and docstring are the command's. It must also be listed in catalogue.py."""
    summary = (run.__doc__ or "").partition("\n")[0]
    parser = commands.add_parser(name or run.__name__.replace("_", "-"), help=summary, description=run.__doc__)
    parser.set_defaults(run=run, command_name=parser.prog.partition(" ")[2], output_arguments=(), force=False)
    return parser


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to make")
    declare_output(parser)


def declare_output(parser: argparse.ArgumentParser, *arguments: str) -> None:
    """Say which arguments the command writes to, by default `output`, and add --force. Every other path is an input."""
    parser.set_defaults(output_arguments=arguments or ("output",))
    parser.add_argument("--force", action="store_true", help="replace an output that was made by or for something else")


def input_paths(args: argparse.Namespace) -> list[Path]:
    """The files and folders that a command's arguments name, but for its output."""
    paths = []
    for name, given in vars(args).items():
        for value in given if isinstance(given, list) else [given]:
            if name not in args.output_arguments and (isinstance(value, Path) or name == "audio"):
                paths.append(Path(value))
    if model := getattr(args, "model", None):
        paths += [path for path in model.glob("*") if path.suffix in BUNDLE_SUFFIXES]
    return paths


def files_of(sources: Iterable["Source"]) -> list[Path]:
    return [Path(source.location) for source in sources if source.kind == "file"]


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, action="append", default=[], metavar="YAML", help="settings; repeatable")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="override one setting")


def add_audio(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that name recordings, which find_sources turns into a list."""
    what = "files, folders, URLs, wav.scp or Lhotse manifests, or - for standard input"
    parser.add_argument("audio", nargs="+", help=what)
    add_allow_commands(parser)
    add_raw(parser)


def add_allow_commands(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-commands", action="store_true", help="run the shell commands in a wav.scp or manifest")


def add_raw(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--raw", choices=RAW_SUBTYPES, help="standard input, and .raw or .pcm files, hold bare samples of this kind")
    add("--sample-rate", type=count, metavar="HZ", help="of those samples (default 16000)")
    add("--channels", type=count, metavar="N", help="of those samples (default 1)")


def raw_form(args: argparse.Namespace) -> "Pcm | None":
    from kwsdecode.audio import SAMPLE_RATE
    from kwsdecode.audio.pcm import Pcm
    from kwsdecode.errors import require

    require(args.raw or not (args.sample_rate or args.channels), "--sample-rate and --channels need --raw")
    return Pcm(args.sample_rate or SAMPLE_RATE, args.channels or 1, RAW_SUBTYPES[args.raw]) if args.raw else None


def find_sources(args: argparse.Namespace) -> list["Source"]:
    from kwsdecode.audio import lists

    return lists.find_sources(args.audio, args.allow_commands, raw_form(args))


def add_jobs(parser: argparse.ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser.add_argument("--jobs", type=count, default=cores, metavar="N", help="(default: one for each core)")


def add_pool(parser: argparse.ArgumentParser) -> None:
    add_jobs(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster, such as tcp://HOST:8786")


def make_pool(args: argparse.Namespace) -> "Pool":
    from kwsdecode.parallel import Pool

    return Pool(args.jobs, args.scheduler)


def training_data(args: argparse.Namespace) -> "TrainingData":
    from kwsdecode.train.job import TrainingData

    args = with_absolute_paths(args)
    return TrainingData(args.lang, args.lm, args.speech, args.noise, args.alignments)


def with_absolute_paths(args: argparse.Namespace) -> argparse.Namespace:
    """A copy of the arguments that holds on a cluster, whose workers have working directories of their own."""

    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(absolute, value))
        return value.absolute() if isinstance(value, Path) else value

    return argparse.Namespace(**{name: absolute(value) for name, value in vars(args).items()})


def is_from_features(path: Path) -> bool:
    return (path / "00000.npy").exists()


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model bundle (default: the bundled English model)")


def add_aligned_speech(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("speech", type=Path, nargs="+", help="folders from `features`")
    parser.add_argument("--alignments", type=Path, nargs="+", required=True, metavar="DIR", help="from `align`")
    parser.add_argument("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")


def add_impulses(parser: argparse.ArgumentParser) -> None:
    what = "measured impulse responses of rooms and loudspeakers"
    parser.add_argument("--impulses", type=Path, nargs="*", default=[], metavar="DIR", help=what)


def add_rates(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rates", type=positive, nargs="+", default=[1.0, 0.5], metavar="R", help="false alarms per hour to report at"
    )


def print_lines_at_once() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)


def command_line() -> str:
    return shlex.join(["kwsdecode", *sys.argv[1:]])


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be more than 0, not {text}")
    return float(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be 0 or more, not {text}")
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and less than 1, not {text}")
    return float(text)
