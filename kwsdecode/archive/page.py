"""A monitor's database as one page that needs nothing else."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from kwsdecode.archive.database import opened, public_name
from kwsdecode.archive.hits import SCHEMA
from kwsdecode.archive.marks import FORMAT_VERSION
from kwsdecode.errors import require
from kwsdecode.storage import replacing

MOST_HITS = 10_000  # each clip adds about 25 kB
TEMPLATES = Path(__file__).parent
# Seconds of each kind of sound, for each recording and quarter of an hour, from the minutes that reach into a period.
HEARD = """
    SELECT recording, min(time), total(speech), total(music), total(silence) FROM heard
    WHERE time + speech + music + silence > ? AND time < ? GROUP BY recording, CAST(time / 900 AS INT)"""


def write_page(path: Path, page: Path, keywords: Sequence[str], period: tuple[float, float]) -> int:
    """Returns the number of hits. Users' text reaches the page only as JSON, and is shown only as text."""
    chosen = "time >= ? AND time < ? AND (json_array_length(?3) = 0 OR keyword IN (SELECT value FROM json_each(?3)))"
    values = *period, json.dumps(list(keywords))
    with opened(path, SCHEMA) as database:
        database.execute("BEGIN")  # one view, however a monitor goes on writing
        known = {keyword for (keyword,) in database.execute("SELECT DISTINCT keyword FROM hits")}
        for keyword in keywords:
            require(keyword in known, f"{path} has no hits of '{keyword}'; it has {', '.join(sorted(known)[:20])}")
        count = database.execute(f"SELECT count(*) FROM hits WHERE {chosen}", values).fetchone()[0]
        require(count <= MOST_HITS, f"a page holds {MOST_HITS} hits, not {count}; choose with --since, --until or -k")
        hits = [dict(row) for row in database.execute(f"SELECT * FROM hits WHERE {chosen} ORDER BY time", values)]
        heard = list(map(tuple, database.execute(HEARD, period)))
        # With chosen keywords, other recordings still count towards the hours heard, but without their names.
        named = {hit["recording"] for hit in hits} | {row[0] for row in heard if not keywords}
        rows = database.execute("SELECT id, name FROM recordings")
        data = {
            "format_version": FORMAT_VERSION,
            "database": database.execute("SELECT id FROM about").fetchone()[0],
            "title": path.name,
            "recordings": {number: public_name(name) for number, name in rows if number in named},
            "heard": heard,
            "hits": [{name: value for name, value in hit.items() if name != "clip"} for hit in hits],
        }
    _write(page, json.dumps(data).replace("<", "\\u003c"), {hit["id"]: hit["clip"] for hit in hits})
    return count


def _write(page: Path, data: str, clips: dict[int, bytes]) -> None:
    template, style, script = ((TEMPLATES / f"page.{end}").read_text(encoding="utf-8") for end in ("html", "css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": style, "script": script, "digest": digest, "data": data}
    before, after = (re.sub(r"\{\{(\w+)}}", lambda name: parts[name[1]], half) for half in template.split("{{clips}}"))
    with replacing(page) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.write(before)
        for number, clip in clips.items():
            file.write(f'<script type="text/plain" id="clip{number}">{base64.b64encode(clip).decode()}</script>\n')
        file.write(after)
