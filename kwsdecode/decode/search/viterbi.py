"""The frame-synchronous keyword-filler search.

The filler runs by itself. On every frame a path leaves its best token for the keywords, and keyword paths are
scored and pruned against the filler alone. So a keyword's final state holds the log likelihood ratio

    llr = log p(audio | filler, then keyword) - log p(audio | filler)

of the two best paths, and no keyword affects another. One spoken keyword reaches its final state on many frames;
the best path is held until nothing better can follow, and is then reported once.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.decode.events import continues_event
from kwsdecode.decode.search.chains import DEAD, NO_STATE, Chains, advance_chains, for_new_stream, lay_out, trace
from kwsdecode.decode.search.confidence import confidence
from kwsdecode.decode.search.evidence import (
    CONTEXT_ROWS,
    FAR_FRAMES,
    SUMMARY_COLUMNS,
    History,
    count_as_waited,
    describe_path,
)
from kwsdecode.decode.search.frames import Filler, describe_frame, new_filler
from kwsdecode.decode.search.tokens import begin_path, new_tokens
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.graph.keywords import KeywordFiller
from kwsdecode.kernels.jit import Box, inner_kernel, kernel
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.lang.units import SILENCE

FRAMES_PER_UNIT = 10  # a keyword may last 300 ms for each unit,
SPARE_FRAMES = 40  # and 1.2 s more
MOST_WAIT_FRAMES = 30  # for a better path that has not yet reached the keyword's end
LASTING_MARGIN = 1.0  # the last unit is still being spoken while the llr stays this near its best

# Frames are inclusive. Evidence rows run from `row`, for `units` and CONTEXT_ROWS more.
HYPOTHESIS = np.dtype(
    [(name, np.int64) for name in ("keyword", "start", "end", "reported", "row", "units")]
    + [("llr", np.float64), ("confidence", np.float64)]
)
# One for each keyword: its slots, and the hypothesis that is being held or, when llr is DEAD, was last reported.
HELD = np.dtype(
    [(name, np.int64) for name in ("first_slot", "end_slot", "most_frames", "start", "end", "slot")]
    + [("llr", np.float64)]
)
PROGRESS = np.dtype(
    [
        ("frames", np.int64),  # searched so far
        ("found", np.int64),  # hypotheses in the table of results
        ("rows", np.int64),  # of evidence for those
        ("eager", np.bool_),  # whether a sure hypothesis may be near
    ],
    align=True,
)
PARTS = ("search: filler and posteriors", "search: keywords", "confidence")
FILLER_PART, KEYWORD_PART, CONFIDENCE_PART = range(len(PARTS))


class Limits(NamedTuple):
    """The DecodeSettings that the kernels need, with fixed types."""

    keyword_beam: float
    least_llr: float
    least_sum: float
    sure_llr: float
    confidence_weight: float
    hold_frames: int
    most_unit_frames: int
    smoothing_frames: int
    rows_per_frame: int  # evidence rows if every keyword were reported at once


class Workspace(NamedTuple):
    final_slots: np.ndarray  # in which some keyword ends
    final_keywords: np.ndarray  # and which keyword that is
    held: np.ndarray  # of HELD
    found: np.ndarray  # of HYPOTHESIS
    evidence: np.ndarray
    progress: np.ndarray  # one PROGRESS
    # The rest hold nothing from one use to the next.
    path_slots: np.ndarray
    path_starts: np.ndarray
    path_units: np.ndarray
    products: np.ndarray


class SearchPlan:
    """The graphs, laid out for the kernels. Any number of searches share one."""

    def __init__(self, graphs: KeywordFiller, settings: DecodeSettings) -> None:
        self.settings = settings
        self.topology = graphs.topology
        units = np.array([keyword.most_units for keyword in graphs.keywords], int)
        graph = graphs.keyword_graph()
        self.filler, _ = new_tokens(graphs.filler_graph())
        self.chains, state_of, keyword_of = lay_out(graph, self.topology.num_pdfs)
        self.held = np.zeros(len(units), HELD)
        edges = np.searchsorted(keyword_of, np.arange(len(units) + 1))
        self.held["first_slot"] = edges[:-1]
        self.held["end_slot"] = edges[1:]
        self.held["most_frames"] = np.maximum(FRAMES_PER_UNIT * units + SPARE_FRAMES, settings.most_unit_frames)
        waits = FAR_FRAMES + MOST_WAIT_FRAMES + settings.hold_frames + settings.smoothing_frames
        # The frames of history to keep: no hypothesis starts longer than this before its report.
        self.ring = int(self.held["most_frames"].max(initial=0)) + waits
        ends = np.flatnonzero((state_of != NO_STATE) & np.isfinite(graph.final[state_of]))
        self.final_slots = ends[self.topology.unit_of_pdf[self.chains.entering_pdf[ends]] != SILENCE]
        self.final_keywords = keyword_of[self.final_slots]
        self.limits = Limits(
            keyword_beam=float(settings.keyword_beam),
            least_llr=float(settings.least_llr),
            least_sum=float(settings.least_sum),
            sure_llr=float(settings.sure_llr or np.inf),
            confidence_weight=float(settings.confidence_weight),
            hold_frames=settings.hold_frames,
            most_unit_frames=settings.most_unit_frames,
            smoothing_frames=settings.smoothing_frames,
            rows_per_frame=int((units + CONTEXT_ROWS).sum()),
        )


class Search:
    """The search of one stream. If `described`, it takes frames' gains and posteriors in place of network outputs."""

    def __init__(self, plan: SearchPlan, watch: Stopwatch | None = None, described: bool = False) -> None:
        topology, ring = plan.topology, plan.ring
        self._filler = None if described else new_filler(plan.filler, plan.settings.filler_beam, topology)
        self._chains = for_new_stream(plan.chains, ring)
        self._work = Workspace(
            final_slots=plan.final_slots,
            final_keywords=plan.final_keywords,
            held=plan.held.copy(),
            found=np.zeros(3 * len(plan.held) + 64, HYPOTHESIS),
            evidence=np.zeros(
                (2 * plan.limits.rows_per_frame + 1024, SUMMARY_COLUMNS + topology.num_units), np.float32
            ),
            progress=np.zeros(1, PROGRESS),
            path_slots=np.zeros(ring, np.int64),
            path_starts=np.zeros(ring, np.int64),
            path_units=np.zeros(ring, np.int64),
            products=np.zeros(ring + 1),
        )
        self._history = History(
            posteriors=np.zeros((ring, topology.num_units), np.float32),
            gains=np.full((ring, topology.num_pdfs + 1), DEAD),
            unit_of_pdf=topology.unit_of_pdf,
        )
        self._box = Box((self._filler, self._chains, self._history, self._work, plan.limits, laps_for(watch, PARTS)))
        self.reset()
        list(self.feed(np.zeros((0, 1), np.float32)))  # load or compile the kernel now, not in a live stream

    @property
    def frames(self) -> int:
        """How many have been searched since the last reset."""
        return int(self._work.progress["frames"][0])

    def active_states(self) -> tuple[int, int]:
        """How many states of the filler, and of the keywords, were within the beam after the last frame."""
        filler = np.count_nonzero(self._filler.tokens.score > DEAD) if self._filler else 0
        return int(filler), int(np.count_nonzero(self._chains.score > self._chains.floor))

    def reset(self) -> None:
        self.eager = False
        self._work.progress[:] = 0
        self._work.held[["start", "end", "llr"]] = -1, -1, DEAD
        self._chains.score[:] = self._chains.floor
        self._history.posteriors[:] = 0
        self._history.posteriors[:, SILENCE] = 1
        if self._filler:
            begin_path(self._filler.tokens)

    def feed(self, outputs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Take rows [frames, columns]; yield hypotheses and their evidence, valid until the next."""
        while True:
            taken, found, rows, self.eager = _search_frames(self._box, outputs)
            if found:
                yield self._work.found[:found], self._work.evidence[:rows]
            if taken == len(outputs):
                return
            outputs = outputs[taken:]


@kernel
def _search_frames(box: Any, outputs: np.ndarray) -> tuple[int, int, int, bool]:
    """Search until the tables of results might overflow. Returns the frames taken, then `found`, `rows` and `eager`."""
    filler, chains, history, work, limits, laps = box.content
    taken = _search_while_there_is_room(filler, chains, history, work, limits, outputs, laps)
    progress = work.progress[0]
    return taken, progress.found, progress.rows, progress.eager


@inner_kernel
def _search_while_there_is_room(
    filler: Filler | None,
    chains: Chains,
    history: History,
    work: Workspace,
    limits: Limits,
    outputs: np.ndarray,
    laps: np.ndarray | None,
) -> int:
    start_laps(laps)
    progress = work.progress[0]
    progress.found = progress.rows = 0
    most_found = len(work.found) - len(work.held)
    most_rows = len(work.evidence) - limits.rows_per_frame
    taken = 0
    while taken < len(outputs) and progress.found <= most_found and progress.rows <= most_rows:
        now = progress.frames
        row = now % len(history.gains)
        describe_frame(filler, outputs[taken], history.gains[row, :-1], history.posteriors[row])
        lap(laps, FILLER_PART)
        advance_chains(chains, row, history.gains[row], limits.keyword_beam, limits.most_unit_frames)
        for n in range(len(work.final_slots)):
            if chains.score[work.final_slots[n]] > limits.least_llr:
                _consider(chains, work, work.held[work.final_keywords[n]], work.final_slots[n], now)
        progress.eager = False
        for keyword in range(len(work.held)):
            held = work.held[keyword]
            if held.llr > DEAD and _is_settled(chains, work, limits, held, now):
                lap(laps, KEYWORD_PART)
                _report(chains, history, work, limits, keyword, now)
                lap(laps, CONFIDENCE_PART)
                held.llr = DEAD
            progress.eager |= 2 * held.llr >= limits.sure_llr
        lap(laps, KEYWORD_PART)
        progress.frames += 1
        taken += 1
    return taken


@inner_kernel
def _is_settled(chains: Chains, work: Workspace, limits: Limits, held: Any, now: int) -> bool:
    """Whether to report a held hypothesis: a sure one as soon as its last unit is over, and others after a wait."""
    waited = now - held.end
    if waited < (1 if held.llr >= limits.sure_llr else limits.hold_frames):
        return False
    return waited >= MOST_WAIT_FRAMES or not _is_outscored(chains, work, held, now)


@inner_kernel
def _consider(chains: Chains, work: Workspace, held: Any, slot: int, now: int) -> None:
    """A path has reached its keyword's end: hold it if it is the best of its event so far."""
    llr = chains.score[slot]
    if llr <= held.llr - LASTING_MARGIN:
        return
    count = trace(chains, slot, now, held.most_frames, work.path_slots, work.path_starts)
    start = work.path_starts[max(count - 1, 0)]
    if not count or continues_event(start, held) != (held.llr > DEAD):
        return  # too long, or an echo of what was reported, or the next event while this one is still held
    if llr > held.llr or (start == held.start and held.end == now - 1):
        held.llr = max(held.llr, llr)
        held.start, held.end = start, now
        held.slot = slot


@inner_kernel
def _is_outscored(chains: Chains, work: Workspace, held: Any, now: int) -> bool:
    """Whether an unfinished path of the same event is ahead, so that the held one ended before the speaker did."""
    for slot in range(held.first_slot, held.end_slot):
        if chains.score[slot] > held.llr and chains.floor[slot] == DEAD:
            count = trace(chains, slot, now, held.most_frames, work.path_slots, work.path_starts)
            if count and continues_event(work.path_starts[count - 1], held):
                return True
    return False


@inner_kernel
def _report(chains: Chains, history: History, work: Workspace, limits: Limits, keyword: int, now: int) -> None:
    """Add a keyword's held hypothesis, with its evidence, to the results, unless it is too weak to be worth scoring."""
    held = work.held[keyword]
    progress = work.progress[0]
    found = work.found[progress.found]
    count = trace(chains, held.slot, held.end, held.most_frames, work.path_slots, work.path_starts)
    slots = work.path_slots[:count][::-1]
    starts = work.path_starts[:count][::-1]
    units = 0
    for slot in slots:
        work.path_units[units] = history.unit_of_pdf[chains.entering_pdf[slot]]
        units += work.path_units[units] != SILENCE
    last = min(held.end + limits.smoothing_frames - 1, now)  # a smoothed posterior peaks late
    found.confidence = confidence(
        history.posteriors, work.path_units[:units], held.start, last, limits.smoothing_frames, work.products
    )
    if held.llr + limits.confidence_weight * np.log(found.confidence) >= limits.least_sum:
        found.keyword = keyword
        found.start, found.end = held.start, held.end
        found.reported = now
        found.llr = held.llr
        found.row = progress.rows
        found.units = units
        describe_path(history, chains, slots, starts, held.end + 1, now, work.evidence[found.row :])
        progress.found += 1
        progress.rows += units + CONTEXT_ROWS
        count_as_waited(work.evidence[progress.rows - 1], limits.hold_frames)
