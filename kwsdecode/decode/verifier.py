"""A small network that weighs a hypothesis's evidence: durations, the weakest unit, confusions and surroundings.

It is trained across many keywords, so it knows none in particular, and it runs only on the search's hypotheses.
`log_odds` takes NumPy or torch as `xp`, so that training and decoding share one definition.
"""

from functools import partial
from typing import Any

import numpy as np

from kwsdecode.decode.search.evidence import (
    CONTEXT_ROWS,
    FRAMES,
    GAIN,
    MEAN,
    PAUSE_FRAMES,
    PEAK,
    POSTERIORS,
    UNIT,
    WORST_GAIN,
)
from kwsdecode.kernels.jit import inner_kernel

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
        count, rows = len(hypotheses), int(self.units.sum()) + CONTEXT_ROWS * len(hypotheses)
        self.starts, self.context = np.empty(count, np.int64), np.empty((count, CONTEXT_ROWS), np.int64)
        self.summary = np.empty((count, SUMMARY_SCALARS), np.float32)
        self.rows = np.empty((rows, ROW_SCALARS + evidence.shape[1] - POSTERIORS), np.float32)
        self.is_unit = np.empty((rows, 1), np.float32)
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
    """Everything is scaled to lie roughly between -2 and 2."""
    at = 0
    for n in range(len(hypotheses)):
        h = hypotheses[n]
        summary[n, 0], summary[n, 1], summary[n, 2] = (
            h.llr / 5 - 2,
            h.llr / h.units - 1,
            np.log(h.confidence + 1e-6) + 1,
        )
        summary[n, 3], summary[n, 4] = np.log((h.end - h.start + 1) / h.units) - 1, np.log(h.units) - 2
        starts[n], own = at, evidence[h.row : h.row + h.units + CONTEXT_ROWS]
        for k in range(len(own)):
            seen, row = own[k], rows[at]
            row[0], row[1] = np.log1p(seen[FRAMES]) - 1, np.log1p(seen[PAUSE_FRAMES]) - 1
            row[2], row[3] = seen[GAIN] / 3, seen[WORST_GAIN] / 3
            row[4], row[5] = np.log(seen[PEAK] + 1e-4) / 2 + 1, np.log(seen[MEAN] + 1e-4) / 2 + 1
            for unit in range(len(seen) - POSTERIORS):
                row[ROW_SCALARS + unit] = np.float32(3) * np.sqrt(seen[POSTERIORS + unit])
            # The rows wrap round, so the first and last units have a context row for a neighbour, which marks them.
            kinds[0, at], kinds[1, at], kinds[2, at] = own[k - 1, UNIT], seen[UNIT], own[min(k + 1, len(own) - 1), UNIT]
            is_unit[at, 0] = k < h.units
            if k >= h.units:
                context[n, k - h.units] = at
            at += 1


def log_odds(weights: dict[str, Any], x: Any, xp: Any, pool: Any) -> Any:
    """`pool(rows)` gives the sum and the maximum over each hypothesis's rows."""
    relu = partial(xp.maximum, xp.zeros(1, dtype=xp.float32))
    rows = x.rows @ weights["row"] + weights["unit"][x.unit] + weights["previous"][x.previous] + weights["next"][x.next]
    rows = relu(relu(rows) @ weights["hidden"] + weights["hidden_bias"])
    summed, largest = pool(rows * x.is_unit)
    pooled = xp.concatenate([summed / 6, largest, rows[x.context].reshape(len(summed), -1), x.summary], 1)
    hidden = relu(pooled @ weights["summary"] + weights["summary_bias"])
    return hidden @ weights["output"] + x.summary @ weights["direct"]


def verify(weights: dict[str, np.ndarray], hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    x = Inputs(hypotheses, evidence)
    return log_odds(weights, x, np, lambda rows: (np.add.reduceat(rows, x.starts), np.maximum.reduceat(rows, x.starts)))
