"""Pronunciation dictionaries in the text formats of Kaldi, CMUdict and the Montreal Forced Aligner."""

import gzip
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, takewhile
from pathlib import Path

from kwsdecode.errors import InputError, require
from kwsdecode.lang.text import split_words
from kwsdecode.storage import damage_reported, read_text

STRESSED_VOWEL = re.compile(r"(A[AEHOWXY]|AXR|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]", re.IGNORECASE)
FRACTION = re.compile(r"-?(\d+[.,]\d*|\.\d+)([eE][-+]?\d+)?|-?\d+[eE][-+]?\d+")
NUMBER = re.compile(rf"\d+|{FRACTION.pattern}")
ONE_OR_FRACTION = re.compile(rf"1|{FRACTION.pattern}")
MAX_PROBABILITIES = 4
JOINED_COLUMNS = re.compile(r"\D[,;=|:]\S")  # as in a CSV file, where the first phone would be taken for the word's end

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


def without_stress(phone: str) -> str:
    """An ARPAbet vowel without CMUdict's stress digit. Any other phone is returned as it is."""
    return phone[:-1] if STRESSED_VOWEL.fullmatch(phone) else phone


def without_stress_marks(entries: list[Entry]) -> list[Entry]:
    """Drops the digits of a lexicon that marks stress as CMUdict does. If any digit is not stress, all are tones."""
    marked = {phone for _, phones in entries for phone in phones if phone[-1].isdigit()}
    if not all(map(STRESSED_VOWEL.fullmatch, marked)):
        return entries
    plain = {phone: without_stress(phone) for phone in marked}
    return [(word, tuple(plain.get(phone, phone) for phone in phones)) for word, phones in entries]


def read_entries(path: Path) -> list[Entry]:
    """Lines of a word, any probabilities, and phones. `word(2)` marks an alternative; `#` and `;;;` a comment.

    Kaldi and the Montreal Forced Aligner write a pronunciation's probability, or that and three numbers for silence.
    """
    lines = {number: _fields(line) for number, line in enumerate(read_text(path).split("\n"), 1)}
    lines = {number: fields for number, fields in lines.items() if fields}
    require(bool(lines), f"{path}: no pronunciations in this file")
    joined = [number for number, fields in lines.items() if JOINED_COLUMNS.search(fields[0])]
    if 2 * len(joined) > len(lines):
        raise InputError(f"{path}, line {joined[0]}: separate a word from its phones with a space or a tab")
    is_probability = _probability_test(list(lines.values()))
    entries = []
    for number, (word, *rest) in lines.items():
        phones = tuple(rest[_count_probabilities(rest, is_probability) :])
        if not phones or FRACTION.fullmatch(phones[-1]):
            raise InputError(f"{path}, line {number}: '{word}' must be followed by any probabilities, then its phones")
        entries.append((re.sub(r"\(\d+\)$", "", word), phones))
    return entries


def _fields(line: str) -> list[str]:
    """A word that a tab follows may have spaces in it."""
    line = re.sub(r"(^|\s)#(\s.*|$)|^\s*(;;;|#).*", "", line).strip()
    word, tab, rest = line.partition("\t")
    if tab and " " in word.strip() and not NUMBER.fullmatch(word.split()[-1]):
        return [word.strip(), *rest.split()]
    return line.split()


def _probability_test(lines: list[list[str]]) -> re.Pattern[str]:
    """Some phone sets, such as SAMPA, have digits for phones. There, 1 is a probability only if all lines have one."""
    has_digit_phones = any(fields[-1].isdecimal() and len(fields) > 2 for fields in lines)
    has_digit_phones |= any(a[0].isalpha() and b.isdecimal() for fields in lines for a, b in pairwise(fields[1:]))
    if not has_digit_phones:
        return NUMBER
    all_have_one = all(len(fields) > 2 and (fields[1] == "1" or FRACTION.fullmatch(fields[1])) for fields in lines)
    return ONE_OR_FRACTION if all_have_one else FRACTION


def _count_probabilities(fields: list[str], probability: re.Pattern[str]) -> int:
    if not fields or not probability.fullmatch(fields[0]):
        return 0
    numbers = list(takewhile(NUMBER.fullmatch, fields[:MAX_PROBABILITIES]))
    return len(numbers) if probability is NUMBER or any(map(FRACTION.fullmatch, numbers[1:])) else 1


def own_entries(source: LexiconSource) -> list[Entry]:
    """From a file, or a mapping from words to one or several strings of phones."""
    if not isinstance(source, Mapping):
        return read_entries(Path(source))
    return [
        (word, tuple(way.split()))
        for word, ways in source.items()
        for way in ([ways] if isinstance(ways, str) else ways)
    ]


def headword(spelling: str) -> str:
    """The form under which an entry is filed. Entries of several words, such as `wi-fi`, are joined by `-`."""
    return "-".join(split_words(spelling))
