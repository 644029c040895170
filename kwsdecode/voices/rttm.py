"""Timed words in from CTM, and speakers out as NIST's RTTM."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from kwsdecode.errors import InputError
from kwsdecode.formats.output import as_field
from kwsdecode.storage import read_text
from kwsdecode.voices.diariser import Turn, Word

CHANGE_TOKEN = "<sc>"


def read_ctm(path: Path) -> dict[str, list[Word]]:
    """Each recording's words, in order of their starts. A CHANGE_TOKEN marks the next word of its recording."""
    words: dict[str, list[Word]] = defaultdict(list)
    changed = set()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(";;"):
            continue
        try:
            recording, _, start, duration, text, *_ = line.split()
            word = Word(text, float(start), float(start) + float(duration), recording in changed)
        except ValueError:
            word = Word("", math.nan, math.nan)
        if not 0 <= word.start <= word.end < math.inf:
            raise InputError(f"{path}, line {number}: expected a recording, a channel, a start, a duration and a word")
        changed.discard(recording)
        if text.lower() == CHANGE_TOKEN:
            changed.add(recording)
        else:
            words[recording].append(word)
    return {recording: sorted(own, key=lambda word: word.start) for recording, own in words.items()}


def rttm_lines(
    recording: str, turns: Sequence[Turn], words: Sequence[Word] = (), speakers: Sequence[str | None] = ()
) -> Iterator[str]:
    def line(kind: str, start: float, end: float, text: str, subtype: str, speaker: str | None) -> str:
        times = f"{start:.3f} {end - start:.3f}"
        # Nine fields, as NIST's keyword scorer refuses the tenth.
        return f"{kind} {as_field(recording)} 1 {times} {text} {subtype} {as_field(speaker or '<NA>')} <NA>"

    yield from (line("SPEAKER", turn.start, turn.end, "<NA>", "<NA>", turn.speaker) for turn in turns)
    for word, speaker in zip(words, speakers, strict=True):
        yield line("LEXEME", word.start, word.end, as_field(word.text), "lex", speaker)
