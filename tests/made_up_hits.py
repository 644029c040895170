"""A monitor database whose rows are written directly, for pages of any size."""

from functools import cache
from pathlib import Path

import numpy as np

from kwsdecode.archive.database import opened
from kwsdecode.archive.hits import SCHEMA, encoded

WORD = (2.0, 2.5)  # seconds into each clip


@cache
def clip():
    """A loud tone where the word is, in quiet noise that makes the MP3 as large as one of speech."""
    samples = np.random.default_rng(0).normal(0, 0.02, 72000)
    first, end = (int(16000 * seconds) for seconds in WORD)
    samples[first:end] += 0.7 * np.sin(0.2 * np.arange(end - first))
    return encoded(samples)


def write_hits(count, origin, keywords=("alpha", "beta"), sources=("/radio/fm.wav",), minutes_apart=1):
    """Make hits.db. Hits take the keywords and the sources in turn, and each has a minute with 45 s of speech."""
    with opened(Path("hits.db"), SCHEMA, create=True) as database, database:
        database.executemany("INSERT INTO recordings (name) VALUES (?)", [[name] for name in sources])
        for number in range(count):
            recording = 1 + number % len(sources)
            keyword = keywords[number % len(keywords)]
            minute = number * minutes_apart
            start = 60 * minute + WORD[0]
            end = 60 * minute + WORD[1]
            time = origin + 60 * minute
            row = recording, keyword, time, start, end, number % 7 / 3, 60 * minute, clip()
            database.execute("INSERT INTO hits VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, 'model', ?, ?)", row)
            database.execute("INSERT OR IGNORE INTO heard VALUES (?, ?, ?, 45, 15, 0)", (recording, minute, time))
