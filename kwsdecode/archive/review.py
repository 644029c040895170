"""The hits of a monitor's database that are chosen for review, with their marks and the audio they were found in."""

import json
import math
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kwsdecode.archive.database import opened, public_name
from kwsdecode.archive.hits import SCHEMA
from kwsdecode.archive.stored_marks import stored_marks
from kwsdecode.errors import require

ALL_TIME = (-math.inf, math.inf)
MOST_HEARD_ROWS = 200_000  # beyond this, minutes are merged so that a page stays quick
HIT_COLUMNS = "id, recording, keyword, time, start, end, score, raw_score, model, clip_start"
CHOSEN = """
    time >= :since AND time < :until
    AND (json_array_length(:keywords) = 0 OR keyword IN (SELECT value FROM json_each(:keywords)))"""
# A minute that lies partly in the period counts by that share.
MINUTES = """
    SELECT *, (min(time + seconds, :until) - max(time, :since)) / seconds AS share
    FROM (SELECT *, speech + music + silence AS seconds FROM heard) WHERE time + seconds > :since AND time < :until"""
HEARD = f"""
    SELECT recording, round(max(min(time), :since), 3),
        round(total(share * speech), 3), round(total(share * music), 3), round(total(share * silence), 3)
    FROM ({MINUTES}) GROUP BY recording, CAST(time / (60 * :step_minutes) AS INT)"""


class Heard(NamedTuple):
    """The seconds of each kind of sound in one stretch of a recording."""

    recording: int
    time: float
    speech: float
    music: float
    silence: float


@dataclass(frozen=True)
class Review:
    path: Path
    database_id: str
    hits: list[dict[str, Any]]  # rows of the `hits` table without their clips, oldest first, with any stored mark
    recordings: dict[int, str]  # their names
    heard: list[Heard]
    step_minutes: int  # the length of the stretches in `heard`
    has_wakes: bool  # whether `listen` or `serve` kept any of the recordings

    @classmethod
    def read(
        cls,
        path: Path,
        keywords: Sequence[str] = (),
        period: tuple[float, float] = ALL_TIME,
        max_hits: float = math.inf,
    ) -> "Review":
        choice: dict[str, Any] = {"since": period[0], "until": period[1], "keywords": json.dumps(list(keywords))}
        with opened(path, SCHEMA) as database:
            database.execute("BEGIN")  # one view, however a monitor goes on writing
            _require_known(keywords, database, path)
            (count,) = database.execute(f"SELECT count(*) FROM hits WHERE {CHOSEN}", choice).fetchone()
            require(count <= max_hits, f"a page holds {max_hits} hits, not {count}; choose with --since, --until or -k")
            marks = {hit: mark._asdict() for hit, mark in stored_marks(database).items()}
            rows = database.execute(f"SELECT {HIT_COLUMNS} FROM hits WHERE {CHOSEN} ORDER BY time, id", choice)
            hits = [dict(row) | marks.get(row["id"], {"mark": None}) for row in rows]
            (minutes,) = database.execute(f"SELECT count(*) FROM ({MINUTES})", choice).fetchone()
            step_minutes = 1 + minutes // MOST_HEARD_ROWS
            heard = [Heard(*row) for row in database.execute(HEARD, choice | {"step_minutes": step_minutes})]
            # With chosen keywords, other recordings still count towards the hours heard, but without their names.
            named = {hit["recording"] for hit in hits} | {row.recording for row in heard if not keywords}
            named_rows = [dict(row) for row in database.execute("SELECT * FROM recordings") if row["id"] in named]
            (database_id,) = database.execute("SELECT id FROM about").fetchone()
        recordings = {row["id"]: public_name(row["name"]) for row in named_rows}
        has_wakes = any(row.get("has_wakes") for row in named_rows)
        return cls(path, database_id, hits, recordings, heard, step_minutes, has_wakes)

    @property
    def speech_hours(self) -> float:
        return sum(row.speech for row in self.heard) / 3600


def _require_known(keywords: Sequence[str], database: sqlite3.Connection, path: Path) -> None:
    known = {keyword for (keyword,) in database.execute("SELECT DISTINCT keyword FROM hits")}
    for keyword in keywords:
        require(keyword in known, f"{path} has no hits of '{keyword}'; it has {', '.join(sorted(known)[:20])}")
