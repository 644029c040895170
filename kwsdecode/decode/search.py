"""The frame-synchronous keyword-filler search.

The filler runs by itself. On every frame a path leaves its best token for the keywords, and keyword paths are
scored and pruned against the filler alone. So a token in a keyword's final state holds the log likelihood ratio

    llr = log p(audio | filler, then keyword) - log p(audio | filler)

of the two best paths, and no keyword affects another. One spoken keyword gives many such tokens; the best is held
until nothing better can follow, and is then reported once.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.decode.confidence import confidence, softmax_scratch, unit_posteriors
from kwsdecode.decode.evidence import CONTEXT_ROWS, FAR_FRAMES, POSTERIORS, UNIT, History, describe_path
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.tokens import DEAD, Tokens, advance, begin_path, new_tokens, normalise, trace_back
from kwsdecode.graph.fst import Fst
from kwsdecode.graph.keywords import KeywordFiller
from kwsdecode.jit import Box, inner_kernel, kernel
from kwsdecode.lang.units import SILENCE

FRAMES_PER_UNIT, SPARE_FRAMES = 10, 40  # bound a keyword's length: 300 ms a unit, and 1.2 s more
MOST_WAIT_FRAMES = 30  # for a better path that has not yet reached the keyword's end
LASTING_MARGIN = 1.0  # the last unit is still being spoken while the llr stays this near its best

# Frames are inclusive. Evidence rows run from `row`, for `units` and CONTEXT_ROWS more.
HYPOTHESIS = np.dtype(
    [(name, np.int64) for name in ("keyword", "start", "end", "reported", "row", "units")]
    + [("llr", np.float64), ("confidence", np.float64)]
)
# One for each keyword: the hypothesis that is being held, if llr > DEAD, or else the last one reported.
HELD = np.dtype(
    [(name, np.int64) for name in ("start", "end", "state", "most_frames", "outscored_at")] + [("llr", np.float64)]
)


class Limits(NamedTuple):
    filler_beam: float
    keyword_beam: float
    least_llr: float
    hold_frames: int
    most_unit_frames: int
    smoothing_frames: int
    posteriors_at: int  # the first column of the head that gives posteriors
    rows_per_frame: int  # evidence rows if every keyword were reported at once


class Workspace(NamedTuple):
    keyword_of: np.ndarray  # for each state of the keyword graph
    is_end: np.ndarray
    held: np.ndarray
    found: np.ndarray
    evidence: np.ndarray
    counts: np.ndarray  # frames so far, hypotheses in `found`, rows in `evidence`
    path: np.ndarray
    units: np.ndarray
    products: np.ndarray
    softmax: np.ndarray


FRAME, FOUND, ROWS = range(3)


class Search:
    def __init__(self, graphs: KeywordFiller, settings: DecodeSettings) -> None:
        topology, units = graphs.topology, np.array([keyword.most_units for keyword in graphs.keywords])
        held = np.zeros(len(units), HELD)
        held["most_frames"] = FRAMES_PER_UNIT * units + SPARE_FRAMES
        ring = int(held["most_frames"].max()) + FAR_FRAMES + MOST_WAIT_FRAMES + settings.hold_frames + settings.smoothing_frames
        self.remembered_frames = ring
        graph = graphs.keyword_graph()
        self._keywords, graph = new_tokens(graph.select(graph.target != 0), ring)  # waiting is the filler's job
        self._filler, _ = new_tokens(graphs.filler_graph(), 1)
        is_end = np.isfinite(graph.final)
        is_end[graph.target[(graph.ilabel - 1) // topology.pdfs_per_unit == SILENCE]] = False
        rows_per_frame = int((units + CONTEXT_ROWS).sum())
        self._work = Workspace(
            keyword_of=_keyword_of_states(graph),
            is_end=is_end,
            held=held,
            found=np.zeros(3 * len(units) + 64, HYPOTHESIS),
            evidence=np.zeros((3 * rows_per_frame + 1024, POSTERIORS + topology.num_units), np.float32),
            counts=np.zeros(3, np.int64),
            path=np.zeros(ring, np.int64),
            units=np.zeros(units.max(), np.int64),
            products=np.zeros(units.max() + 1),
            softmax=softmax_scratch(topology.num_pdfs),
        )
        self._history = History(*(np.zeros((ring, n), np.float32) for n in (topology.num_units, topology.num_pdfs)))
        limits = Limits(
            *(float(value) for value in (settings.filler_beam, settings.keyword_beam, settings.least_llr)),
            settings.hold_frames,
            settings.most_unit_frames,
            settings.smoothing_frames,
            (topology.heads - 1) * topology.num_pdfs,
            rows_per_frame,
        )
        self._box = Box((self._filler, self._keywords, self._history, self._work, limits))
        self.reset()

    @property
    def frames(self) -> int:
        return int(self._work.counts[FRAME])

    def reset(self) -> None:
        self._work.counts[:] = self._filler.count[:] = self._keywords.count[:] = 0
        self._work.held[["start", "end", "outscored_at", "llr"]] = -1, -1, -1, DEAD
        self._history.posteriors[:] = 0
        self._history.posteriors[:, SILENCE] = 1

    def feed(self, outputs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Take network outputs [frames, columns]; yield hypotheses and their evidence, valid until the next."""
        work = self._work
        while True:
            taken, found, rows = _search_frames(self._box, outputs)
            if found:
                yield work.found[:found], work.evidence[:rows]
            if taken == len(outputs):
                return
            outputs = outputs[taken:]


def _keyword_of_states(graph: Fst) -> np.ndarray:
    """Carry each keyword's label from its first arcs to all of its states."""
    keyword_of = np.full(graph.num_states, -1)
    entering, onward = graph.select(graph.source == 0), graph.select(graph.source != 0)
    keyword_of[entering.target] = entering.olabel - 1
    while (keyword_of[1:] < 0).any():
        np.maximum.at(keyword_of, onward.target, keyword_of[onward.source])
    return keyword_of


@kernel
def _search_frames(box: Any, outputs: np.ndarray) -> tuple[int, int, int]:
    """Stops early when the tables of results might overflow. Returns frames taken, hypotheses and evidence rows."""
    filler, keywords, history, work, limits = box.content
    counts, taken = work.counts, 0
    counts[FOUND] = counts[ROWS] = 0
    most_found, most_rows = len(work.found) - len(work.held), len(work.evidence) - limits.rows_per_frame
    while taken < len(outputs) and counts[FOUND] <= most_found and counts[ROWS] <= most_rows:
        _search_frame(filler, keywords, history, work, limits, outputs[taken])
        taken += 1
    return taken, counts[FOUND], counts[ROWS]


@inner_kernel
def _search_frame(filler: Tokens, keywords: Tokens, history: History, work: Workspace, limits: Limits, output: np.ndarray) -> None:
    now = work.counts[FRAME]
    work.counts[FRAME] += 1
    if now == 0:
        begin_path(filler, now)
    best = advance(filler, now, output, DEAD, now + 1)
    normalise(filler, best, limits.filler_beam)
    begin_path(keywords, now)
    advance(keywords, now, output, np.float32(best - limits.keyword_beam), limits.most_unit_frames)
    normalise(keywords, best, limits.keyword_beam)

    gains = history.gains[now % len(history.gains)]
    for pdf in range(len(gains)):
        gains[pdf] = output[pdf] - best
    logits = output[limits.posteriors_at : limits.posteriors_at + len(gains)]
    unit_posteriors(logits, work.softmax, history.posteriors[now % len(history.gains)])

    for n in range(keywords.count[0]):
        token = keywords.live[n]
        if token.score > limits.least_llr:
            _consider(token, work.is_end[token.state], work.held[work.keyword_of[token.state]], now)
    for keyword in range(len(work.held)):
        held = work.held[keyword]
        waited = now - held.end
        if held.llr > DEAD and waited >= limits.hold_frames and (held.outscored_at < now or waited >= MOST_WAIT_FRAMES):
            _report(keywords, history, work, limits.smoothing_frames, keyword, now)
            held.llr = DEAD


@inner_kernel
def _consider(token: Any, is_end: bool, held: Any, now: int) -> None:
    """Paths are the same event when the later starts in the first half of the earlier."""
    same_event, holding = 2 * token.start <= held.start + held.end, held.llr > DEAD
    if holding != same_event or now - token.start >= held.most_frames:
        return  # an echo of what was reported, or the next event while this one is still held
    if not is_end:
        if holding and token.score > held.llr:  # so the held path reached its end before the speaker did
            held.outscored_at = now
    elif token.score > held.llr or (token.start == held.start and held.end == now - 1 and token.score > held.llr - LASTING_MARGIN):
        held.llr = max(held.llr, token.score)
        held.start, held.end, held.state = token.start, now, token.state


@inner_kernel
def _report(keywords: Tokens, history: History, work: Workspace, smoothing: int, keyword: int, now: int) -> None:
    held, found, rows = work.held[keyword], work.found[work.counts[FOUND]], work.evidence[work.counts[ROWS] :]
    path = work.path[: held.end - held.start + 1]
    trace_back(keywords, held.state, held.end, path)
    units = work.units[: describe_path(history, keywords.arcs, path, held.start, now, rows)]
    for n in range(len(units)):
        units[n] = rows[n, UNIT]
    found.keyword, found.start, found.end, found.llr = keyword, held.start, held.end, held.llr
    found.reported, found.row, found.units = now, work.counts[ROWS], len(units)
    last = min(held.end + smoothing - 1, now)  # a smoothed posterior peaks late
    found.confidence = confidence(history.posteriors, units, held.start, last, smoothing, work.products)
    work.counts[FOUND] += 1
    work.counts[ROWS] += len(units) + CONTEXT_ROWS
