"""A keyword against the filler of ordinary words, in one window of CTC posteriors from any network."""

from typing import NamedTuple

import numpy as np

from kwsdecode.decode.second_pass.paths import DEAD, new_workspace, search_words
from kwsdecode.graph.word_graph import BLANK, WordGraph, output_count

BEAM = 14.0
KEYWORD_BEAM = 60.0
BOUNDARY_SLIP = 0.03  # the chance of a unit that starts a word being heard as inside one, or the other way round
CUT_WORD_FRAMES = 12  # a window may begin with so much of a word whose start it lacks


class Window(NamedTuple):
    """Scores are log posteriors [frames, outputs], less each frame's best."""

    as_listed: np.ndarray
    as_said: np.ndarray  # in which a unit is also credited with what it is often said as
    word_ends: np.ndarray  # [frames + 1]: the filler's best path that has finished a word before each frame
    best: float  # the filler's best path through the whole window


class Span(NamedTuple):
    """The frames before which a keyword may start, and those before which it may end."""

    starts: slice
    ends: slice


class Evidence(NamedTuple):
    """Both are in nats, and near 0 when the keyword is the best reading."""

    margin: float  # the best path through the keyword, less the filler's best
    fit: float  # the keyword alone, less the best output of each of its frames


class Comparison:
    """For one stream, as it has scratch space."""

    def __init__(self, filler: WordGraph, variations: np.ndarray) -> None:
        self._filler = filler
        self._units = len(variations)
        self._as_listed = _mixing(np.eye(self._units))
        self._as_said = _mixing(variations)
        self._work = new_workspace(len(filler.output))

    def window(self, log_posteriors: np.ndarray) -> Window:
        odds = np.exp(log_posteriors - log_posteriors.max(axis=1, keepdims=True)) + np.float32(1e-12)
        as_listed = np.log(odds @ self._as_listed)
        arrivals = np.full(len(odds) + 1, DEAD)
        arrivals[0] = 0
        arrivals[1 : CUT_WORD_FRAMES + 1] = as_listed[:CUT_WORD_FRAMES, : self._units].max(axis=1).cumsum()
        best, word_ends = self._search(self._filler, as_listed, arrivals, loops=True)
        return Window(as_listed, np.log(odds @ self._as_said), word_ends, best)

    def filler_cost(self, outputs: tuple[int, ...]) -> float:
        """What the filler pays for its cheapest reading of these outputs, when they are heard perfectly."""
        scores = np.full((len(outputs), output_count(self._units)), DEAD)
        scores[np.arange(len(outputs)), outputs] = 0
        arrivals = np.full(len(outputs) + 1, DEAD)
        arrivals[0] = 0
        return -float(self._search(self._filler, scores, arrivals, loops=True, beam=np.inf)[1][-1])

    def evidence(self, window: Window, keyword: WordGraph, cost: float, span: Span) -> Evidence:
        """The keyword pays `cost`, as a word of the filler would."""
        if len(keyword.output) > len(self._work.place):
            self._work = new_workspace(len(keyword.output))
        arrivals = np.full_like(window.word_ends, DEAD)
        arrivals[span.starts] = 0
        fit = self._search(keyword, window.as_said, arrivals, False, KEYWORD_BEAM)[1][span.ends].max(initial=DEAD)
        arrivals[span.starts] = window.word_ends[span.starts]
        after = self._search(keyword, window.as_said, arrivals, False, KEYWORD_BEAM)[1]
        after[span.ends.stop :] = DEAD
        first = span.ends.start
        through = self._search(self._filler, window.as_listed[first:], after[first:], loops=True)[0]
        return Evidence(through - cost - window.best, float(fit))

    def _search(
        self, graph: WordGraph, scores: np.ndarray, arrivals: np.ndarray, loops: bool, beam: float = BEAM
    ) -> tuple[float, np.ndarray]:
        ends = np.empty_like(arrivals)
        return search_words(graph, scores, arrivals, ends, loops, beam, self._work), ends


def _mixing(changes: np.ndarray) -> np.ndarray:
    """[output heard, output wanted], from changes [unit wanted, unit heard] and slips of a word's boundary."""
    units = len(changes)
    unit = np.r_[0:units, 1:units]  # of each output
    starts_word = np.arange(len(unit)) >= units
    slips = (starts_word[:, None] != starts_word) & (unit[:, None] != BLANK) & (unit != BLANK)
    return (changes[unit, unit[:, None]] * np.where(slips, BOUNDARY_SLIP, 1)).astype(np.float32)
