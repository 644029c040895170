"""Keyword lists: one keyword a line, optionally followed by `| rate=R`, `| threshold=T` or `| reject`."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from kwsdecode.errors import InputError
from kwsdecode.storage import read_text

OPTION = re.compile(r"reject|(rate|threshold)\s*[=:]\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")


@dataclass
class KeywordList:
    rates: dict[str, float | None] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)

    def read(self, path: Path) -> None:
        """Add a file's keywords. Blank lines, and comments that start with `#` and a space, are passed over."""
        lines = [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1)]
        lines = [(number, line) for number, line in lines if line and not re.match(r"#+(\s|$)", line)]
        if not lines:
            raise InputError(f"{path}: no keywords in this file")
        for number, line in lines:
            try:
                self._add_line(line)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from error

    def _add_line(self, line: str) -> None:
        text, _, option = (part.strip() for part in line.partition("|"))
        if "\t" in text or re.search(r"\w\s*[,;]\s*[-+]?[\d.]+$|/.*/$", text) and not re.search(r"\d,\d{3}$", text):
            raise InputError(f"{text!r} looks like several columns; write one keyword a line, as 'keyword | rate=0.5'")
        if re.match(r"\d+[.)]\s", text):
            raise InputError(f"{text!r} looks like a numbered list, and the number would have to be said; remove it")
        found = OPTION.fullmatch(option.lower())
        if option and not found:
            raise InputError(f"after '|' write rate=0.5, threshold=0.3 or reject, not {option!r}")
        if found and not found[1]:
            self.rejected.append(text)
            return
        rate = None
        if found:
            rate = float(found[2]) if found[1] == "rate" else 10 ** -min(max(float(found[2]), -300), 300)
        if self.rates.setdefault(text, rate) != rate:
            raise InputError(f"{text!r} is listed twice, with different rates")
