"""The `kwsdecode` command. Each subcommand imports what it needs when it runs, so that it starts quickly."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from kwsdecode import outputs
from kwsdecode.audio.urls import hide_secrets
from kwsdecode.cli import catalogue, options
from kwsdecode.errors import InputError

HELP = """\
usage: kwsdecode COMMAND [OPTION...]

Spot typed or enrolled keywords in speech, and train the models that do it.

{commands}

`kwsdecode COMMAND --help` describes a command and its options.
`kwsdecode --version` prints the version.
"""
EXTRA_FOR_MODULE = {
    "torch": "train",
    "lhotse": "train",
    "scipy": "train",
    "espeakng_loader": "synth",
    "transformers": "label",
    "onnx": "onnx",
    "distributed": "dask",
    "anyascii": "train",
    "praatio": "train",
    **dict.fromkeys(("sklearn", "rapidfuzz"), "train"),
    **dict.fromkeys(("snowballstemmer", "pyroomacoustics", "pyannote"), "research"),
    "sounddevice": "live",
    "wyoming": "live",
    "zeroconf": "live",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {hide_secrets(message)} (see --help)\n")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is not None:
        sys.exit(_run(arguments))
    # This is a process of its own, so spare it the collector's passes over its many imports.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    status = 1
    atexit.register(lambda: _abandon_threads(status))  # registered early, so it runs after other libraries' handlers
    status = _run(sys.argv[1:])
    sys.exit(status)


def _abandon_threads(status: int) -> None:
    """End the process here if worker threads are still busy, as they are after Ctrl-C, an error or a closed pipe.

    A normal shutdown would free the compiled kernels and the audio decoders while those threads run in them, and crash.
    """
    if threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)


def _run(arguments: Sequence[str]) -> int:
    """Returns the exit status, having turned each failure that is not a bug into one line."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kwsdecode").setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name or keyword that the terminal lacks must not stop a batch
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parse(arguments)
        with outputs.running(args.command_name, options.input_paths(args), args.force):
            status = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if (missing := (error.name or "").partition(".")[0]) not in EXTRA_FOR_MODULE:
            raise
        return _fail(f"this needs {missing}; install kwsdecode's [{EXTRA_FOR_MODULE[missing]}] extra")
    except KeyboardInterrupt:
        return 130
    return status or 0


def _fail(message: str) -> int:
    print(f"kwsdecode: {hide_secrets(message)}", file=sys.stderr)
    return 1


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """The arguments of one command, with its function as `run`. Only that command's module is imported."""
    parser = Parser(prog="kwsdecode")
    first = arguments[0] if arguments else None
    if first is None:
        parser.error("give a command")
    if first in ("-h", "--help"):
        print(HELP.format(commands=catalogue.overview()), end="", flush=True)
        parser.exit()
    if first == "--version":
        from importlib.metadata import version

        print(f"kwsdecode {version('kwsdecode')}")
        parser.exit()
    if first not in catalogue.MODULES:
        from difflib import get_close_matches

        advice = "".join(f"; did you mean '{name}'?" for name in get_close_matches(first, catalogue.MODULES, n=1))
        parser.error(f"there is no command '{first}'{advice}")
    import_module(f"kwsdecode.{catalogue.MODULES[first]}").add_commands(parser.add_subparsers())
    return parser.parse_args(arguments)
