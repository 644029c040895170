"""The search for keywords that were given as recordings: DTW on frame embeddings, and one report for each event."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.dtw import Dtw
from kwsdecode.kernels.jit import kernel
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import Encoder

PAUSE_FRAMES = 2  # of a template, on each side of its word
HOLD_FRAMES = 6  # for a better match of the same event
LEAST_SCORE = -2.5  # weaker matches are no events, at any false-alarm rate
NEAR_FRAMES = 4  # of a typed hypothesis's end
KEPT_FRAMES = 192  # more than a hypothesis can wait
COSINE, START, END, IS_HELD = range(4)


@dataclass(frozen=True)
class Template:
    """Its raw score is (mean cosine - offset) / scale, which means about the same for every keyword."""

    name: str
    text: str | None  # if the recordings are to sharpen this typed keyword
    states: np.ndarray
    offset: float
    scale: float


class Enrolled(Protocol):
    def template(self, model: Model) -> Template: ...


class Match(NamedTuple):
    template: int
    start: int  # frames, inclusive
    end: int
    cosine: float


class EnrolledSearch:
    def __init__(self, encoder: Encoder, templates: Sequence[Template]) -> None:
        self._encoder, self.templates = encoder, templates
        self._curve = Calibration(margins=tuple(encoder.arrays["margins"]), scores=tuple(encoder.arrays["scores"]))
        least = float(self._curve.margin(np.array(LEAST_SCORE)))
        self._gates = np.array([np.inf if t.text else t.offset + least * t.scale for t in templates])
        self._dtw = Dtw([template.states for template in templates])
        self.most_frames = 3 * max(len(template.states) for template in templates) + HOLD_FRAMES
        self.reset()
        self.feed(np.zeros((0, len(encoder.arrays["mean"])), np.float32))  # loads or compiles the kernels

    def clone(self) -> "EnrolledSearch":
        twin = copy.copy(self)
        twin._dtw = copy.copy(self._dtw)
        twin.reset()
        return twin

    def reset(self) -> None:
        self._dtw.reset()
        self._frames, self._held = 0, np.tile([0.0, -1, -1, 0], (len(self.templates), 1))
        self._cosines = np.zeros((0, len(self.templates)), np.float32)
        self.matches: list[Match] = []  # for the caller to take

    def feed(self, outputs: np.ndarray) -> None:
        cosines, spans = self._dtw.feed(self._encoder.embed(outputs))
        for template, start, end, cosine in _events(cosines, spans, self._frames, self._gates, self._held).tolist():
            pause = min(PAUSE_FRAMES, int(end - start) // 2)
            self.matches.append(Match(int(template), int(start) + pause, int(end) - pause, cosine))
        self._frames += len(outputs)
        self._cosines = np.concatenate([self._cosines[-KEPT_FRAMES:], cosines])

    def raw_score(self, template: int, cosine: float) -> float:
        return (cosine - self.templates[template].offset) / self.templates[template].scale

    def score(self, template: int, cosine: float) -> float:
        return float(self._curve.score(np.array(self.raw_score(template, cosine))))

    def sharpened(self, template: int, hypothesis: np.void, typed_score: float) -> float:
        """A typed hypothesis's score, weighed with that of the best match that ends near it."""
        end, reported = (hypothesis[name] - (self._frames - len(self._cosines)) for name in ("end", "reported"))
        cosine = float(self._cosines[max(0, end - NEAR_FRAMES) : min(end + NEAR_FRAMES, reported) + 1, template].max())
        share, bonus = self._encoder.arrays["sharpening"].tolist()
        return (1 - share) * typed_score + share * max(self.score(template, cosine), 2 * LEAST_SCORE) + bonus


@kernel
def _events(cosines: np.ndarray, spans: np.ndarray, first: int, gates: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Rows of template, start, end and cosine. `held` has each template's match that waits, or was last reported."""
    found, count = np.empty(((len(cosines) // HOLD_FRAMES + 1) * len(gates), 4)), 0
    for t in range(len(cosines)):
        now = first + t
        for n in range(len(gates)):
            own, start = held[n], now + 1 - spans[t, n]
            if cosines[t, n] > (own[COSINE] if own[IS_HELD] else gates[n]):
                same_event = 2 * start <= own[START] + own[END]  # it starts in the first half of the earlier one
                if own[IS_HELD] or not same_event:
                    own[COSINE], own[START], own[END], own[IS_HELD] = cosines[t, n], start, now, 1
            if own[IS_HELD] and now - own[END] >= HOLD_FRAMES:
                found[count, 0], found[count, 1], found[count, 2], found[count, 3] = (
                    n,
                    own[START],
                    own[END],
                    own[COSINE],
                )
                own[IS_HELD] = 0
                count += 1
    return found[:count]
