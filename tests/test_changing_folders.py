"""Whatever happens to a folder's files, `monitor` has each recording's hits once and `index` has each file's."""

import itertools
import random
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from test_monitor import query

from kwsdecode.archive import index as indexing
from kwsdecode.archive.hits import Log
from kwsdecode.archive.index import build_index
from kwsdecode.archive.monitor import monitor
from kwsdecode.archive.search import IndexSearch
from kwsdecode.audio.lists import find_sources
from kwsdecode.audio.source import Source
from kwsdecode.decode.spotter import Spotter
from kwsdecode.live.keywords import Keywords

PIECE_SECONDS = 3
MOST_PIECES = 4


@pytest.fixture(scope="module")
def spotter(model):
    return Spotter(["password"], model=model)


def programme(speech, number, pieces):
    """Each piece says "password" once. The first piece is the same in all programmes, like a station's jingle."""
    piece = np.pad(speech[:32000], (0, 16000 * PIECE_SECONDS - 32000))
    gains = [1, *[0.95 - 0.01 * number] * (pieces - 1)]
    return np.concatenate([piece * gain for gain in gains]).astype(np.int16)


@dataclass(frozen=True)
class File:
    programme: int
    pieces: int
    tag: str = ""


def write(path, file, speech):
    with soundfile.SoundFile(path, "w", 16000, 1) as audio:
        if file.tag:
            audio.title = file.tag
        audio.write(programme(speech, file.programme, file.pieces))


class Station:
    """A folder, and what each of its files should hold."""

    def __init__(self, folder, speech, rng):
        self.folder = folder
        self.files = {}
        self._speech = speech
        self._rng = rng
        self._numbers = itertools.count()
        folder.mkdir()

    def change(self):
        changes = self.grow, self.grow, self.rename, self.swap, self.tag, self.copy, self.delete, self.rename_over
        if len(self.files) < 2:
            self._put(self._new_path(self._rng.choice([".wav", ".flac"])), File(next(self._numbers), 2))
        else:
            self._rng.choice(changes)(*self._rng.sample(sorted(self.files), 2))

    def _new_path(self, suffix):
        return self.folder / f"{self._rng.choice('abc')}{next(self._numbers)}{suffix}"

    def _put(self, path, file):
        write(path, file, self._speech)
        self.files[path] = file

    def grow(self, path, _):
        self._put(path, replace(self.files[path], pieces=min(MOST_PIECES, self.files[path].pieces + 1)))

    def tag(self, path, _):
        self._put(path, replace(self.files[path], tag="news " * self._rng.randint(1, 300)))

    def rename(self, path, _):
        self.rename_over(path, self._new_path(path.suffix))

    def rename_over(self, path, other):
        self.files[other] = self.files.pop(path)
        path.replace(other)

    def swap(self, path, other):
        for old, new in ((path, spare := self._new_path(".wav")), (other, path), (spare, other)):
            self.rename_over(old, new)

    def copy(self, path, _):
        twin = self._new_path(path.suffix)
        self._rng.choice([shutil.copy, shutil.copy2])(path, twin)
        self.files[twin] = self.files[path]

    def delete(self, path, _):
        path.unlink()
        del self.files[path]


class Killed(Exception):
    """Raised in the place of a write, so that nothing after it is committed."""


def kill_at(patch, owner, name, count):
    calls = itertools.count()
    original = getattr(owner, name)

    def fatal(*arguments, **options):
        if next(calls) >= count:
            raise Killed
        return original(*arguments, **options)

    patch.setattr(owner, name, fatal)


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_and_kills(seed, spotter, model, speech, tmp_path, monkeypatch):
    rng = random.Random(seed)
    station = Station(tmp_path / "radio", speech, rng)
    database = tmp_path / "hits.db"
    index = tmp_path / "index"
    keywords = Keywords(spotter, lambda: spotter, [])
    longest = Counter()  # pieces, of each programme that the monitor has met

    def run_monitor(jobs):
        assert monitor([Source.of(station.folder)], keywords, database, lambda *_: None, True, jobs)

    def run_index(jobs):
        assert not list(build_index(index, find_sources([str(station.folder)]), model, jobs, [station.folder]))

    for _ in range(8):
        for _ in range(rng.randint(2, 4)):
            station.change()
        if rng.random() < 0.5:
            with monkeypatch.context() as patch:
                kill_at(patch, Log, rng.choice(["add", "advance", "update"]), rng.randrange(4))
                kill_at(patch, indexing, "_drop", rng.randrange(2))
                for command in (run_monitor, run_index):
                    with suppress(Killed):
                        command(1)
            if len(station.files) > 1:  # a change that loses no audio, before they resume
                rng.choice([station.rename, station.swap, station.tag])(*rng.sample(sorted(station.files), 2))
        run_monitor(2)
        run_index(2)
        for file in station.files.values():
            longest[file.programme] = max(longest[file.programme], file.pieces)

        stored = query(database, "SELECT recording, name, start FROM hits JOIN recordings r ON r.id = recording")
        pieces = {}
        for recording, name, start in stored:
            pieces.setdefault((recording, name), []).append(int(start // PIECE_SECONDS))
        assert sorted(map(sorted, pieces.values())) == [list(range(count)) for count in sorted(longest.values())]
        named = {station.files[Path(name)].programme for _, name in pieces if Path(name) in station.files}
        assert named == {file.programme for file in station.files.values()}
        [(seconds,)] = query(database, "SELECT total(speech + music + silence) FROM heard")
        assert seconds == pytest.approx(PIECE_SECONDS * longest.total())

    searching = IndexSearch(index, model, lambda stored: Spotter(["password"], model=stored))
    found = [(Path(source.name), len(outcome.found)) for source, outcome in searching.outcomes(1)]
    assert sorted(found) == sorted((path, file.pieces) for path, file in station.files.items())
