"""NIST's keyword-search files: ECF, RTTM, kwlist and kwslist."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_text

Track = tuple[str, int]  # a file and a channel


class Excerpt(NamedTuple):
    track: Track
    start: float
    end: float
    source_type: str


class Lexeme(NamedTuple):
    start: float
    end: float
    text: str
    is_word: bool  # not a fragment or a filled pause


class Claim(NamedTuple):
    """A system's detection."""

    track: Track
    start: float
    end: float
    score: float
    decision: bool


@dataclass(frozen=True)
class Kwlist:
    name: str  # of its file
    terms: dict[str, str]  # by kwid
    language: str
    lowercase: bool


def read_ecf(path: Path) -> list[Excerpt]:
    with _xml(path, "ecf") as root:
        return [
            Excerpt(
                (PurePosixPath(x.attrib["audio_filename"]).stem, int(x.attrib["channel"])),
                *_span(x.attrib["tbeg"], x.attrib["dur"]),
                x.get("source_type", ""),
            )
            for x in root.iter("excerpt")
        ]


def read_kwlist(path: Path) -> Kwlist:
    terms: dict[str, str] = {}
    with _xml(path, "kwlist") as root:
        for term in root.iter("kw"):
            kwid, text = term.attrib["kwid"], " ".join(term.findtext("kwtext", "").split())
            require(bool(text), f"'{kwid}' has no kwtext")
            require(terms.setdefault(kwid, text) == text, f"'{kwid}' is listed twice, with different texts")
        require(bool(terms), "no keywords in this file")
        return Kwlist(path.name, terms, root.get("language", ""), root.get("compareNormalize") == "lowercase")


def read_kwslist(path: Path) -> dict[str, list[Claim]]:
    claims: dict[str, list[Claim]] = defaultdict(list)
    with _xml(path, "kwslist") as root:
        for term in root.iter("detected_kwlist"):
            claims[term.attrib["kwid"]] += [_claim(found.attrib) for found in term.iter("kw")]
    return claims


def read_rttm(path: Path) -> dict[tuple[Track, str], list[Lexeme]]:
    """Each speaker's lexemes on each track, in order."""
    spoken = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.partition(";;")[0].split()
        if fields and fields[0].upper() == "LEXEME":
            try:
                require(len(fields) in (9, 10), "it needs 9 fields")
                _, file, channel, start, duration, text, kind, speaker, *_ = fields
                lexeme = Lexeme(*_span(start, duration), text, kind not in ("frag", "fp"))
                spoken[(file, int(channel)), speaker].append(lexeme)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: not a LEXEME line of an RTTM file ({error})") from error
    require(bool(spoken), f"{path}: no LEXEME lines in this file")
    return {who: sorted(lexemes, key=lambda lexeme: lexeme.start) for who, lexemes in spoken.items()}


def _claim(x: dict[str, str]) -> Claim:
    require(x["decision"] in ("YES", "NO"), f"a decision must be YES or NO, not '{x['decision']}'")
    track = x["file"], int(x["channel"])
    return Claim(track, *_span(x["tbeg"], x["dur"]), _number(x["score"]), x["decision"] == "YES")


def _span(start: str, duration: str) -> tuple[float, float]:
    return _number(start), round(_number(start) + _number(duration), 4)


def _number(text: str) -> float:
    require(math.isfinite(float(text)), f"'{text}' is not a number")
    return float(text)


@contextmanager
def _xml(path: Path, tag: str) -> Iterator[ElementTree.Element]:
    try:
        root = ElementTree.parse(path).getroot()
        require(root.tag == tag, f"expected <{tag}>, but this is <{root.tag}>")
        yield root
    except KeyError as error:
        raise InputError(f"{path}: an element lacks the attribute {error}") from error
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
