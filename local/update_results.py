"""Rewrite the tables of each recipe's RESULTS.md from exp/results/*.json.

A table lies between `<!-- NAME -->` or `<!-- NAME: COLUMN; COLUMN -->`, and `<!-- end -->`.
"""

import json
import re
from pathlib import Path

from kwsdecode.scoring.report import format_table

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(<!-- (?!end)(\w+)(?:: (.*?))? -->\n).*?(<!-- end -->)", re.DOTALL)


def table(block: re.Match[str]) -> str:
    rows = json.loads((ROOT / f"exp/results/{block[2]}.json").read_text())["rows"]
    if block[3]:
        kept = [name + suffix for name in block[3].split("; ") for suffix in ("", " interval")]
        rows = [
            row | {"metrics": {name: row["metrics"][name] for name in kept if name in row["metrics"]}} for row in rows
        ]
    commands = "".join(f"    {command}\n" for command in dict.fromkeys(row["command"] for row in rows))
    return f"{block[1]}{format_table([row for row in rows if row['metrics']])}\n{commands}\n{block[4]}"


def updated_pages() -> dict[Path, str]:
    return {page: BLOCK.sub(table, page.read_text()) for page in ROOT.glob("recipes/*/RESULTS.md")}


if __name__ == "__main__":
    for page, text in updated_pages().items():
        page.write_text(text)
