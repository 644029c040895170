"""What the search saw along a hypothesis's path, unit by unit. The verifier scores these rows."""

from typing import Any, NamedTuple

import numpy as np

from kwsdecode.decode.search.chains import Chains
from kwsdecode.kernels.jit import inner_kernel
from kwsdecode.lang.units import SILENCE

# An evidence row is float32: these fields, and then the mean posterior of every unit over the row's frames.
SUMMARY = np.dtype(
    [
        ("unit", np.float32),
        ("frames", np.float32),
        ("pause_frames", np.float32),  # of silence after the unit
        ("gain", np.float32),  # on the filler, summed over both kinds of frame
        ("worst_gain", np.float32),  # on any one frame
        ("peak", np.float32),  # of the unit's own posterior
        ("mean", np.float32),
    ]
)
SUMMARY_COLUMNS = SUMMARY.itemsize // np.dtype(np.float32).itemsize
# Three more rows describe the surroundings: well before the path, just before it, and after it.
# Their `unit` is the number of units plus 0, 1 and 2, and their own posterior is that of silence.
CONTEXT_ROWS = 3
NEAR_FRAMES = 3
FAR_FRAMES = 9


class History(NamedTuple):
    """Rings over the last frames."""

    posteriors: np.ndarray  # [frames, units]
    gains: np.ndarray  # [frames, pdfs + 1]: the last pdf is impossible
    unit_of_pdf: np.ndarray


def renumber_rows(hypotheses: np.ndarray) -> None:
    """Point each hypothesis at its first row, after the evidence of several batches has been laid end to end."""
    lengths = hypotheses["units"] + CONTEXT_ROWS
    hypotheses["row"] = np.cumsum(lengths) - lengths


def summaries_of(rows: np.ndarray) -> np.ndarray:
    """A view of evidence rows as SUMMARY records."""
    return rows[:, :SUMMARY_COLUMNS].view(SUMMARY)[:, 0]


@inner_kernel
def summary_of(row: np.ndarray) -> Any:
    """A view of one evidence row as a SUMMARY record, for kernels."""
    return row[:SUMMARY_COLUMNS].view(SUMMARY)[0]


@inner_kernel
def describe_path(
    history: History, chains: Chains, slots: np.ndarray, starts: np.ndarray, end: int, now: int, rows: np.ndarray
) -> None:
    """Fill a row for each unit of the path through `slots`, which ends before frame `end`, and CONTEXT_ROWS more."""
    ring, num_units = history.posteriors.shape
    count = 0
    for n in range(len(slots)):
        unit = history.unit_of_pdf[chains.entering_pdf[slots[n]]]
        if unit != SILENCE:  # a pause counts towards the unit before it
            _begin_row(rows[count], unit)
            summary_of(rows[count]).worst_gain = np.inf
            count += 1
        row = rows[count - 1]
        summary = summary_of(row)
        for frame in range(starts[n], starts[n + 1] if n + 1 < len(slots) else end):
            pdf_of = chains.entering_pdf if frame == starts[n] else chains.staying_pdf
            gain = history.gains[frame % ring, pdf_of[slots[n]]]
            summary.gain += gain
            summary.worst_gain = min(summary.worst_gain, gain)
            if unit == SILENCE:
                summary.pause_frames += 1
            else:
                _add_frame(row, history.posteriors[frame % ring], unit)
    spans = (
        (starts[0] - FAR_FRAMES, starts[0] - NEAR_FRAMES),
        (starts[0] - NEAR_FRAMES, starts[0]),
        (end, min(end + FAR_FRAMES, now + 1)),
    )
    for n in range(CONTEXT_ROWS):
        _begin_row(rows[count + n], num_units + n)
        for frame in range(spans[n][0], spans[n][1]):
            _add_frame(rows[count + n], history.posteriors[frame % ring], SILENCE)


@inner_kernel
def count_as_waited(last_row: np.ndarray, hold_frames: int) -> None:
    """Let the few frames seen after a sure hypothesis stand for a whole wait, which the verifier was trained with."""
    after = summary_of(last_row)
    after.frames = max(after.frames, min(hold_frames, FAR_FRAMES))


@inner_kernel
def _begin_row(row: np.ndarray, unit: int) -> None:
    for column in range(len(row)):
        row[column] = 0
    summary_of(row).unit = unit


@inner_kernel
def _add_frame(row: np.ndarray, posteriors: np.ndarray, unit: int) -> None:
    summary = summary_of(row)
    summary.frames += 1
    means = row[SUMMARY_COLUMNS:]
    share = np.float32(1) / summary.frames
    for other in range(len(posteriors)):
        means[other] += (posteriors[other] - means[other]) * share
    summary.peak = max(summary.peak, posteriors[unit])
    summary.mean = means[unit]
