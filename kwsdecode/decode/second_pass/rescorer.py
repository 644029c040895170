"""Which hypotheses get a second pass, on which audio, and how its evidence changes their scores."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from kwsdecode.audio.fbank import HOP_SAMPLES
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.second_pass.comparison import Comparison, Evidence, Span, Window
from kwsdecode.errors import require
from kwsdecode.graph.word_graph import WordGraph, keyword_graph, outputs_of
from kwsdecode.lang.endings import spoken_endings
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Units
from kwsdecode.runtime.second_pass import MAX_WINDOW_FRAMES, OUTPUT_STRIDE, SecondPass

# All of these are in feature frames of 10 ms. Windows end on a grid and have few lengths, so that keywords can share
# them although no keyword's window depends on another's.
GRIDS = (24, 12)
LENGTHS = (144, 192, 288, MAX_WINDOW_FRAMES)
MIN_BEFORE = 25
MIN_AFTER = 10
START_SLACK = 25  # how far from the first pass's times the second may place the keyword
END_SLACK = 20

PERFECT = Evidence(margin=0.0, fit=0.0)
MAX_LOSS = 60.0  # in nats; worse evidence says no more
# A keyword that is longer or rarer than this gets no more credit, or its strong parts would carry one that is missing.
MAX_UNITS = 12
MAX_COST = 20.0
FEATURE_COUNT = 9


class Candidate(NamedTuple):
    """Its times are in samples since the stream began."""

    keyword: int
    start: int
    end: int
    heard: int  # the end of the audio that the first pass had taken when it reported this
    score: float  # the first pass's


class Rescorer(Protocol):
    """A second pass, for one stream. A score may depend on the candidate and the audio, and on nothing else."""

    memory_samples: int  # how far before `heard` it may read

    def rescore(self, candidate: Candidate, audio: RecentAudio) -> float: ...

    def reset(self) -> None: ...

    def clone(self) -> Self: ...


class Sought(NamedTuple):
    graph: WordGraph
    cost: float
    units: int


class WindowRescorer:
    """The bundled second pass. It spends its time on the scores within `doubtful`, and takes the rest on trust."""

    memory_samples = (MAX_WINDOW_FRAMES + GRIDS[0]) * HOP_SAMPLES

    def __init__(
        self, second_pass: SecondPass, keywords: Sequence[Keyword], units: Units, doubtful: tuple[float, float]
    ) -> None:
        self._listener = second_pass.listener
        self._weights = np.array(second_pass.weights)
        require(len(self._weights) in (0, FEATURE_COUNT), "this model's second pass has damaged weights")
        self._keywords = keywords
        self._units = units
        self._doubtful = doubtful
        self._sought: dict[int, Sought] = {}  # made when first needed, so that a long list starts quickly
        self._open_stream()
        self._comparison.filler_cost((1,))  # load or compile the kernel now, not in a live stream

    def _open_stream(self) -> None:
        self._comparison = Comparison(self._listener.filler, self._listener.variations)
        self.reset()

    def clone(self) -> Self:
        twin = copy.copy(self)
        twin._open_stream()
        return twin

    def reset(self) -> None:
        self._windows: dict[range, Window] = {}

    def rescore(self, candidate: Candidate, audio: RecentAudio) -> float:
        if candidate.score > self._doubtful[1] or self.is_doubtful(candidate):
            return float(self.features(candidate, audio) @ self._weights)
        return candidate.score  # both are log odds

    def is_doubtful(self, candidate: Candidate) -> bool:
        return self._doubtful[0] <= candidate.score <= self._doubtful[1] and bool(window_frames(candidate))

    def features(self, candidate: Candidate, audio: RecentAudio) -> np.ndarray:
        """What the weights multiply. A candidate that is beyond doubt is taken to have been heard perfectly."""
        sought = self._seek(candidate.keyword)
        evidence = PERFECT
        if self.is_doubtful(candidate):
            frames = window_frames(candidate)
            window = self._window(frames, audio)
            evidence = self._comparison.evidence(window, sought.graph, sought.cost, _span(candidate, frames))
        behind, misfit = (min(max(-nats, 0), MAX_LOSS) for nats in evidence)
        units = min(sought.units, MAX_UNITS)
        losses = behind, math.log1p(behind), misfit, math.log1p(misfit), misfit / units
        return np.array([1, candidate.score, *losses, math.log(units), math.log1p(min(sought.cost, MAX_COST))])

    def _seek(self, index: int) -> Sought:
        if index not in self._sought:
            keyword, count = self._keywords[index], len(self._units.names)
            graph = keyword_graph(keyword.spellings, spoken_endings(keyword, self._units), count)
            outputs = tuple(output for word in keyword.spellings for output in outputs_of(word[0], count))
            self._sought[index] = Sought(graph, self._comparison.filler_cost(outputs), len(outputs))
        return self._sought[index]

    def _window(self, frames: range, audio: RecentAudio) -> Window:
        if frames not in self._windows:
            # Candidates come in the order of their reports, so earlier windows will not be asked for again.
            self._windows = {kept: self._windows[kept] for kept in self._windows if kept.stop > frames.stop - GRIDS[0]}
            samples = audio.between(frames.start * HOP_SAMPLES, frames.stop * HOP_SAMPLES)
            before_stream = len(frames) * HOP_SAMPLES - len(samples)
            log_posteriors = self._listener.log_posteriors(np.pad(samples, (before_stream, 0)))
            self._windows[frames] = self._comparison.window(log_posteriors)
        return self._windows[frames]


def window_frames(candidate: Candidate) -> range:
    """The feature frames to listen to, or none if the candidate is too long. They need no audio beyond `heard`."""
    start, end, heard = (samples // HOP_SAMPLES for samples in (candidate.start, candidate.end, candidate.heard))
    stops = [heard - heard % grid for grid in GRIDS]
    stop = next((stop for stop in stops if stop >= end + MIN_AFTER), stops[-1])
    return range(stop - next((length for length in LENGTHS if stop - length <= start - MIN_BEFORE), 0), stop)


def _span(candidate: Candidate, frames: range) -> Span:
    def around(samples: int, slack: int) -> slice:
        centre = samples // HOP_SAMPLES - frames.start
        return slice(max(0, centre - slack) // OUTPUT_STRIDE, (centre + slack) // OUTPUT_STRIDE + 1)

    return Span(around(candidate.start, START_SLACK), around(candidate.end, END_SLACK))
