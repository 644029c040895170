"""A small network that weighs a hypothesis's evidence: durations, the weakest unit, confusions and surroundings.

It is trained across many keywords, so it knows none in particular, and it runs only on the search's hypotheses.
`log_odds` takes NumPy or torch as `xp`, so that training and decoding share one definition.
"""

from functools import partial
from typing import Any

import numpy as np

from kwsdecode.decode.search.evidence import CONTEXT_ROWS, SUMMARY_COLUMNS, summary_of
from kwsdecode.kernels.jit import inner_kernel

ROW_SCALARS = 6  # features of an evidence row, besides its posteriors
SUMMARY_SCALARS = 5  # features of a whole hypothesis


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
        count = len(hypotheses)
        rows = int(self.units.sum()) + CONTEXT_ROWS * count
        self.starts = np.empty(count, np.int64)  # each hypothesis's first row
        self.context = np.empty((count, CONTEXT_ROWS), np.int64)  # and its rows of context
        self.summary = np.empty((count, SUMMARY_SCALARS), np.float32)
        self.rows = np.empty((rows, ROW_SCALARS + evidence.shape[1] - SUMMARY_COLUMNS), np.float32)
        self.is_unit = np.empty((rows, 1), np.float32)  # 0 for a row of context
        self.previous, self.unit, self.next = kinds = np.empty((3, rows), np.int64)
        _fill_inputs(hypotheses, evidence, self.starts, self.context, self.summary, self.rows, self.is_unit, kinds)


@inner_kernel
def _fill_inputs(
    hypotheses: np.ndarray,
    evidence: np.ndarray,
    starts: np.ndarray,
    context: np.ndarray,
    summary: np.ndarray,
    rows: np.ndarray,
    is_unit: np.ndarray,
    kinds: np.ndarray,
) -> None:
    """Fill the arrays of an Inputs. Every feature is scaled to lie roughly between -2 and 2."""
    previous, unit, following = kinds[0], kinds[1], kinds[2]
    at = 0
    for n in range(len(hypotheses)):
        hypothesis = hypotheses[n]
        _hypothesis_features(hypothesis, summary[n])
        starts[n] = at
        own = evidence[hypothesis.row : hypothesis.row + hypothesis.units + CONTEXT_ROWS]
        for k in range(len(own)):
            _row_features(own[k], rows[at])
            # The rows wrap round, so the first and last units have a context row for a neighbour, which marks them.
            previous[at] = summary_of(own[k - 1]).unit
            unit[at] = summary_of(own[k]).unit
            following[at] = summary_of(own[min(k + 1, len(own) - 1)]).unit
            is_unit[at, 0] = k < hypothesis.units
            if k >= hypothesis.units:
                context[n, k - hypothesis.units] = at
            at += 1


@inner_kernel
def _hypothesis_features(hypothesis: Any, features: np.ndarray) -> None:
    frames = hypothesis.end - hypothesis.start + 1
    features[0] = hypothesis.llr / 5 - 2
    features[1] = hypothesis.llr / hypothesis.units - 1
    features[2] = np.log(hypothesis.confidence + 1e-6) + 1
    features[3] = np.log(frames / hypothesis.units) - 1
    features[4] = np.log(hypothesis.units) - 2


@inner_kernel
def _row_features(row: np.ndarray, features: np.ndarray) -> None:
    seen = summary_of(row)
    features[0] = np.log1p(seen.frames) - 1
    features[1] = np.log1p(seen.pause_frames) - 1
    features[2] = seen.gain / 3
    features[3] = seen.worst_gain / 3
    features[4] = np.log(seen.peak + 1e-4) / 2 + 1
    features[5] = np.log(seen.mean + 1e-4) / 2 + 1
    for unit in range(len(row) - SUMMARY_COLUMNS):
        features[ROW_SCALARS + unit] = np.float32(3) * np.sqrt(row[SUMMARY_COLUMNS + unit])


def log_odds(weights: dict[str, Any], x: Any, xp: Any, pool: Any) -> Any:
    """The log odds that each hypothesis in the Inputs `x` is right.

    `pool(rows)` gives the sum and the maximum over each hypothesis's rows.
    """
    relu = partial(xp.maximum, xp.zeros_like(weights["direct"][:1]))
    rows = x.rows @ weights["row"] + weights["unit"][x.unit] + weights["previous"][x.previous] + weights["next"][x.next]
    rows = relu(relu(rows) @ weights["hidden"] + weights["hidden_bias"])
    summed, largest = pool(rows * x.is_unit)
    pooled = xp.concatenate([summed / 6, largest, rows[x.context].reshape(len(summed), -1), x.summary], 1)
    hidden = relu(pooled @ weights["summary"] + weights["summary_bias"])
    return hidden @ weights["output"] + x.summary @ weights["direct"]


def verify(weights: dict[str, np.ndarray], hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Score a batch of hypotheses with NumPy."""
    x = Inputs(hypotheses, evidence)
    return log_odds(weights, x, np, lambda rows: (np.add.reduceat(rows, x.starts), np.maximum.reduceat(rows, x.starts)))
