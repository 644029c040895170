"""The search for keywords that were given as recordings: DTW on frame embeddings, and one report for each event."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.dtw import Dtw
from kwsdecode.decode.events import continues_event
from kwsdecode.kernels.jit import kernel
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import Encoder

PAUSE_FRAMES = 2  # that a template has on each side of its word
HOLD_FRAMES = 6  # how long a match waits for a better one of the same event
LEAST_SCORE = -2.5  # weaker matches are no events, at any false-alarm rate
NEAR_FRAMES = 4  # how far from a typed hypothesis's end a match may end, to count towards its score
KEPT_FRAMES = 192  # of cosines, which is more than a hypothesis can wait
MATCH = np.dtype(
    [("template", np.int64), ("start", np.int64), ("end", np.int64), ("cosine", np.float64), ("is_waiting", np.bool_)],
    align=True,
)


@dataclass(frozen=True)
class Template:
    """An enrolled keyword as a sequence of embeddings.

    A match's raw score is (mean cosine - offset) / scale, which means about the same for every keyword.
    """

    name: str
    text: str | None  # if set, the keyword is searched as this text, and the recordings only add to its score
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
        self._encoder = encoder
        self.templates = templates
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
        self._frames = 0
        self._held = np.zeros(len(self.templates), MATCH)
        self._held["template"] = range(len(self.templates))
        self._held["start"] = self._held["end"] = -1
        self._cosines = np.zeros((0, len(self.templates)), np.float32)
        self.matches: list[Match] = []  # for the caller to take

    def feed(self, outputs: np.ndarray) -> None:
        """Take the network's next outputs, and add the events that they settle to `matches`."""
        cosines, spans = self._dtw.feed(self._encoder.embed(outputs))
        for template, start, end, cosine, _ in _events(cosines, spans, self._frames, self._gates, self._held).tolist():
            pause = min(PAUSE_FRAMES, (end - start) // 2)
            self.matches.append(Match(template, start + pause, end - pause, cosine))
        self._frames += len(outputs)
        self._cosines = np.concatenate([self._cosines[-KEPT_FRAMES:], cosines])

    def raw_score(self, template: int, cosine: float) -> float:
        return (cosine - self.templates[template].offset) / self.templates[template].scale

    def score(self, template: int, cosine: float) -> float:
        return float(self._curve.score(np.array(self.raw_score(template, cosine))))

    def fused_score(self, template: int, hypothesis: np.void, typed_score: float) -> float:
        """A typed hypothesis's score, weighed with that of the best match that ends near it."""
        end, reported = (hypothesis[name] - (self._frames - len(self._cosines)) for name in ("end", "reported"))
        cosine = float(self._cosines[max(0, end - NEAR_FRAMES) : min(end + NEAR_FRAMES, reported) + 1, template].max())
        share, bonus = self._encoder.arrays["sharpening"].tolist()
        return (1 - share) * typed_score + share * max(self.score(template, cosine), 2 * LEAST_SCORE) + bonus


@kernel
def _events(cosines: np.ndarray, spans: np.ndarray, first: int, gates: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The best match of each event, as MATCH records, from the DTW's results for the frames from `first` on.

    `held` has, for each template, the match that waits for a better one or else the one that was last reported.
    """
    found = np.empty((len(cosines) // HOLD_FRAMES + 1) * len(gates), MATCH)
    count = 0
    for t in range(len(cosines)):
        now = first + t
        for n in range(len(gates)):
            own = held[n]
            start = now + 1 - int(spans[t, n])
            is_better = cosines[t, n] > (own.cosine if own.is_waiting else gates[n])
            if is_better and (own.is_waiting or not continues_event(start, own)):
                own.cosine = cosines[t, n]
                own.start, own.end = start, now
                own.is_waiting = True
            if own.is_waiting and now - own.end >= HOLD_FRAMES:
                own.is_waiting = False
                found[count] = own
                count += 1
    return found[:count]
