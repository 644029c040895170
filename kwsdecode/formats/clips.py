"""Detections as audio: a file for each, and one file that joins them all."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_channels
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.audio.source import Source
from kwsdecode.decode.batch import Found, Outcome, follow
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError, require
from kwsdecode.storage import replacing

SUPERCUT_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg")
PAUSE_SECONDS = 0.3  # between the clips of a supercut
MOST_NAME_CHARACTERS = 25  # for each text in a clip's name, so that it fits in 255 bytes in any script


@contextmanager
def supercut_file(path: Path) -> Iterator[soundfile.SoundFile]:
    require(path.suffix.lower() in SUPERCUT_SUFFIXES, f"{path}: its name must end in {' or '.join(SUPERCUT_SUFFIXES)}")
    with replacing(path) as temporary:
        temporary.touch()  # which names the cause, as libsndfile would not, if the folder cannot be written to
        with soundfile.SoundFile(temporary, "w", SAMPLE_RATE, 1) as supercut:
            yield supercut
            if not supercut.frames:  # some formats cannot be empty
                supercut.write(_pause())


def _pause() -> np.ndarray:
    return np.zeros(round(PAUSE_SECONDS * SAMPLE_RATE), np.float32)


def _for_name(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:MOST_NAME_CHARACTERS]


class Clips:
    """Saves each detection in `folder` and adds it to `supercut`, where these are given, in the order of printing."""

    def __init__(self, context_seconds: float, folder: Path | None, supercut: soundfile.SoundFile | None) -> None:
        self._context = context_seconds
        self._folder = folder
        self._supercut = supercut
        self.count = 0

    def follow(self, spotter: Spotter, source: Source, apart: bool, outcome: Outcome) -> Iterator[Found]:
        """Yield a stream's detections as they are settled, and cut their clips as the audio goes by."""
        memory_seconds = spotter.memory_seconds + spotter.most_delay_seconds
        cutter = _Cutter(source, self._context, memory_seconds, partial(self._save, source))
        try:
            for found in follow(spotter, source, apart, outcome, tap=cutter.hear):
                cutter.waiting.append(found)
                yield found
        finally:
            cutter.finish()

    def cut_from_file(self, source: Source, apart: bool, outcome: Outcome) -> None:
        """Read the recording again, as far as its last detection's context."""
        if not outcome.found:
            return
        longest_seconds = max(detection.end - detection.start for _, detection in outcome.found)
        cutter = _Cutter(source, self._context, longest_seconds, partial(self._save, source))
        cutter.waiting.extend(outcome.found)
        try:
            for block in read_channels(source, apart):
                cutter.hear(block)
                if not cutter.waiting:
                    break
        except InputError as error:
            outcome.error = outcome.error or error
        cutter.finish()

    def _save(self, source: Source, detection: Detection, samples: np.ndarray) -> None:
        self.count += 1
        samples = samples.clip(-1, 1)
        if self._folder:
            name = f"{self.count:05}_{_for_name(source.id)}_{detection.start:.2f}s_{_for_name(detection.keyword)}.wav"
            soundfile.write(self._folder / name, samples, SAMPLE_RATE)
        if self._supercut is not None:
            if self.count > 1:
                self._supercut.write(_pause())
            self._supercut.write(samples)


class _Cutter:
    """Holds the last seconds of one recording, and gives out each waiting detection's clip once it has all passed.

    `memory_seconds` is the longest time from a detection's start until it is both over and among those that wait.
    """

    def __init__(
        self, source: Source, context: float, memory_seconds: float, save: Callable[[Detection, np.ndarray], None]
    ) -> None:
        self.waiting: deque[Found] = deque()
        self._numbers = source.numbers
        self._context = context
        self._kept_seconds = memory_seconds + 2 * context + 1
        self._save = save
        self._channels: dict[int, RecentAudio] = {}  # by their numbers

    def hear(self, block: np.ndarray) -> None:
        self._cut_complete()  # those that the block before this one settled
        if not self._channels:
            numbers = self._numbers or range(1, block.shape[1] + 1)
            self._channels = {number: RecentAudio(self._kept_seconds) for number in numbers}
        for recent, samples in zip(self._channels.values(), block.T, strict=False):
            recent.add(samples.copy())
        self._cut_complete()

    def finish(self) -> None:
        while self.waiting and self._channels:
            self._cut(*self.waiting.popleft())

    def _cut_complete(self) -> None:
        while self.waiting and self._channels:
            channel, detection = self.waiting[0]
            if (detection.end + self._context) * SAMPLE_RATE > self._channels[channel].end:
                return
            self._cut(*self.waiting.popleft())

    def _cut(self, channel: int, detection: Detection) -> None:
        first = round((detection.start - self._context) * SAMPLE_RATE)
        end = round((detection.end + self._context) * SAMPLE_RATE)
        self._save(detection, self._channels[channel].between(first, end))
