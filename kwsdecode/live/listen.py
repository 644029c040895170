"""A microphone's audio to detections, with a level meter."""

import logging
import sys
import time
from collections.abc import Callable, Iterable

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.decode.spotter import Detection
from kwsdecode.live.keywords import POLL_SECONDS, Keywords
from kwsdecode.live.requests import Requests
from kwsdecode.live.waking import Waking

METER_WIDTH = 30
QUIETEST_DB = -60
FALL_DB_PER_SECOND = 40
MUTED_SECONDS = 3
log = logging.getLogger(__name__)


class Meter:
    """Peak level, on a terminal only. It also says when the input is nothing but zeros."""

    def __init__(self) -> None:
        self._level = float(QUIETEST_DB)
        self._zeros = 0.0  # seconds
        self._is_shown = sys.stderr.isatty()

    def show(self, samples: np.ndarray) -> None:
        peak = float(np.abs(as_floats(samples)).max(initial=0))
        seconds = len(samples) / SAMPLE_RATE
        self._zeros = -np.inf if peak else self._zeros + seconds  # once heard, pauses may be gated to zero
        if self._zeros >= MUTED_SECONDS:
            self._zeros = -np.inf
            self.clear()
            log.warning("the microphone gives only silence; is it muted, or is this program not allowed to use it?")
        if self._is_shown:
            self._level = max(20 * np.log10(peak + 1e-9), self._level - FALL_DB_PER_SECOND * seconds, QUIETEST_DB)
            bar = "#" * round(METER_WIDTH * (1 - min(self._level, 0) / QUIETEST_DB))
            note = "too loud" if self._level > -0.5 else ""
            print(f"\r[{bar:{METER_WIDTH}}] {self._level:3.0f} dB {note:8}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def listen(
    blocks: Iterable[np.ndarray],
    keywords: Keywords,
    waking: Waking,
    requests: Requests,
    report: Callable[[Detection], None],
) -> None:
    stream = waking.streams_of("microphone")(keywords.spotter)
    meter = Meter()
    checked = time.monotonic()

    def announce(found: list[Detection]) -> None:
        for detection in found:
            meter.clear()
            report(detection)
            requests.begin(detection, stream.recent)

    try:
        for samples in blocks:
            requests.hear(samples)
            announce(stream.process(samples))
            meter.show(samples)
            if time.monotonic() - checked > POLL_SECONDS:
                keywords.refresh()
                announce(stream.switch_to(keywords.spotter) if stream.original is not keywords.spotter else [])
                checked = time.monotonic()
    finally:
        announce(stream.flush())
        stream.close()
        meter.clear()
        requests.close()
