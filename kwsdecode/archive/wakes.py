"""The audio that woke `listen` or `serve`, kept in a monitor's database so that it can be heard and marked."""

import logging
import math
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kwsdecode.archive.activity import Activity, Span
from kwsdecode.archive.database import opened, sole_writer
from kwsdecode.archive.hits import SCHEMA, Clip, Log, encoded
from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.live.cooldown import Cooldown
from kwsdecode.live.stream import LiveStream

SECONDS_BEFORE = 2.0
SECONDS_AFTER = 1.0  # enough to hear a longer word end, but little of the request that follows
SPANS_PER_WRITE = 20  # half a minute
MOST_WAITING_WRITES = 1000
log = logging.getLogger(__name__)

Write = Callable[[sqlite3.Connection], None]


@contextmanager
def keeping_wakes(path: Path) -> Iterator["WakeKeeper"]:
    with sole_writer(path):
        if not path.exists():
            path.touch(mode=0o600)  # it will hold what was said in someone's home
        with opened(path, SCHEMA, create=True):
            keeper = WakeKeeper(path)
        try:
            yield keeper
        finally:
            keeper.close()


class WakeKeeper:
    """Writes on a thread of its own, so that a slow, full or locked disk never delays or stops a detection."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writes: queue.Queue[Write | None] = queue.Queue(MOST_WAITING_WRITES)
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def stream(self, spotter: Spotter, cooldown: Cooldown, source: str) -> LiveStream:
        return _KeptStream(spotter, cooldown, _Rows(source), self._submit)

    def close(self) -> None:
        self._writes.put(None)
        self._thread.join()

    def _submit(self, write: Write) -> None:
        try:
            self._writes.put_nowait(write)
        except queue.Full:
            log.warning("%s: a wake was not kept, as the disk is too slow", self._path)

    def _write_all(self) -> None:
        while write := self._writes.get():
            try:
                with opened(self._path, SCHEMA) as database:
                    write(database)
            except (OSError, ValueError) as error:
                log.warning("a wake may not have been kept: %s", error)


class _Wake(NamedTuple):
    hit: Detection
    time: float  # in Unix seconds
    raw_score: float
    model: str


class _Rows:
    """One stream's rows. Its methods run on the writing thread, and the first of them adds the recording."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._recording: int | None = None

    def _log(self, database: sqlite3.Connection) -> Log:
        if self._recording is None:
            added = Log.new(database, self._source)
            added.update(has_wakes=True)
            self._recording = added.recording
        return Log(database, self._recording)

    def store(self, wake: _Wake, clip_start: float, samples: np.ndarray, database: sqlite3.Connection) -> None:
        """Add the wake or, if it is there, give it this longer clip."""
        rows = self._log(database)
        clip = Clip(clip_start, encoded(samples))
        if stored := rows.find(wake.hit):
            rows.lengthen(stored["id"], clip)
        else:
            rows.add(wake.hit, wake.time, wake.raw_score, wake.model, clip)

    def count(self, spans: list[Span], origin: float, database: sqlite3.Connection) -> None:
        self._log(database).advance(spans[-1].end, spans, origin)


class _KeptStream(LiveStream):
    """Also counts the speech that it hears, since `calibrate` needs the hours in which the false wakes came."""

    def __init__(self, spotter: Spotter, cooldown: Cooldown, rows: _Rows, submit: Callable[[Write], None]) -> None:
        super().__init__(spotter, spare_seconds=SECONDS_BEFORE + SECONDS_AFTER, cooldown=cooldown)
        self._rows = rows
        self._submit = submit
        self._waiting: list[_Wake] = []  # for the end of their clips
        self._spans: list[Span] = []
        self._follow_activity()

    def process(self, samples: np.ndarray) -> list[Detection]:
        found = super().process(samples)
        self._activity.hear(as_floats(samples))
        self._spans += self._activity.spans()
        if found or len(self._spans) >= SPANS_PER_WRITE:
            self._count_spans()
        self._keep(found)
        self._complete_clips(ended_by=self.seconds - SECONDS_AFTER)
        return found

    def flush(self) -> list[Detection]:
        return self._keep(super().flush())

    def switch_to(self, spotter: Spotter) -> list[Detection]:
        self._spans += self._activity.spans(to_the_end=True)
        found = super().switch_to(spotter)
        self._follow_activity()
        return self._keep(found)

    def close(self) -> None:
        self._complete_clips(ended_by=math.inf)
        self._spans += self._activity.spans(to_the_end=True)
        self._count_spans()

    @property
    def _origin_time(self) -> float:
        """When the stream began, in Unix time, had it run without a pause."""
        return time.time() - self.seconds

    def _follow_activity(self) -> None:
        self._activity = Activity(self.spotter.model, self.recent.end)
        self.spotter.decoder.taps.append(self._activity.see)

    def _count_spans(self) -> None:
        if self._spans:
            self._submit(partial(self._rows.count, self._spans, self._origin_time))
            self._spans = []

    def _keep(self, found: list[Detection]) -> list[Detection]:
        """Each is stored at once, because a client may send no more audio once it has been woken."""
        for hit in found:
            raw_score = self.spotter.raw_score(hit.keyword, hit.score)
            wake = _Wake(hit, self._origin_time + hit.start, raw_score, self.spotter.raw_scale(hit.keyword))
            self._waiting.append(wake)
            self._store(wake)
        return found

    def _complete_clips(self, ended_by: float) -> None:
        for wake in [wake for wake in self._waiting if wake.hit.end <= ended_by]:
            self._waiting.remove(wake)
            self._store(wake)

    def _store(self, wake: _Wake) -> None:
        first = max(self.recent.first, round((wake.hit.start - SECONDS_BEFORE) * SAMPLE_RATE))
        samples = self.recent.between(first, round((wake.hit.end + SECONDS_AFTER) * SAMPLE_RATE))
        self._submit(partial(self._rows.store, wake, first / SAMPLE_RATE, samples))
