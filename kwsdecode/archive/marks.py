"""The calibration that follows from an analyst's marks."""

import logging
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.archive.marks_file import KIND, read_marks_file
from kwsdecode.archive.review import Review
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import require
from kwsdecode.outputs import is_database
from kwsdecode.runtime.bundle import Model
from kwsdecode.storage import damage_reported
from kwsdecode.tuning.background import FEWEST_EVENTS, calibrated

NEIGHBOURS = 5  # marked hits, nearest in score, that stand for an unmarked one
WAKE_MARGIN = 0.01  # of raw score, by which a threshold clears a false wake
log = logging.getLogger(__name__)


class Hit(NamedTuple):
    raw_score: float
    mark: str | None  # right or wrong
    scale: str  # names the model and the kind of score


@dataclass(frozen=True)
class Marks:
    path: Path
    speech_hours: float
    hits: dict[str, list[Hit]]  # all the hits of each keyword that has any mark
    has_wakes: bool = False  # whether they woke `listen` or `serve`

    @classmethod
    def load(cls, path: Path) -> "Marks":
        """From a file that the review page exported, or from a database that marks were stored in."""
        with damage_reported(path, KIND):
            if is_database(path):
                review = Review.read(path)
                content: dict[str, Any] = {
                    "hits": review.hits,
                    "speech_hours": review.speech_hours,
                    "has_wakes": review.has_wakes,
                }
            else:
                content = read_marks_file(path)
            hits = defaultdict(list)
            for hit in content["hits"]:
                hits[hit["keyword"]].append(Hit(float(hit["raw_score"]), hit["mark"], str(hit["model"])))
            if unused := sum(bool(hit["mark"]) for hit in content.get("other_marks", ())):
                advice = "to use them, store the file with `kwsdecode marks` and give the database as --marks"
                log.warning("%s: %d marks are of hits that were not on its page; %s", path, unused, advice)
            marked = {keyword: hits[keyword] for keyword in sorted(hits) if any(hit.mark for hit in hits[keyword])}
            require(bool(marked), f"{path}: no hit is marked")
            require(content["speech_hours"] > 0, f"{path}: no speech was heard")
            return cls(path, content["speech_hours"], marked, bool(content.get("has_wakes")))

    def false_alarms(self, keyword: str) -> list[float]:
        """Raw scores. Unmarked hits count as wrong as often as their neighbours are, so marking a sample is enough."""
        ranked = sorted(self.hits[keyword], key=lambda hit: -hit.raw_score)
        scores = np.array([hit.raw_score for hit in ranked if hit.mark])
        is_wrong = np.array([hit.mark == "wrong" for hit in ranked if hit.mark])
        alarms: list[float] = []
        expected = 0.0
        for score, mark, _ in ranked:
            expected += mark == "wrong" if mark else is_wrong[np.argsort(np.abs(scores - score))[:NEIGHBOURS]].mean()
            if round(expected) > len(alarms):
                alarms.append(score)
        return alarms

    def wake_threshold(self, keyword: str) -> float:
        """The raw threshold that best parts the wakes marked wrong from the others, or -inf if none would help."""
        ranked = sorted(self.hits[keyword], key=lambda hit: hit.raw_score)
        gains = np.cumsum([1 if hit.mark == "wrong" else -1 for hit in ranked])  # from dropping each and all below it
        last = int(gains.argmax())
        if gains[last] <= 0:
            return -math.inf
        next_score = ranked[last + 1].raw_score if last + 1 < len(ranked) else math.inf
        return min(ranked[last].raw_score + WAKE_MARGIN, (ranked[last].raw_score + next_score) / 2)

    def found_by(self, spotter: Spotter) -> "Marks":
        """The hits that this detector scored. If the monitor changed its model, they get their share of the hours."""
        names = [name for name in spotter.names if name in self.hits]
        own = {name: [hit for hit in self.hits[name] if hit.scale in spotter.raw_scales(name)] for name in names}
        for name in (name for name in names if not own[name]):
            problem = f"{self.path}: '{name}' was found by another detector"
            was_typed = not self.hits[name][0].scale.endswith("enrolled")
            require(was_typed or spotter.raw_scale(name).endswith("enrolled"), f"{problem}; give its --enrolled file")
            advice = "give the --model that found it, or run `monitor` and `report` again and export the same marks"
            require(any(own.values()), f"{problem}; {advice}")
        share = sum(map(len, own.values())) / sum(len(self.hits[name]) for name in names) if names else 1
        return replace(self, speech_hours=self.speech_hours * share, hits=own)


def calibrate_on_marks(spotter: Spotter, marks: Marks) -> Model:
    """A keyword's threshold moves only if enough of its hits were really marked wrong, whatever the rest are like."""
    marks = marks.found_by(spotter)
    wrong = Counter(name for name, hits in marks.hits.items() for hit in hits if hit.mark == "wrong")
    alarms: dict[str, list[float]] = {name: [] for name in spotter.names}
    least_raw_thresholds = {}
    for name in spotter.names:
        if wrong[name] < FEWEST_EVENTS:
            log.info("%s: %d marked wrong, and it takes %d to move a threshold", name, wrong[name], FEWEST_EVENTS)
        elif marks.has_wakes:
            # People mark only the wakes that annoyed them, and want those gone even if they came within the rate.
            alarms[name] = [hit.raw_score for hit in marks.hits[name] if hit.mark == "wrong"]
            least_raw_thresholds[name] = marks.wake_threshold(name)
        else:
            alarms[name] = marks.false_alarms(name)
    return calibrated(spotter, alarms, marks.speech_hours, are_all=False, least_raw_thresholds=least_raw_thresholds)
