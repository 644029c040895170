"""Pronunciation dictionaries in Kaldi's or CMUdict's text format."""

import gzip
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kwsdecode.errors import InputError
from kwsdecode.lang.text import split_words
from kwsdecode.storage import damage_reported, read_text

Pronunciation = tuple[str, ...]
Entry = tuple[str, Pronunciation]
LexiconSource = str | Path | Mapping[str, str | Iterable[str]]


class Lexicon:
    """Sorted lines of `word PHONE PHONE ...`, searched by bisection: building a dict would delay every start-up."""

    def __init__(self, sorted_lines: list[str]) -> None:
        self._lines = sorted_lines

    @classmethod
    def from_entries(cls, entries: Iterable[Entry]) -> "Lexicon":
        lines = dict.fromkeys(" ".join((word, *phones)) for word, phones in entries)
        return cls(sorted(lines, key=_word_of))  # stable, so a word's first pronunciation stays first

    @classmethod
    def load(cls, path: Path) -> "Lexicon":
        with damage_reported(path, "a lexicon"):
            return cls(gzip.decompress(path.read_bytes()).decode().splitlines())

    def save(self, path: Path) -> None:
        path.write_bytes(gzip.compress("\n".join(self._lines).encode(), mtime=0))

    def lookup(self, word: str) -> list[Pronunciation]:
        first = bisect_left(self._lines, word, key=_word_of)
        end = bisect_left(self._lines, word + "\0", first, key=_word_of)
        return [tuple(line.split()[1:]) for line in self._lines[first:end]]

    def __iter__(self) -> Iterator[Entry]:
        for line in self._lines:
            word, *phones = line.split()
            yield word, tuple(phones)


def _word_of(line: str) -> str:
    return line.partition(" ")[0]


def parse_phones(text: str) -> Pronunciation:
    """Phones without CMUdict's stress digits."""
    return tuple(re.sub(r"(?i)^([AEIOU][AEHORWY])[012]$", r"\1", phone) for phone in text.split())


def read_entries(path: Path) -> list[Entry]:
    """Lines of a word, an optional probability and phones. `word(2)` marks an alternative; `#` and `;;;` a comment."""
    entries = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = re.sub(r"(^|\s)#(\s.*|$)|^\s*(;;;|#).*", "", line).split()
        if fields:
            phones = fields[2:] if fields[1:] and re.fullmatch(r"[01]\.[0-9]+|1", fields[1]) else fields[1:]
            if not phones:
                raise InputError(f"{path}, line {number}: '{fields[0]}' has no phones after it, separated by spaces")
            entries.append((re.sub(r"\(\d+\)$", "", fields[0]), parse_phones(" ".join(phones))))
    if not entries:
        raise InputError(f"{path}: no pronunciations in this file")
    return entries


def own_entries(source: LexiconSource) -> list[Entry]:
    """From a file, or a mapping from words to one or several strings of phones."""
    if not isinstance(source, Mapping):
        return read_entries(Path(source))
    return [
        (word, parse_phones(way))
        for word, ways in source.items()
        for way in ([ways] if isinstance(ways, str) else ways)
    ]


def headword(spelling: str) -> str:
    """The form under which an entry is filed. Entries of several words, such as `wi-fi`, are joined by `-`."""
    return "-".join(split_words(spelling))
