"""Two reasons to drop a detection whatever its score. Neither depends on the false-alarm rate."""

from collections.abc import Iterator, Sequence

import numpy as np

from kwsdecode.decode.evidence import PEAK, UNIT
from kwsdecode.lang.units import Spelling

REJECT_WAIT_FRAMES = 16  # for a longer word to finish: "alexander" ends after "alexa"


def weakest_word(rows: np.ndarray, words: Sequence[Sequence[Spelling]]) -> float:
    """The least, over a hypothesis's words, of the geometric mean of their units' peak posteriors."""
    log_peaks = np.log(rows[:, PEAK] + 1e-9)
    edges = next(_word_edges(tuple(rows[:, UNIT].astype(int).tolist()), words, 0))
    return float(np.exp((np.add.reduceat(log_peaks, edges[:-1]) / np.diff(edges)).min()))


def _word_edges(units: Spelling, words: Sequence[Sequence[Spelling]], at: int) -> Iterator[list[int]]:
    """The ways to divide units[at:] among the words."""
    if not words and at == len(units):
        yield [at]
    for spelling in words[0] if words else ():
        if units[at : at + len(spelling)] == spelling:
            yield from ([at, *rest] for rest in _word_edges(units, words[1:], at + len(spelling)))


def is_explained_by(hypothesis: np.void, rival: np.void) -> bool:
    """Whether a word to reject fits most of the same audio, and fits it better."""
    shared = min(hypothesis["end"], rival["end"]) - max(hypothesis["start"], rival["start"]) + 1
    in_time = rival["reported"] <= hypothesis["reported"] + REJECT_WAIT_FRAMES
    return bool(in_time and 2 * shared > hypothesis["end"] - hypothesis["start"] and rival["llr"] > hypothesis["llr"])
