"""Everything that the decoder can be told. A bundle carries the values that suit its model."""

from dataclasses import dataclass
from typing import Literal

from kwsdecode.errors import require


@dataclass(frozen=True)
class DecodeSettings:
    # sum = llr + confidence_weight * ln(confidence)
    score: Literal["llr", "confidence", "sum", "verifier"] = "sum"
    confidence_weight: float = 5.0
    least_word_confidence: float = 0.05  # of each word of a phrase
    least_pair_confidence: float = 0.004  # of each two units in a row
    # What a hypothesis loses for each nat by which it falls short of those two. Without a weight, it is dropped.
    shortfall_weight: float | None = None
    doubtful_scores: tuple[float, float] = (-4.0, 4.0)  # the verifier's scores that get a second pass
    backend: Literal["kaldifst", "k2"] = "kaldifst"
    filler_scale: float = 1.0  # of the filler's LM costs
    filler_beam: float = 8.0
    keyword_beam: float = 12.0  # below the filler's best path
    least_llr: float = 2.0  # hypotheses below this or the next are not scored at all
    least_sum: float = -5.0
    hold_frames: int = 4  # how long after its end a hypothesis waits for a better one
    sure_llr: float | None = 14.0  # a hypothesis as good as this does not wait
    most_unit_frames: int = 25  # for one unit, or one pause between words
    smoothing_frames: int = 2

    def __post_init__(self) -> None:
        for name in ("filler_beam", "keyword_beam", "confidence_weight"):
            require(getattr(self, name) > 0, f"setting '{name}' must be positive")
        for name in ("hold_frames", "most_unit_frames", "smoothing_frames"):
            require(1 <= getattr(self, name) <= 100, f"setting '{name}' must be from 1 to 100")
        require(self.sure_llr is None or self.sure_llr > 0, "setting 'sure_llr' must be positive, or null")
        require((self.shortfall_weight or 0) >= 0, "setting 'shortfall_weight' cannot be negative")
        require(self.doubtful_scores[0] < self.doubtful_scores[1], "setting 'doubtful_scores' must rise")
        require(self.filler_scale >= 0, "setting 'filler_scale' cannot be negative")
