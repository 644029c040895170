"""Raw scores to false-alarm rates, for any keyword.

A detection's score is -log10 of the false alarms per hour of speech that are expected to score as high. So 0
means one an hour, 1 means one in ten hours, and scores can be compared between keywords.
"""

from dataclasses import dataclass, field

import numpy as np

from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.lang.keyword import Keyword
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict

UNCALIBRATED_OFFSETS = {"llr": 11.0, "sum": 5.0, "confidence": -4.0, "verifier": 1.0}
ENROLLED = "enrolled: "
LENGTH_KNEES = (3, 4, 5, 6, 8, 10, 13)
SURPRISE_KNEES = (6, 9, 12, 16, 20, 26, 34)


def describe_keyword(keyword: Keyword, filler: PhoneLm) -> np.ndarray:
    """What predicts a keyword's false alarms: its length, how unlike ordinary speech it is, and its units."""
    spelling = keyword.first_spelling
    surprise = -filler.score(spelling)
    num_units = filler.next_state.shape[1]
    return np.concatenate(
        [
            [1, min(len(keyword.words), 4), np.log(np.prod([float(len(word)) for word in keyword.spellings[:4]]))],
            np.minimum(len(spelling), LENGTH_KNEES),
            np.minimum(surprise, SURPRISE_KNEES) / 3,
            np.bincount(spelling, minlength=num_units) / max(1, len(spelling) / 8),
        ]
    )


@dataclass(frozen=True)
class Calibration:
    """score = curve(raw score - the keyword's offset), where the offset is the raw score of one false alarm an hour.

    The defaults are a rough fixed mapping for a model that has not been calibrated.
    """

    weights: tuple[float, ...] = ()  # of describe_keyword
    least_offset: float = 0.0  # a long phrase has no false alarms to place it by, but its near misses must not fire
    margins: tuple[float, ...] = (-2.3, 0.0)  # the curve, which goes on straight at both ends
    scores: tuple[float, ...] = (-1.0, 0.0)
    miss_weights: tuple[float, ...] = ()  # logistic, of describe_keyword and the score threshold
    # From `kwsdecode calibrate`: offsets by the keyword's words, and shifts of the score by ENROLLED and a name.
    measured: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, score: str) -> "Calibration":
        """The bundle's calibration if it was fitted to this kind of score, and otherwise a rough fixed one."""
        if model.second_pass and score == "verifier":
            own = {"least_offset": UNCALIBRATED_OFFSETS[score]} | model.second_pass.calibration
            return from_dict(cls, own, "calibration.")
        if model.calibration and score == model.decoding["score"]:
            return from_dict(cls, model.calibration, "calibration.")
        return cls(least_offset=UNCALIBRATED_OFFSETS[score])

    def offset(self, keyword: Keyword, filler: PhoneLm) -> float:
        predicted = float(describe_keyword(keyword, filler) @ self.weights) if self.weights else self.least_offset
        return max(self.measured.get(" ".join(keyword.words), predicted), self.least_offset)

    def shift(self, enrolled_name: str) -> float:
        return self.measured.get(ENROLLED + enrolled_name, 0.0)

    def score(self, margins: np.ndarray) -> np.ndarray:
        """Scores from margins, which are raw scores less their keyword's offset."""
        return _extended(margins, self.margins, self.scores)

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """How far above its keyword's offset a raw score must be to get each of these scores."""
        return _extended(scores, self.scores, self.margins)

    def expected_miss_rate(self, keyword: Keyword, filler: PhoneLm, threshold: float) -> float | None:
        if not self.miss_weights:
            return None
        return float(1 / (1 + np.exp(-np.append(describe_keyword(keyword, filler), threshold) @ self.miss_weights)))


def _extended(x: np.ndarray, xs: tuple[float, ...], ys: tuple[float, ...]) -> np.ndarray:
    """Linear interpolation that goes on straight beyond both ends."""
    below = (ys[1] - ys[0]) / (xs[1] - xs[0])
    above = (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
    return np.interp(x, xs, ys) + below * np.minimum(x - xs[0], 0) + above * np.maximum(x - xs[-1], 0)
