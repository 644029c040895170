"""Two reasons to doubt a hypothesis that scores well. Neither depends on the false-alarm rate."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kwsdecode.decode.events import is_mostly_covered
from kwsdecode.decode.search.evidence import summaries_of
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.lang.units import Spelling

REJECT_WAIT_FRAMES = 16  # for a longer word to finish: "alexander" ends after "alexa"


def shortfall(rows: np.ndarray, words: Sequence[Sequence[Spelling]], settings: DecodeSettings) -> float:
    """How far the weakest word, or the weakest two units in a row, is below its least confidence, in nats.

    A part's confidence is the geometric mean of its peak posteriors. It is checked by itself because a long
    keyword's strong parts can outweigh a part that was never said, in any score.
    """
    summaries = summaries_of(rows)
    log_peaks = np.log(summaries["peak"] + 1e-9)
    weakest_pair = math.exp((log_peaks[:-1] + log_peaks[1:]).min(initial=0) / 2)
    ratio = max(1, settings.least_pair_confidence / weakest_pair)
    if len(words) > 1:
        edges = next(_word_edges(tuple(summaries["unit"].astype(int).tolist()), words, 0))
        weakest_word = math.exp((np.add.reduceat(log_peaks, edges[:-1]) / np.diff(edges)).min())
        ratio = max(ratio, settings.least_word_confidence / weakest_word)
    return math.log(ratio)


def _word_edges(units: Spelling, words: Sequence[Sequence[Spelling]], at: int) -> Iterator[list[int]]:
    """Yield each way to divide units[at:] among the words, as the positions of the words' edges."""
    if not words and at == len(units):
        yield [at]
    for spelling in words[0] if words else ():
        if units[at : at + len(spelling)] == spelling:
            yield from ([at, *rest] for rest in _word_edges(units, words[1:], at + len(spelling)))


def is_explained_by(hypothesis: np.void, rival: np.void) -> bool:
    """Whether a word to reject fits most of the same audio, and fits it better."""
    overlaps = is_mostly_covered((hypothesis["start"], hypothesis["end"] + 1), (rival["start"], rival["end"] + 1))
    in_time = rival["reported"] <= hypothesis["reported"] + REJECT_WAIT_FRAMES
    return bool(in_time and overlaps and rival["llr"] > hypothesis["llr"])
