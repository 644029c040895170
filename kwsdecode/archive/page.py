"""The review page: HTML that needs no server or network. Its markup, styles and scripts are in web/."""

import base64
import hashlib
import json
import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kwsdecode.archive.database import opened, storable
from kwsdecode.archive.hits import SCHEMA
from kwsdecode.archive.marks_file import FORMAT_VERSION
from kwsdecode.archive.review import Review
from kwsdecode.stage import run_stage
from kwsdecode.storage import replacing

MOST_HITS = 10_000
MOST_INLINE_BYTES = 30_000_000  # of MP3; more would make the page slow to open, so they go in a folder beside it
CLIPS_PER_FILE = 50  # in that folder
WEB = Path(__file__).parent / "web"
STYLES = ("page", "chart", "list", "player", "print")
# Each uses only those before it, except through events.
SCRIPTS = "common marks marks_file spreadsheet filters chart clips player list main".split()
log = logging.getLogger(__name__)


def write_page(review: Review, page: Path) -> Path | None:
    """Returns the folder that holds the clips, if they did not fit in the page."""
    folder = page.with_suffix(".clips")
    is_inline = _clip_bytes(review) <= MOST_INLINE_BYTES
    if not is_inline:
        run_stage(folder, {"written": time.time()}, [], partial(_write_clip_files, review))
    elif folder.is_dir():
        log.info("the page holds its own clips, and does not need %s", folder)
    data = {
        "format_version": FORMAT_VERSION,
        "database": review.database_id,
        "title": storable(review.path.name),
        "recordings": review.recordings,
        "heard": review.heard,
        "step_minutes": review.step_minutes,
        "has_wakes": review.has_wakes,
        "clip_folder": None if is_inline else storable(folder.name),
        "clips_per_file": CLIPS_PER_FILE,
        "hits": review.hits,
    }
    before, after = _markup_around_clips(data)
    with replacing(page) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.write(before)
        for hit, clip in _clips(review) if is_inline else ():
            file.write(f'<script type="text/plain" id="clip{hit}">{clip}</script>\n')
        file.write(after)
    return None if is_inline else folder


def _markup_around_clips(data: dict[str, object]) -> list[str]:
    """Users' text reaches the page only as JSON, and the scripts show it only as text."""
    script = "\n".join(_web_file(f"{name}.js") for name in SCRIPTS)
    parts = {
        "style": "\n".join(_web_file(f"{name}.css") for name in STYLES),
        "script": script,
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "data": json.dumps(data).replace("<", "\\u003c"),
    }
    halves = _web_file("page.html").split("{{clips}}")
    return [re.sub(r"\{\{(\w+)}}", lambda name: parts[name[1]], half) for half in halves]


def _web_file(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def _clip_bytes(review: Review) -> float:
    ids = json.dumps([hit["id"] for hit in review.hits])
    with opened(review.path, SCHEMA) as database:
        query = "SELECT total(length(clip)) FROM hits WHERE id IN (SELECT value FROM json_each(?))"
        return database.execute(query, (ids,)).fetchone()[0]


def _clips(review: Review, ids: list[int] | None = None) -> Iterator[tuple[int, str]]:
    """The id and the clip, in base64, of these hits or of all. Reading one at a time keeps no monitor waiting."""
    with opened(review.path, SCHEMA) as database:
        for hit in ids or [hit["id"] for hit in review.hits]:
            (clip,) = database.execute("SELECT clip FROM hits WHERE id = ?", (hit,)).fetchone()
            yield hit, base64.b64encode(clip).decode()


def _write_clip_files(review: Review, folder: Path) -> None:
    """A page that was opened from a disk may not read other files, but it may run them as scripts."""
    ids_by_file = defaultdict(list)
    for hit in review.hits:
        ids_by_file[hit["id"] // CLIPS_PER_FILE].append(hit["id"])
    for number, ids in ids_by_file.items():
        arguments = f"{json.dumps(review.database_id)}, {json.dumps(dict(_clips(review, ids)))}"
        (folder / f"{number}.js").write_text(f"receiveClips({arguments});\n")
