"""A small network that weighs a hypothesis's evidence: durations, the weakest unit, confusions and surroundings.

It is trained across many keywords, so it knows none in particular, and it runs only on the search's hypotheses.
These functions take NumPy or torch as `xp`, so that training and decoding share one definition.
"""

from typing import Any

import numpy as np

from kwsdecode.decode.evidence import CONTEXT_ROWS, FRAMES, GAIN, MEAN, PAUSE_FRAMES, PEAK, POSTERIORS, UNIT, WORST_GAIN

ROW_SCALARS, SUMMARY_SCALARS = 6, 5


def weight_shapes(num_units: int, width: int) -> dict[str, tuple[int, ...]]:
    kinds = num_units + CONTEXT_ROWS
    return {
        "row": (ROW_SCALARS + num_units, width),
        "unit": (kinds, width),
        "previous": (kinds, width),
        "next": (kinds, width),
        "hidden": (width, width),
        "hidden_bias": (width,),
        "summary": ((2 + CONTEXT_ROWS) * width + SUMMARY_SCALARS, width),
        "summary_bias": (width,),
        "output": (width,),
        "direct": (SUMMARY_SCALARS,),
    }


class Inputs:
    """The verifier's view of a batch of hypotheses, whose rows lie end to end."""

    def __init__(self, hypotheses: np.ndarray, evidence: np.ndarray) -> None:
        self.units = hypotheses["units"].copy()
        lengths = self.units + CONTEXT_ROWS
        self.starts = np.cumsum(lengths) - lengths
        rows = evidence[np.repeat(hypotheses["row"] - self.starts, lengths) + np.arange(lengths.sum())]
        self.context = (self.starts + self.units)[:, None] + np.arange(CONTEXT_ROWS)
        self.is_unit = np.ones((len(rows), 1), np.float32)
        self.is_unit[self.context] = 0
        # A keyword's first and last units have a context row for a neighbour, which marks them as its edges.
        self.unit = rows[:, UNIT].astype(np.int64)
        self.previous, self.next = np.roll(self.unit, 1), np.roll(self.unit, -1)
        self.next[self.context[:, -1]] = self.unit[-1]
        self.rows = np.concatenate(
            [
                np.log1p(rows[:, [FRAMES, PAUSE_FRAMES]]) - 1,
                rows[:, [GAIN, WORST_GAIN]] / 3,
                np.log(rows[:, [PEAK, MEAN]] + 1e-4) / 2 + 1,
                3 * np.sqrt(rows[:, POSTERIORS:]),
            ],
            axis=1,
        )
        llr, confidence = hypotheses["llr"], np.log(hypotheses["confidence"] + 1e-6)
        pace = np.log((hypotheses["end"] - hypotheses["start"] + 1) / self.units)
        self.summary = np.stack(
            [llr / 5 - 2, llr / self.units - 1, confidence + 1, pace - 1, np.log(self.units) - 2], 1
        )
        self.summary = self.summary.astype(np.float32)


def log_odds(weights: dict[str, Any], x: Any, xp: Any, pool: Any) -> Any:
    """`pool(rows)` gives the sum and the maximum over each hypothesis's rows."""
    rows = x.rows @ weights["row"] + weights["unit"][x.unit] + weights["previous"][x.previous] + weights["next"][x.next]
    rows = (rows.clip(min=0) @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    summed, largest = pool(rows * x.is_unit)
    pooled = xp.concatenate([summed / 6, largest, rows[x.context].reshape(len(summed), -1), x.summary], 1)
    hidden = (pooled @ weights["summary"] + weights["summary_bias"]).clip(min=0)
    return hidden @ weights["output"] + x.summary @ weights["direct"]


def verify(weights: dict[str, np.ndarray], hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    x = Inputs(hypotheses, evidence)
    return log_odds(weights, x, np, lambda rows: (np.add.reduceat(rows, x.starts), np.maximum.reduceat(rows, x.starts)))
