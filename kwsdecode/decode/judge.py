"""Which hypotheses and matches are reported, and with what score.

The threshold comes last, so a stricter rate gives a subset of a looser one's detections.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.decoder import Batch
from kwsdecode.decode.enrolled import EnrolledSearch, Template
from kwsdecode.decode.guards import REJECT_WAIT_FRAMES, is_explained_by, shortfall
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Units
from kwsdecode.runtime.bundle import Model


class Verdict(NamedTuple):
    keyword: int  # the typed ones come first, then the enrolled ones
    start: int  # frames, inclusive
    end: int
    score: float
    llr: float
    confidence: float


class Candidate(NamedTuple):
    """A hypothesis that will be reported unless a word to reject turns out to fit its audio better."""

    hypothesis: np.void  # a record of viterbi.HYPOTHESIS
    score: float


class Judge:
    """Calibrates and filters the hypotheses of one stream."""

    def __init__(
        self,
        model: Model,
        units: Units,
        calibration: Calibration,
        keywords: Sequence[Keyword],
        templates: Sequence[Template],
        rejected: Sequence[Keyword],
    ) -> None:
        self._typed = len(keywords)
        self._calibration = calibration
        texts = {n: Keyword.from_text(t.text, units) for n, t in enumerate(templates, self._typed) if t.text}
        # What the decoder searches for: typed keywords, enrolled keywords' texts, and then words to reject.
        self.searched = [*keywords, *texts.values(), *rejected]
        self._owners = [*range(self._typed), *texts]  # the Verdict.keyword for each of the first two kinds
        self._offsets = np.array([calibration.offset(k, model.filler) for k in self.searched[: len(self._owners)]])
        self._shifts = [calibration.shift(template.name) for template in templates]
        self.enrolled = EnrolledSearch(model.encoder, templates) if model.encoder and templates else None
        self.wait_frames = REJECT_WAIT_FRAMES if rejected else 0
        self.reset()

    def clone(self) -> "Judge":
        twin = copy.copy(self)
        twin.enrolled = self.enrolled and self.enrolled.clone()
        twin.reset()
        return twin

    def reset(self) -> None:
        self.waiting: list[Candidate] = []
        self._rivals: list[np.void] = []  # recent hypotheses of words to reject
        if self.enrolled:
            self.enrolled.reset()

    def set_thresholds(self, thresholds: Sequence[float]) -> None:
        self._thresholds = thresholds
        typed = self._typed
        least = self._offsets[:typed] + self._calibration.margin(np.array(thresholds[:typed]))
        self._least_raw_scores = np.concatenate([least, np.full(len(self.searched) - typed, -np.inf)])

    def raw_score(self, keyword: int, score: float) -> float:
        """Undo the calibration of a score, since `kwsdecode calibrate` can change that."""
        if keyword >= self._typed:
            return score + self._shifts[keyword - self._typed]
        return float(self._offsets[keyword] + self._calibration.margin(np.array(score)))

    def collect(self, batch: Batch, settings: DecodeSettings) -> None:
        """Queue the hypotheses that pass their threshold and the guards, and note those of words to reject."""
        for n in np.flatnonzero(batch.raw_scores >= self._least_raw_scores[batch.hypotheses["keyword"]]):
            hypothesis = batch.hypotheses[n].copy()
            searched = hypothesis["keyword"]
            if searched >= len(self._owners):
                self._rivals.append(hypothesis)
                continue
            score = float(self._calibration.score(batch.raw_scores[n] - self._offsets[searched]))
            template = self._owners[searched] - self._typed
            if self.enrolled and template >= 0:
                score = self.enrolled.fused_score(template, hypothesis, score) - self._shifts[template]
                if score < self._thresholds[self._owners[searched]]:
                    continue
            rows = batch.evidence[hypothesis["row"] :][: hypothesis["units"]]
            if settings.shortfall_weight is not None or not shortfall(
                rows, self.searched[searched].spellings, settings
            ):
                self.waiting.append(Candidate(hypothesis, score))

    def release(self, frames: float, longest_frames: int) -> list[Verdict]:
        """Return the queued hypotheses whose wait is over after `frames`, less those that a word to reject explains.

        `longest_frames` is the most that a hypothesis can last, and so how long words to reject are remembered.
        """
        due = sum(each.hypothesis["reported"] + self.wait_frames < frames for each in self.waiting)
        ready, self.waiting = self.waiting[:due], self.waiting[due:]
        verdicts = [
            self._verdict(each)
            for each in ready
            if not any(is_explained_by(each.hypothesis, rival) for rival in self._rivals)
        ]
        self._rivals = [rival for rival in self._rivals if rival["end"] >= frames - self.wait_frames - longest_frames]
        return verdicts

    def _verdict(self, candidate: Candidate) -> Verdict:
        hypothesis = candidate.hypothesis
        return Verdict(
            keyword=self._owners[hypothesis["keyword"]],
            start=int(hypothesis["start"]),
            end=int(hypothesis["end"]),
            score=candidate.score,
            llr=float(hypothesis["llr"]),
            confidence=float(hypothesis["confidence"]),
        )

    def matched(self) -> list[Verdict]:
        """Take the new matches of enrolled keywords that have no text, and return those that pass their threshold.

        A match's raw score stands for the llr, and its cosine for the confidence.
        """
        search = self.enrolled
        verdicts = []
        while search and search.matches:
            template, start, end, cosine = search.matches.pop()
            keyword = self._typed + template
            score = search.score(template, cosine) - self._shifts[template]
            if score >= self._thresholds[keyword]:
                verdicts.append(Verdict(keyword, start, end, score, search.raw_score(template, cosine), max(cosine, 0)))
        return verdicts[::-1]
