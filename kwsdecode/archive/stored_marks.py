"""Marks in a monitor's database, where they outlive a browser."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kwsdecode.archive.database import opened
from kwsdecode.archive.hits import SCHEMA
from kwsdecode.archive.marks_file import KIND, Mark, read_marks_file
from kwsdecode.errors import require
from kwsdecode.storage import damage_reported


@dataclass
class Stored:
    """What became of one file's marks."""

    file: Path
    outcomes: Counter[str] = field(default_factory=Counter)
    disagreements: list[sqlite3.Row] = field(default_factory=list)  # each hit's time, keyword and kept mark


def stored_marks(database: sqlite3.Connection) -> dict[int, Mark]:
    """By the hit's id. Version 1 of the database has none."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'marks'").fetchone():
        return {}
    rows = database.execute("SELECT * FROM marks")
    return {row["hit"]: Mark.of(dict(row) | {"replaces": json.loads(row["replaces"])}) for row in rows}


def store_marks(path: Path, files: Sequence[Path]) -> list[Stored]:
    """Store the marks of all the files or, if any file is bad, of none. A monitor may be running meanwhile."""
    with opened(path, SCHEMA) as database:
        arriving = [(file, _marks_in(file, database, path)) for file in files]
    if not arriving:
        return []
    with opened(path, SCHEMA, create=True) as database, database:
        database.execute("BEGIN IMMEDIATE")
        kept = stored_marks(database)
        return [_store(database, kept, file, marks) for file, marks in arriving]


def _marks_in(file: Path, database: sqlite3.Connection, path: Path) -> list[tuple[int, Mark]]:
    content = read_marks_file(file)
    (database_id,) = database.execute("SELECT id FROM about").fetchone()
    require(content.get("database") == database_id, f"{file}: these marks are for another database than {path}")
    known = {row["id"]: row for row in database.execute("SELECT id, keyword, start FROM hits")}
    marks = []
    with damage_reported(file, KIND):
        for hit in content["hits"] + content["other_marks"]:
            if hit["mark"] or hit.get("replaces"):
                # Copies of a database share its id, but each gives its own numbers to the hits that it finds later.
                row = known.get(hit["id"])
                is_same = row is not None and all(
                    hit.get(name, row[name]) == row[name] for name in ("keyword", "start")
                )
                require(is_same, f"{file}: its hit {hit['id']} is not in {path}, so it is for another copy of that")
                marks.append((hit["id"], Mark.of(hit)))
    return marks


def _store(database: sqlite3.Connection, kept: dict[int, Mark], file: Path, marks: list[tuple[int, Mark]]) -> Stored:
    stored = Stored(file)
    for hit, arriving in marks:
        mark, outcome = merged(kept.get(hit), arriving)
        kept[hit] = mark
        row = hit, mark.mark, mark.marked, json.dumps(mark.replaces), mark.disputed
        database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", row)
        stored.outcomes[outcome] += 1
        if outcome == "in disagreement":
            query = "SELECT time, keyword, mark FROM hits JOIN marks ON hit = id WHERE id = ?"
            stored.disagreements.append(database.execute(query, (hit,)).fetchone())
    return stored


def merged(kept: Mark | None, arriving: Mark) -> tuple[Mark, str]:
    """The mark to keep, and what became of the arriving one. Only someone who saw a mark can change it."""
    if kept is None:
        return arriving, "new" if arriving.mark else "cleared"
    if arriving.mark == kept.mark:
        replaces = tuple(sorted({*kept.replaces, *arriving.replaces} - {kept.marked}))
        open_disputes = [
            time for time in (kept.disputed, arriving.disputed) if time is not None and time not in replaces
        ]
        return kept._replace(replaces=replaces, disputed=max(open_disputes, default=None)), "already stored"
    if arriving.marked in kept.replaces:
        return kept, "since corrected"
    if kept.marked in arriving.replaces:
        return arriving, "corrected" if arriving.mark else "cleared"
    if kept.mark is None:
        return arriving, "new"
    if arriving.mark is None:
        return kept, "already stored"
    return kept._replace(disputed=arriving.marked), "in disagreement"
