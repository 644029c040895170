"""The monitor's database. docs/formats.md describes its tables."""

import io
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import soundfile

from kwsdecode.archive.activity import Span
from kwsdecode.archive.database import Schema, storable
from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.spotter import Detection

SCHEMA = Schema(
    "a kwsdecode monitor database",
    0x4B57534D,
    """
    CREATE TABLE about (id TEXT NOT NULL);
    INSERT INTO about VALUES (lower(hex(randomblob(8))));
    CREATE TABLE recordings (id INTEGER PRIMARY KEY, name TEXT NOT NULL, origin REAL,
        position INTEGER NOT NULL DEFAULT 0, counted INTEGER NOT NULL DEFAULT 0, connected INTEGER NOT NULL DEFAULT 0,
        detector TEXT, size INTEGER, modified INTEGER, digest TEXT, finished INTEGER NOT NULL DEFAULT 0, error TEXT);
    CREATE TABLE hits (id INTEGER PRIMARY KEY, recording INTEGER NOT NULL REFERENCES recordings, keyword TEXT NOT NULL,
        time REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL, score REAL NOT NULL, raw_score REAL NOT NULL,
        model TEXT NOT NULL, clip_start REAL NOT NULL, clip BLOB NOT NULL);
    CREATE TABLE heard (recording INTEGER NOT NULL REFERENCES recordings, minute INTEGER NOT NULL, time REAL NOT NULL,
        speech REAL NOT NULL, music REAL NOT NULL, silence REAL NOT NULL, PRIMARY KEY (recording, minute));
    CREATE TABLE loudness (recording INTEGER NOT NULL REFERENCES recordings, step INTEGER NOT NULL,
        levels BLOB NOT NULL, PRIMARY KEY (recording, step));
    CREATE INDEX recordings_by_name ON recordings (name);
    CREATE INDEX hits_by_place ON hits (recording, keyword, end);
    """,
    (
        """
        ALTER TABLE recordings ADD COLUMN opening TEXT;
        ALTER TABLE recordings ADD COLUMN has_wakes INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX recordings_by_opening ON recordings (opening);
        CREATE INDEX recordings_by_time ON recordings (modified);
        CREATE TABLE signatures (recording INTEGER NOT NULL REFERENCES recordings, step INTEGER NOT NULL,
            part BLOB NOT NULL, PRIMARY KEY (recording, step));
        CREATE TABLE files (name TEXT PRIMARY KEY, recording INTEGER REFERENCES recordings, state TEXT NOT NULL,
            detector TEXT, failed INTEGER NOT NULL);
        CREATE TABLE marks (hit INTEGER PRIMARY KEY REFERENCES hits, mark TEXT, marked REAL NOT NULL,
            replaces TEXT NOT NULL, disputed REAL);
        UPDATE recordings SET name = public_name(name), error = NULL WHERE name != public_name(name);
        REINDEX recordings_by_name;
        """,
    ),
)
KINDS = ("speech", "music", "silence")


class Clip(NamedTuple):
    start: float  # seconds into the recording
    mp3: bytes


def encoded(samples: np.ndarray) -> bytes:
    """A clip's samples as MP3, which every browser plays, and loud enough to hear."""
    samples = samples * (0.8 / max(np.abs(samples).max(initial=0), 0.02))
    soundfile.write(file := io.BytesIO(), samples, SAMPLE_RATE, format="MP3", compression_level=0.6)
    return file.getvalue()


class Log:
    """One recording's rows. Writing the same thing twice leaves it there once, so audio may safely be heard again."""

    def __init__(self, database: sqlite3.Connection, recording: int) -> None:
        self.database = database
        self.recording = recording

    @classmethod
    def new(cls, database: sqlite3.Connection, name: str) -> "Log":
        with database:
            added = database.execute("INSERT INTO recordings (name) VALUES (?) RETURNING id", (storable(name),))
            return cls(database, added.fetchone()[0])

    @classmethod
    def latest(cls, database: sqlite3.Connection, name: str) -> "Log | None":
        (found,) = database.execute("SELECT max(id) FROM recordings WHERE name = ?", (storable(name),)).fetchone()
        return cls(database, found) if found else None

    @property
    def row(self) -> sqlite3.Row:
        return self.database.execute("SELECT * FROM recordings WHERE id = ?", (self.recording,)).fetchone()

    def update(self, **columns: object) -> None:
        with self.database:
            names = ", ".join(f"{name} = ?" for name in columns)
            self.database.execute(f"UPDATE recordings SET {names} WHERE id = ?", (*columns.values(), self.recording))

    def find(self, hit: Detection) -> sqlite3.Row | None:
        """The stored hit of the same keyword at the same place, if there is one."""
        query = "SELECT id, start, end, model FROM hits WHERE recording = ? AND keyword = ? AND end BETWEEN ? AND ?"
        near = self.database.execute(query, (self.recording, hit.keyword, hit.start, hit.end + 60)).fetchall()
        return next((row for row in near if hit.is_same_event(row["start"], row["end"])), None)

    def add(self, hit: Detection, time: float, raw_score: float, model: str, clip: Clip) -> int:
        row = self.recording, hit.keyword, time, hit.start, hit.end, hit.score, raw_score, model, *clip
        query = "INSERT INTO hits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
        with self.database:  # the position must not lag a stored hit, or a replay of it would pass for new audio
            reached = "UPDATE recordings SET position = max(position, ?) WHERE id = ?"
            self.database.execute(reached, (int(hit.end * SAMPLE_RATE), self.recording))
            return self.database.execute(query, row).fetchone()[0]

    def rescore(self, hit: int, score: float, raw_score: float, model: str) -> None:
        with self.database:
            query = "UPDATE hits SET score = ?, raw_score = ?, model = ? WHERE id = ?"
            self.database.execute(query, (score, raw_score, model, hit))

    def lengthen(self, hit: int, clip: Clip) -> None:
        with self.database:
            self.database.execute("UPDATE hits SET clip_start = ?, clip = ? WHERE id = ?", (*clip, hit))

    def signature(self) -> np.ndarray:
        parts = self.database.execute("SELECT part FROM signatures WHERE recording = ? ORDER BY step", [self.recording])
        return np.frombuffer(b"".join(part for (part,) in parts), "<f4")

    def extend_signature(self, step: int, values: np.ndarray) -> None:
        """Keep what is new of the values that begin at `step`. The transaction is left open for what they lead to."""
        query = "SELECT step + length(part) / 4 FROM signatures WHERE recording = ? ORDER BY step DESC"
        (known,) = self.database.execute(f"{query} LIMIT 1", (self.recording,)).fetchone() or (0,)
        if step <= known < step + len(values):
            row = self.recording, known, values[known - step :].tobytes()
            self.database.execute("INSERT INTO signatures VALUES (?, ?, ?)", row)

    def advance(self, position: int, spans: Iterable[Span], origin: float) -> None:
        """In one transaction: how far the audio has been heard, and what was in the part not yet counted."""
        row = self.row
        sums = ", ".join(f"{kind} = {kind} + excluded.{kind}" for kind in KINDS)
        counted = row["counted"]
        for span in (span for span in spans if span.end > row["counted"]):
            seconds = (span.end - max(span.first, counted)) / SAMPLE_RATE
            minute = span.first // (60 * SAMPLE_RATE)
            values = self.recording, minute, origin + 60 * minute, *(seconds * (kind == span.kind) for kind in KINDS)
            self.database.execute(
                f"INSERT INTO heard VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {sums}", values
            )
            counted = span.end
        self.update(position=max(position, row["position"]), counted=counted)

    def set_origin(self, origin: float) -> None:
        """Say when the recording began, which moves its rows' times."""
        self.database.execute("UPDATE hits SET time = ? + start WHERE recording = ?", (origin, self.recording))
        self.database.execute("UPDATE heard SET time = ? + 60 * minute WHERE recording = ?", (origin, self.recording))
        self.update(origin=origin)
