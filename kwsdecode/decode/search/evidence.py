"""What the search saw along a hypothesis's path, unit by unit. The verifier scores these rows."""

from typing import NamedTuple

import numpy as np

from kwsdecode.decode.search.chains import Chains
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.lang.units import SILENCE

# A row has these columns, then the mean posterior of every unit over the row's frames.
UNIT, FRAMES, PAUSE_FRAMES, GAIN, WORST_GAIN, PEAK, MEAN, POSTERIORS = range(8)
# Three more rows describe the surroundings. Their UNIT is the number of units, plus 0, 1 and 2.
CONTEXT_ROWS = 3
NEAR_FRAMES, FAR_FRAMES = 3, 9


class History(NamedTuple):
    """Rings over the last frames."""

    posteriors: np.ndarray  # [frames, units]
    gains: np.ndarray  # [frames, pdfs + 1]: the last pdf is impossible
    unit_of_pdf: np.ndarray


def renumber_rows(hypotheses: np.ndarray) -> None:
    """For hypotheses whose evidence has been laid end to end."""
    lengths = hypotheses["units"] + CONTEXT_ROWS
    hypotheses["row"] = np.cumsum(lengths) - lengths


@inner_kernel
def describe_path(
    history: History, chains: Chains, slots: np.ndarray, starts: np.ndarray, end: int, now: int, rows: np.ndarray
) -> None:
    """Fill a row for each unit of the path through `slots`, which ends before frame `end`, and CONTEXT_ROWS more."""
    ring, num_units = history.posteriors.shape
    start, count = starts[0], 0
    for n in range(len(slots)):
        unit = history.unit_of_pdf[chains.entering_pdf[slots[n]]]
        if unit != SILENCE:  # a pause counts towards the unit before it
            _begin_row(rows[count], unit)
            rows[count, WORST_GAIN] = np.inf
            count += 1
        row = rows[count - 1]
        for frame in range(starts[n], starts[n + 1] if n + 1 < len(slots) else end):
            gain = history.gains[
                frame % ring, (chains.entering_pdf if frame == starts[n] else chains.staying_pdf)[slots[n]]
            ]
            row[GAIN] += gain
            row[WORST_GAIN] = min(row[WORST_GAIN], gain)
            if unit == SILENCE:
                row[PAUSE_FRAMES] += 1
            else:
                _add_frame(row, history.posteriors[frame % ring], unit)
    spans = (
        (start - FAR_FRAMES, start - NEAR_FRAMES),
        (start - NEAR_FRAMES, start),
        (end, min(end + FAR_FRAMES, now + 1)),
    )
    for n in range(CONTEXT_ROWS):
        _begin_row(rows[count + n], num_units + n)
        for frame in range(spans[n][0], spans[n][1]):
            _add_frame(rows[count + n], history.posteriors[frame % ring], SILENCE)


@inner_kernel
def count_as_waited(last_row: np.ndarray, hold_frames: int) -> None:
    """The frames seen after a sure hypothesis stand for a whole wait, which is what the verifier learnt from."""
    last_row[FRAMES] = max(last_row[FRAMES], min(hold_frames, FAR_FRAMES))


@inner_kernel
def _begin_row(row: np.ndarray, unit: int) -> None:
    for column in range(len(row)):
        row[column] = 0
    row[UNIT] = unit


@inner_kernel
def _add_frame(row: np.ndarray, posteriors: np.ndarray, unit: int) -> None:
    row[FRAMES] += 1
    means, share = row[POSTERIORS:], np.float32(1) / row[FRAMES]
    for other in range(len(posteriors)):
        means[other] += (posteriors[other] - means[other]) * share
    row[PEAK], row[MEAN] = max(row[PEAK], posteriors[unit]), means[unit]
