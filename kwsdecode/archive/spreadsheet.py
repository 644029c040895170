"""Hits as CSV, in local time. web/spreadsheet.js writes the same columns from the review page."""

import csv
from datetime import datetime
from pathlib import Path

from kwsdecode.archive.review import Review
from kwsdecode.formats.output import never_a_formula
from kwsdecode.storage import replacing

COLUMNS = ("time", "time_zone", "keyword", "score", "mark", "source", "start", "end", "id")


def local_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}"


def write_csv(review: Review, path: Path) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for hit in review.hits:
            offset = f"{datetime.fromtimestamp(hit['time']).astimezone():%z}"
            row = [
                local_time(hit["time"]),
                f"UTC{offset[:3]}:{offset[3:5]}",
                never_a_formula(hit["keyword"]),
                f"{hit['score']:.3f}",
                hit["mark"],
                never_a_formula(review.recordings[hit["recording"]]),
                f"{hit['start']:.3f}",
                f"{hit['end']:.3f}",
                hit["id"],
            ]
            writer.writerow(row)
