"""Detections, printed in the forms that other tools read. Keywords and file names stay plain text in each."""

import csv
import json
import re
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kwsdecode.audio.source import Source
from kwsdecode.decode.spotter import Detection
from kwsdecode.errors import require

if TYPE_CHECKING:
    from kwsdecode.formats.nist import Kwlist

FIELDS = ("file", "channel", "keyword", "start", "end", "score", "llr", "confidence", "speaker", "similarity")
UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


class Output:
    """JSON Lines. `apart` says whether channels were decoded apart, and so need naming."""

    def __init__(
        self, keywords: Sequence[str], sources: Sequence[Source], apart: bool = False, speakers: Sequence[str] = ()
    ) -> None:
        self.keywords, self.apart, self.speakers, self.count = keywords, apart, speakers, 0
        self._names = [name for name in FIELDS[: None if speakers else -2] if apart or name != "channel"]
        self._begin(sources)

    def add(self, source: Source, channel: int, detection: Detection) -> None:
        self._write(source, channel, detection)
        self.count += 1

    def close(self) -> None:
        pass

    def _begin(self, sources: Sequence[Source]) -> None:
        pass

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        print(json.dumps(self._fields(source, channel, d)))

    def _fields(self, source: Source, channel: int, d: Detection) -> dict[str, Any]:
        scores = (round(value, 4) for value in (d.score, d.llr, d.confidence))
        values = source.name, channel, d.keyword, d.start, d.end, *scores, d.speaker, round(d.similarity or 0, 4)
        return {name: value for name, value in zip(FIELDS, values, strict=True) if name in self._names}


class Table(Output):
    def _begin(self, sources: Sequence[Source]) -> None:
        self._width = max(map(len, ["keyword", *self.keywords]))
        self._speaker_width = max(map(len, ["speaker", *self.speakers]))

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        if not self.count:
            who = f"  {'speaker':{self._speaker_width}}  similarity" if self.speakers else ""
            print(f"{'start':>8} {'end':>8}  {'keyword':{self._width}}  score    llr  confidence{who}  file")
        place = source.name + (f", channel {channel}" if self.apart else "")
        scores = f"{d.score:6.2f} {d.llr:6.1f} {d.confidence:11.2f}"
        if self.speakers:
            scores += f"  {d.speaker or '-':{self._speaker_width}} {d.similarity:11.2f}"
        print(printable(f"{d.start:8.2f} {d.end:8.2f}  {d.keyword:{self._width}} {scores}  {place}"))


class Csv(Output):
    def _begin(self, sources: Sequence[Source]) -> None:
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._writer.writerow(self._names)

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        self._writer.writerow(map(never_a_formula, self._fields(source, channel, d).values()))


def never_a_formula(cell: Any) -> Any:
    """Also after a semicolon, where a spreadsheet in many countries starts a new cell."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-].)", r"\1'", printable(cell)) if isinstance(cell, str) else cell


class Ctm(Output):
    def _begin(self, sources: Sequence[Source]) -> None:
        require_unique_ids(sources)

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        print(ctm_line(source.id, channel, d.start, d.end, d.keyword), f"{d.confidence:.3f}")


def ctm_line(recording: str, channel: int, start: float, end: float, text: str) -> str:
    return f"{as_field(recording)} {channel} {start:.3f} {end - start:.3f} {as_field(text)}"


def as_field(text: str) -> str:
    """Of a line of CTM or RTTM."""
    return re.sub(r"\s+|^;;", "_", printable(text).strip())


class AudacityLabels(Output):
    def _begin(self, sources: Sequence[Source]) -> None:
        count = sum(not source.sound_track for source in sources)
        require(count == 1, f"Audacity labels belong to one recording, and there are {count}")

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        label = f"{d.speaker}: {d.keyword}" if d.speaker else d.keyword
        print(f"{d.start:.6f}\t{d.end:.6f}\t{printable(label)}" + (f" (channel {channel})" if self.apart else ""))


class Kwslist(Output):
    """Without a kwlist, a keyword's kwid is its text. Scores below `least_scores` get the decision NO."""

    kwlist: "Kwlist | None" = None
    least_scores: dict[str, float] = {}

    def _begin(self, sources: Sequence[Source]) -> None:
        require_unique_ids(sources)
        self._found: dict[str, list[dict[str, str]]] = defaultdict(list)
        self._began = time.monotonic()

    def _write(self, source: Source, channel: int, d: Detection) -> None:
        times = {"tbeg": f"{d.start:.3f}", "dur": f"{d.end - d.start:.3f}", "score": f"{d.score:.4f}"}
        decision = "YES" if d.score >= self.least_scores.get(d.keyword, d.score) else "NO"
        self._found[d.keyword].append(
            {"file": printable(source.id), "channel": str(channel), **times, "decision": decision}
        )

    def close(self) -> None:
        from xml.etree import ElementTree

        name, language, terms = (
            ("", "", {}) if not self.kwlist else (self.kwlist.name, self.kwlist.language, self.kwlist.terms)
        )
        listed = set(terms.values())
        terms = terms | {printable(text): text for text in self.keywords if text not in listed}
        root = ElementTree.Element("kwslist", kwlist_filename=name, language=language, system_id="kwsdecode")
        seconds = f"{(time.monotonic() - self._began) / len(terms):.3f}"
        for kwid, text in terms.items():
            term = ElementTree.SubElement(root, "detected_kwlist", kwid=kwid, search_time=seconds, oov_count="NA")
            term.extend(ElementTree.Element("kw", found) for found in self._found[text])
        ElementTree.indent(root)
        print(ElementTree.tostring(root).decode())  # ASCII, with character references for the rest


def require_unique_ids(sources: Sequence[Source]) -> None:
    """Only the sides of one call may share an id, since their channels tell them apart."""
    first: dict[tuple, str] = {}
    for source in sources:
        other = first.setdefault((source.id, source.numbers if source.listed_file else None), source.name)
        require(other == source.name, f"{other} and {source.name} would both be '{source.id}'; name them in a wav.scp")


OUTPUTS = {"table": Table, "jsonl": Output, "csv": Csv, "ctm": Ctm, "audacity": AudacityLabels, "kwslist": Kwslist}
