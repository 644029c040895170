"""Keyword lists: one keyword a line, optionally followed by `| rate=R`, `| threshold=T` or `| reject`."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_text

OPTION = re.compile(r"reject|(rate|threshold)\s*[=:]\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")
COMMENT = re.compile(r"(^|\s)#+(\s.*|$)")
QUOTED = re.compile(r'["“]((?:[^"“”]|"")*)["”](\s*[|#].*)?')
EMPTY_COLUMNS = re.compile(r'^(?:\s|""(?=[,;\t])|[,;](?=\S))+|(?:[\s,;]|(?<=[,;\t])"")+$')
BULLET = re.compile(r"^[-*•]\s+")
SPREADSHEET_SUFFIXES = (".csv", ".tsv")
COLUMN_TITLE = re.compile(r"(key ?words?|(search )?terms?|phrases?|words?)", re.IGNORECASE)
# Commas that cannot be dividing columns: after a greeting, and inside a number.
SPOKEN_COMMA = re.compile(r"^(hey|hi|hello|ok|okay), |(?<=\d),(?=\d{3}\b)", re.IGNORECASE)

ONE_A_LINE = "write one keyword a line, such as 'lights off | rate=0.5'"
# Taken as words, each of these would make a keyword that nobody ever says.
MISTAKES = (
    (r"^\d+[.)]\s", "a numbered list, and the number would have to be said; remove it"),
    (r"</?\w+>|&\w+;", "HTML or XML; remove the markup, or give NIST's XML with --kwlist"),
    (r"^KW\S*\d\s", "an id and a keyword; remove the id, or give NIST's XML with --kwlist"),
    (r"\w#\w|^\[.*\]$|\s#|^#\S+\s|//|^;|\s\(.*\)$|\s[-–—]+\s|:(\s|$)", "a title or a note; begin a comment with '# '"),
    (r"[,;\t，、；=]|\s/\s|\S\s{3,}\S", f"several keywords or columns; {ONE_A_LINE}"),
    (r"/.*/$|\D:[\d.]|\s(0?\.\d+|[\d.]+e-\d+)$", f"a keyword and a threshold; {ONE_A_LINE}"),
)
MAX_LINE_CHARACTERS = 1000
MAX_HEADING_LINES = 5


def require_one_keyword(text: str) -> None:
    """Refuse what is given to `-k` but is plainly a file, or several keywords."""
    is_file = Path(text).suffix.lower() in (".txt", ".kw", ".xml", *SPREADSHEET_SUFFIXES) and Path(text).is_file()
    require(not is_file, f"{text} is a file; give it with --keywords, --enrolled or --kwlist")
    is_list = re.search(r"[^\W\d][,;][^\W\d]|\|", text)
    require(not is_list, f"{text!r} looks like several keywords; give each with a -k of its own")


class EmptyListError(InputError):
    """A keyword file holds nothing but blank lines and comments."""


@dataclass
class KeywordList:
    rates: dict[str, float | None] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)

    def read(self, path: Path) -> None:
        """Add a file's keywords. Blank lines, and comments that start with `#` and a space, are passed over."""
        lines = read_text(path).splitlines()
        first = _first_keyword_line(path, lines)
        count = 0
        for number, line in enumerate(lines[first:], first + 1):
            try:
                text, option = _split_line(line)
                if text or option:
                    self._add(text, option)
                    count += 1
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
        if not count:
            raise EmptyListError(f"{path}: no keywords in this file")

    def _add(self, text: str, option: str) -> None:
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


def _first_keyword_line(path: Path, lines: list[str]) -> int:
    """The index of the line after a spreadsheet's column title, or 0 if it has none."""
    if path.suffix.lower() not in SPREADSHEET_SUFFIXES:
        return 0
    cells = [line.strip(' \t,;"') for line in lines]
    filled = [index for index, cell in enumerate(cells) if cell and not _is_comment(cell)]
    if filled and COLUMN_TITLE.fullmatch(cells[filled[0]]):
        return filled[0] + 1
    for index in filled[1:MAX_HEADING_LINES]:
        is_title = COLUMN_TITLE.fullmatch(cells[index]) and not cells[index - 1]
        require(not is_title, f"{path}, line {index + 1}: this looks like a column's title; remove the lines above it")
    return 0


def _is_comment(line: str) -> bool:
    """Markdown's fences count too, as they come along when a list is copied."""
    return bool(COMMENT.match(line)) or line.startswith("```")


def _split_line(line: str) -> tuple[str, str]:
    """The keyword and its option. Between double quotes, which spreadsheets add, any punctuation is the keyword's."""
    if _is_comment(line.lstrip()):
        return "", ""
    require(len(line) <= MAX_LINE_CHARACTERS, f"it has over {MAX_LINE_CHARACTERS} characters; {ONE_A_LINE}")
    line = BULLET.sub("", EMPTY_COLUMNS.sub("", line))
    if quoted := QUOTED.fullmatch(line):
        inside = quoted[1].replace('""', '"')
        line = "" if COMMENT.match(inside) else inside + COMMENT.sub("", quoted[2] or "")
    else:
        line = EMPTY_COLUMNS.sub("", COMMENT.sub("", line))
    text, _, option = (part.strip() for part in line.partition("|"))
    for pattern, mistake in () if quoted else MISTAKES:
        if re.search(pattern, SPOKEN_COMMA.sub("", text)):
            raise InputError(f"{text!r} looks like {mistake}. If it is one keyword, put it in double quotes")
    return text, option
