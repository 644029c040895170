"""Finding keywords in an index."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.archive.database import opened
from kwsdecode.archive.index import SCHEMA
from kwsdecode.archive.index_models import baked_settings, stored_model
from kwsdecode.archive.packing import frame_bytes
from kwsdecode.audio.source import Source
from kwsdecode.decode.batch import Outcome, with_clones
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import require
from kwsdecode.runtime.bundle import Model
from kwsdecode.storage import damage_reported


class Recording(NamedTuple):
    id: int
    model: int
    source: Source
    channel: int
    seconds: float


class IndexSearch:
    """Searches each recording with the verifier, calibration and decoder settings of the model that indexed it."""

    def __init__(self, path: Path, lender: Model, make_spotter: Callable[[Model], Spotter]) -> None:
        self._path = path
        with opened(path, SCHEMA) as index, damage_reported(path, SCHEMA.name):
            index.execute("BEGIN")  # one view, however `index` goes on writing
            self.recordings = list(map(_recording, index.execute("SELECT * FROM recordings ORDER BY id")))
            used = {recording.model for recording in self.recordings}
            rows = index.execute("SELECT rowid AS id, header, arrays FROM model").fetchall()
            rows = [row for row in rows if row["id"] in used] or [rows[-1]]
            models = {row["id"]: stored_model(row, lender, path) for row in rows}
        self._spotters = {number: make_spotter(model) for number, model in models.items()}
        for spotter in self._spotters.values():
            for name, value in baked_settings(spotter.model.decoding).items():
                advice = "`search` cannot change it, so use `spot`"
                require(getattr(spotter.settings, name) == value, f"{path} was made with {name}={value:g}; {advice}")
        self.spotter = next(iter(self._spotters.values()))  # whose thresholds hold for them all

    def outcomes(self, jobs: int) -> Iterator[tuple[Source, Outcome]]:
        for model, group in groupby(self.recordings, lambda recording: recording.model):
            spotter = self._spotters[model]
            spotter.set_thresholds(self.spotter.thresholds)
            recordings = list(group)
            size = len(recordings) // (8 * jobs) + 1  # short recordings share a connection
            shares = [recordings[first : first + size] for first in range(0, len(recordings), size)]
            for outcomes in with_clones(partial(_search_share, self._path), spotter, shares, jobs):
                yield from outcomes


def _recording(row: sqlite3.Row) -> Recording:
    added: dict[str, Any] = {"model": 1, "listed_file": None} | dict(row)  # version 1 lacks these
    listed_as = row["name"] if row["is_listed"] else None
    source = Source(row["name"], listed_as=listed_as, listed_file=added["listed_file"], numbers=(row["channel"],))
    return Recording(row["id"], added["model"], source, row["channel"], round(row["seconds"], 3))


def _search_share(path: Path, spotter: Spotter, recordings: Sequence[Recording]) -> list[tuple[Source, Outcome]]:
    with opened(path, SCHEMA) as index, damage_reported(path, SCHEMA.name):
        return [(recording.source, _search(index, spotter, recording)) for recording in recordings]


def _search(index: sqlite3.Connection, spotter: Spotter, recording: Recording) -> Outcome:
    width = frame_bytes(spotter.model.topology)
    rows = index.execute("SELECT frames FROM blocks WHERE recording = ? ORDER BY number", (recording.id,))
    blocks = (np.frombuffer(frames, np.uint8).reshape(-1, width) for (frames,) in rows)
    found = sorted(spotter.process_recording(blocks), key=lambda detection: detection.start)
    last = recording.seconds
    inside = [d if d.end <= last else replace(d, start=min(d.start, last), end=last) for d in found]
    return Outcome([(recording.channel, detection) for detection in inside], last)
