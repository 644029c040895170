"""What is said after a keyword, for a larger recogniser."""

import io
import logging
import os
import re
import shlex
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.spotter import Detection
from kwsdecode.errors import InputError, require

MOST_RUNNING_COMMANDS = 8
log = logging.getLogger(__name__)


@dataclass
class _Request:
    keyword: str
    missing: int  # samples
    parts: list[np.ndarray] = field(default_factory=list)


class Requests:
    """Saves each in `folder` and gives it to `command`, where these are given. With neither, it keeps nothing."""

    def __init__(self, seconds: float, folder: Path | None, command: str | None) -> None:
        self._samples, self._folder = int(seconds * SAMPLE_RATE), folder
        self._command = _words_of(command) if command is not None else None
        self._open: list[_Request] = []
        self._running: list[threading.Thread] = []
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def begin(self, detection: Detection, recent: RecentAudio) -> None:
        """From the keyword's end, which lies a moment in the past."""
        if self._folder or self._command:
            self._open.append(request := _Request(detection.keyword, self._samples))
            self._extend(request, recent.between(round(detection.end * SAMPLE_RATE), recent.end))

    def hear(self, samples: np.ndarray) -> None:
        for request in list(self._open):
            self._extend(request, as_floats(samples))

    def close(self) -> None:
        for request in list(self._open):
            self._deliver(request)
        for thread in self._running:
            thread.join()

    def _extend(self, request: _Request, samples: np.ndarray) -> None:
        request.parts.append(samples[: request.missing])
        request.missing -= len(request.parts[-1])
        if not request.missing:
            self._deliver(request)

    def _deliver(self, request: _Request) -> None:
        self._open = [other for other in self._open if other is not request]
        soundfile.write(wav := io.BytesIO(), np.concatenate(request.parts).clip(-1, 1), SAMPLE_RATE, format="WAV")
        if self._folder:
            name = re.sub(r"\W+", "_", request.keyword)[:40]
            with (self._folder / f"{datetime.now():%Y-%m-%d_%H%M%S.%f}-{name}.wav").open("xb") as file:
                file.write(wav.getvalue())
        self._running = [thread for thread in self._running if thread.is_alive()]
        if len(self._running) >= MOST_RUNNING_COMMANDS:
            log.warning("the command was not run for '%s': %d are still running", request.keyword, len(self._running))
        elif self._command:
            self._running.append(threading.Thread(target=_run, args=(self._command, request.keyword, wav.getvalue())))
            self._running[-1].start()


def _words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot read the command {command!r} ({error})") from error
    require(bool(words and shutil.which(words[0])), f"the command {command!r} does not begin with a program")
    require(
        not {"|", ">", ">>", "&&", ";"} & set(words), f"no shell runs the command; write sh -c {shlex.quote(command)}"
    )
    return words


def _run(command: list[str], keyword: str, wav: bytes) -> None:
    if status := subprocess.run(command, input=wav, env=os.environ | {"KWSDECODE_KEYWORD": keyword}).returncode:
        log.warning("%s ended with status %d", command[0], status)
