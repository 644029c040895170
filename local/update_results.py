"""Rewrite the tables of the README, of each recipe's RESULTS.md and of docs/, from exp/results/*.json.

A table lies between `<!-- NAME -->` or `<!-- NAME: COLUMN; COLUMN -->`, and `<!-- end -->`. With `NAME /PATTERN/`,
it has only the rows whose "system, test set" matches. With `: COLUMN by system` or `by test_set`, those are columns.
"""

import json
import re
from pathlib import Path

from kwsdecode.scoring.report import format_cell, format_table, markdown_table

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(
    r"(<!-- (?!end)(\w+)(?: /([^\n]*?)/)?(?:: ([^\n]*?))?(?: by (\w+))? -->\n).*?(<!-- end -->)", re.DOTALL
)


def table(block: re.Match[str]) -> str:
    opening, name, pattern, columns, across, closing = block.groups()
    if name == "headline":
        return f"{opening}{headline()}\n{closing}"
    rows = [row for row in read_rows(name) if re.search(pattern or "", f"{row['system']}, {row['test_set']}")]
    commands = "".join(f"    {command}\n" for command in dict.fromkeys(row["command"] for row in rows))
    if across:
        return f"{opening}{pivoted(rows, columns, across)}\n{commands}\n{closing}"
    if columns:
        kept = [name + suffix for name in columns.split("; ") for suffix in ("", " interval")]
        rows = [
            row | {"metrics": {name: row["metrics"][name] for name in kept if name in row["metrics"]}} for row in rows
        ]
    return f"{opening}{format_table([row for row in rows if row['metrics']])}\n{commands}\n{closing}"


def pivoted(rows: list[dict], metric: str, across: str) -> str:
    down = "system" if across == "test_set" else "test_set"
    cells = {(row[down], row[across]): format_cell(row["metrics"], metric) for row in rows}
    lines, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return markdown_table(
        [[metric, *columns], *([line, *(cells.get((line, c), "") for c in columns)] for line in lines)]
    )


def headline() -> str:
    """The README's table, which takes one figure from each of several results files."""

    def figure(name: str, system: str, test_set: str, metric: str, form: str = "{:.1f}%") -> str:
        found = [row["metrics"] for row in read_rows(name) if (row["system"], row["test_set"]) == (system, test_set)]
        return form.format(found[0][metric]) if found and metric in found[0] else ""

    def running(system: str) -> list[str]:
        return [figure("search", system, test_set, "missed by default") for test_set in ("read", "phone", "interviews")]

    def wake_words(system: str, name: str = "accuracy") -> str:
        alone = figure(name, system, "10 dB", "alexa miss@1", '{:.1f}% ("alexa" only)')
        return figure(name, system, "10 dB", "miss@1") or alone

    def speed(system: str, test_set: str, name: str = "speed") -> str:
        return figure(name, system, test_set, "audio s per CPU s", "{:,}")

    whisper, porcupine, unmeasured = "Whisper base and grep", "Porcupine 1.9.5", [""] * 3
    typed_speed, enrolled_speed = (
        speed("kwsdecode", f"{kind} keywords, 80 ms chunks") for kind in ("4", "10 enrolled")
    )
    return markdown_table(
        [
            ["Engine", "Any keyword", "Wake words", "Read speech", "Telephone", "Interviews", "Speed"],
            ["**kwsdecode**, typed", "yes", wake_words("kwsdecode, typed"), *running("kwsdecode"), typed_speed],
            [
                "**kwsdecode**, five recordings",
                "yes",
                wake_words("five recordings", "enrolled"),
                *unmeasured,
                enrolled_speed,
            ],
            [whisper, "yes", "", *running(whisper), speed(whisper, "interviews", "search")],
            [porcupine, "no", wake_words(porcupine), *unmeasured, speed(porcupine, "4 keywords, its C call alone")],
            [
                "microWakeWord",
                "no",
                wake_words("microWakeWord"),
                *unmeasured,
                speed("microWakeWord", "1 keyword, 80 ms chunks"),
            ],
            ["PocketSphinx 5.1.1", "yes", wake_words("PocketSphinx 5.1.1"), *unmeasured, ""],
        ]
    )


def read_rows(name: str) -> list[dict]:
    return json.loads((ROOT / f"exp/results/{name}.json").read_text())["rows"]


def updated_pages() -> dict[Path, str]:
    return {
        page: BLOCK.sub(table, page.read_text())
        for page in (ROOT / "README.md", *ROOT.glob("recipes/*/RESULTS.md"), *ROOT.glob("docs/*.md"))
    }


if __name__ == "__main__":
    for page, text in updated_pages().items():
        page.write_text(text)
