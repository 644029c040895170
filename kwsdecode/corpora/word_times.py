"""Alignments in the time of their original recordings, as CTM and as Praat's TextGrid."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from kwsdecode.corpora.store import ALIGNMENTS_FILE, stored_rows
from kwsdecode.errors import require
from kwsdecode.formats.output import ctm_line
from kwsdecode.storage import read_jsonl, write_text

Interval = tuple[float, float, str]


def write_word_times(speech: Sequence[Path], formats: Sequence[str], directory: Path) -> None:
    aligned = {row["id"]: row for row in read_jsonl(directory / ALIGNMENTS_FILE)}
    tiers: dict[tuple[str, float], dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for folder in speech:
        for name, row, _ in stored_rows(folder):
            require("place" in row, f"{folder} does not say where its speech came from; run `features` again")
            at, found = row["place"]["at"], aligned.get(name, {"spans": [], "words": []})
            for (start, end), word in zip(found["spans"], found["words"], strict=True):
                interval = round(at + start, 3), min(round(at + end, 3), row["place"]["of"]), word
                speaker = "words" if row["speaker"] == row["id"] else f"{row['speaker']} - words"
                tiers[row["place"]["recording"], row["place"]["of"]][speaker].append(interval)
    if "ctm" in formats:
        words = sorted((name, *word) for (name, _), own in tiers.items() for tier in own.values() for word in tier)
        write_text(directory / "words.ctm", "".join(ctm_line(name, 1, *word) + "\n" for name, *word in words))  # type: ignore[arg-type]
    taken: set[str] = set()
    for (name, seconds), own in tiers.items() if "textgrid" in formats else ():
        stem = re.sub(r"[/\\\0]|^\.", "_", name)[-100:]
        stem += f"-{len(taken)}" if stem.casefold() in taken else ""
        taken.add(stem.casefold())
        write_text(directory / "textgrids" / f"{stem}.TextGrid", "\n".join(_textgrid(own, seconds)) + "\n")


def _textgrid(tiers: dict[str, list[Interval]], seconds: float) -> Iterator[str]:
    """Praat's long text form, with a tier for each speaker."""
    span = ["xmin = 0", f"xmax = {seconds}"]
    yield from ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span, "tiers? <exists>"]
    yield from [f"size = {len(tiers)}", "item []:"]
    for number, (name, words) in enumerate(tiers.items(), 1):
        intervals = list(_without_gaps(words, seconds))
        yield f"    item [{number}]:"
        header = ['class = "IntervalTier"', f"name = {_quoted(name)}", *span, f"intervals: size = {len(intervals)}"]
        yield from (" " * 8 + line for line in header)
        for count, (start, end, text) in enumerate(intervals, 1):
            yield f"        intervals [{count}]:"
            yield from (" " * 12 + line for line in (f"xmin = {start}", f"xmax = {end}", f"text = {_quoted(text)}"))


def _without_gaps(words: list[Interval], seconds: float) -> Iterator[Interval]:
    at = 0.0
    for start, end, text in [*sorted(words), (seconds, seconds, "")]:
        if start > at:
            yield at, start, ""
        if end > (at := max(at, start)):
            yield at, end, text
            at = end


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
