"""The `kwsdecode` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kwsdecode import outputs
from kwsdecode.cli import options
from kwsdecode.errors import InputError

COMMAND_MODULES = (
    *(f"cli.{name}" for name in "spot voices live archive deploy stages_training".split()),
    *(f"cli.{name}" for name in "alignment corpus_check tuning stages_scoring".split()),
    *(
        f"recipes.{name}.cli"
        for name in "size_sweep word_embeddings query_by_example wake_word speech_commands target_speaker".split()
    ),
)
EXTRA_FOR_MODULE = {
    "torch": "train",
    "lhotse": "train",
    "scipy": "train",
    "espeakng_loader": "synth",
    "transformers": "label",
    "onnx": "onnx",
    "distributed": "dask",
    "anyascii": "train",
    **dict.fromkeys(("sklearn", "snowballstemmer", "rapidfuzz", "pyroomacoustics", "pyannote"), "research"),
    "sounddevice": "live",
    "wyoming": "live",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:  # this is a process of its own, so spare it the collector's passes over its many imports
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    parser = Parser(
        prog="kwsdecode", description="Spot typed or enrolled keywords in speech, and train the models that do it."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMAND_MODULES:
        import_module(f"kwsdecode.{module}").add_commands(commands)
    args = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kwsdecode").setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name or keyword that the terminal lacks must not stop a batch
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with outputs.running(args.command_name, options.input_paths(args), args.force):
            status = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        sys.exit(f"kwsdecode: {error}")
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"kwsdecode: {error.filename}: {error.strerror}" if error.filename else f"kwsdecode: {error}")
    except ModuleNotFoundError as error:
        if (missing := (error.name or "").partition(".")[0]) not in EXTRA_FOR_MODULE:
            raise
        sys.exit(f"kwsdecode: this needs {missing}; install kwsdecode's [{EXTRA_FOR_MODULE[missing]}] extra")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(status or 0)
