"""On connecting, a server often sends again what it has sent: its last seconds, or a programme from the start.

That is recognised by how the loudness rises and falls. Audio counts as a replay only if it agrees all the way to the
end of what is remembered, so an advertisement that merely aired before does not.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kwsdecode.archive.hits import Log
from kwsdecode.audio import SAMPLE_RATE, as_floats

STEP_SAMPLES = 80  # short, as a replay may begin at any sample
WINDOW_STEPS = 12
STEPS_PER_SECOND = SAMPLE_RATE // STEP_SAMPLES
LATEST_STEPS = 180 * STEPS_PER_SECOND  # that are remembered
OPENING_STEPS = 120 * STEPS_PER_SECOND
CHECK_STEPS = 100  # that are compared at once
UNSURE_STEPS = 40  # a decoder's first frames are not to be trusted
FEWEST_STEPS = 80  # of a match
MOST_ERROR_DB = 2.0
LEAST_SPREAD_DB = 1.5  # a steady sound matches anywhere
SPREAD_PER_ERROR = 5.0
SURE_CHANGES = 40  # steps at which the level moves by a decibel; with fewer, a pause and one onset may match by chance


def loudness(samples: np.ndarray) -> np.ndarray:
    """In half decibels above -110 dB, for each step from which a whole window follows."""
    steps = as_floats(samples[: len(samples) // STEP_SAMPLES * STEP_SAMPLES]).reshape(-1, STEP_SAMPLES)
    if len(steps) < WINDOW_STEPS:
        return np.zeros(0, np.uint8)
    window = np.hanning(WINDOW_STEPS + 2)[1:-1]
    energies = np.convolve(np.square(steps).mean(axis=1), window / window.sum(), "valid")
    return np.rint(220 + 20 * np.log10(energies + 1e-8)).clip(0, 255).astype(np.uint8)


class Memory:
    """The loudness of a stream's latest minutes, and of the first minutes since it last broke off."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.start_at(0)

    def start_at(self, position: int) -> None:
        self._step, self._skip = -(-position // STEP_SAMPLES), -position % STEP_SAMPLES
        self._samples = np.zeros(0, np.float32)

    def add(self, samples: np.ndarray) -> None:
        self._samples = np.concatenate([self._samples, as_floats(samples[self._skip :])])
        self._skip = max(0, self._skip - len(samples))
        if len(self._samples) >= SAMPLE_RATE // 4:
            self.save()

    def save(self) -> None:
        levels, log = loudness(self._samples), self._log
        opening = log.row["connected"] // STEP_SAMPLES
        with log.database:
            row = log.recording, self._step, levels.tobytes()
            log.database.execute("INSERT OR REPLACE INTO loudness VALUES (?, ?, ?)", row)
            old = "DELETE FROM loudness WHERE recording = ? AND step < ? AND (step < ? OR step > ?)"
            log.database.execute(old, (log.recording, self._step - LATEST_STEPS, opening, opening + OPENING_STEPS))
        self._step, self._samples = self._step + len(levels), self._samples[len(levels) * STEP_SAMPLES :]

    def recall(self, first: int, end: int) -> np.ndarray:
        """Decibels, with NaN where nothing is remembered, up to the last step that is."""
        levels = np.full(max(0, end - first), np.nan, np.float32)
        query = "SELECT step, levels FROM loudness WHERE recording = ? AND step < ? ORDER BY step"
        for step, content in self._log.database.execute(query, (self._log.recording, end)):
            part = np.frombuffer(content, np.uint8)[max(0, first - step) : end - step]
            levels[max(0, step - first) :][: len(part)] = part / 2
        return levels[: np.flatnonzero(np.isfinite(levels)).max(initial=-1) + 1]


class _Comparison:
    """The places in one remembered stretch at which the new audio might begin."""

    def __init__(self, known: np.ndarray, first_step: int, places: np.ndarray) -> None:
        self._length, self._first_step, self.places = len(known), first_step, places
        self._windows = sliding_window_view(np.pad(known, (0, 3 * CHECK_STEPS), constant_values=np.nan), CHECK_STEPS)
        self._sums = np.zeros((4, len(places)))  # of 1, the levels, their squares, and the squared errors

    def compare(self, levels: np.ndarray, step: int) -> None:
        known = self._windows[np.minimum(self.places + step, self._length), : len(levels)]
        present = np.isfinite(known)
        errors = np.square(np.where(present, known - levels, 0)).sum(axis=1)
        self._sums += present.sum(axis=1), present @ levels, present @ np.square(levels), errors
        self._keep(errors <= MOST_ERROR_DB**2 * present.sum(axis=1))

    def verdict(self, step: float) -> int | None:
        """The position of the best convincing place that has been compared to the end. The others there are dropped."""
        count, total, squares, errors = self._sums
        spread = np.sqrt(np.maximum(squares * count - total**2, 0)) / np.maximum(count, 1)
        error, done = np.sqrt(errors / np.maximum(count, 1)), self.places + step >= self._length
        good = done & (count >= FEWEST_STEPS) & (spread >= np.maximum(LEAST_SPREAD_DB, SPREAD_PER_ERROR * error))
        if good.any():
            return (self._first_step + int(self.places[good][error[good].argmin()])) * STEP_SAMPLES
        self._keep(~done)
        return None

    def _keep(self, which: np.ndarray) -> None:
        self.places, self._sums = self.places[which], self._sums[:, which]


def find_replay(blocks: Iterator[np.ndarray], log: Log, memory: Memory) -> tuple[int | None, Iterator[np.ndarray]]:
    """The position at which a new connection begins, or None if its audio is new; and all of its blocks.

    A replay from the programme's start wins. Otherwise the shortest sure match does, or else the longest unsure one.
    """
    end = log.row["position"] // STEP_SAMPLES
    if not end:
        return None, blocks
    first = max(0, end - LATEST_STEPS)
    opening = log.row["connected"] // STEP_SAMPLES
    remembered = memory.recall(first, end)
    latest = _Comparison(remembered, first, np.arange(len(remembered)))
    start = _Comparison(memory.recall(opening, min(end, opening + OPENING_STEPS)), opening, np.arange(2))
    held: list[np.ndarray] = []
    position = None
    is_sure = False
    changes = 0
    for step, levels in _levels_to_check(blocks, held):
        start.compare(levels, step)
        latest.compare(levels, step)
        changes += int(np.count_nonzero(np.abs(np.diff(levels)) >= 1))
        reached = (step // CHECK_STEPS + 1) * CHECK_STEPS
        if (restart := start.verdict(reached)) is not None:
            return restart, chain(held, blocks)
        if (match := latest.verdict(reached)) is not None and not is_sure:
            position = match
            is_sure = changes >= SURE_CHANGES
        if not len(start.places) and (is_sure or not len(latest.places)):
            return position, chain(held, blocks)
    # It broke off again, in the middle of what may be a replay.
    verdicts = start.verdict(np.inf), position if is_sure else latest.verdict(np.inf), position
    return next((verdict for verdict in verdicts if verdict is not None), None), iter(held)


def _levels_to_check(blocks: Iterator[np.ndarray], held: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """A connection's decibels, CHECK_STEPS at a time, each with its first step. The blocks are kept in `held`."""
    samples = np.zeros(0, np.float32)
    step = 0
    for block in chain(blocks, [None]):
        if block is not None:
            held.append(block)
            samples = np.concatenate([samples, as_floats(block)])
        levels = loudness(samples) / np.float32(2)
        levels = levels if block is None else levels[: len(levels) // CHECK_STEPS * CHECK_STEPS]
        for at in range(0, len(levels), CHECK_STEPS):
            skip = 0 if step else UNSURE_STEPS
            yield step + skip, levels[at + skip : at + CHECK_STEPS]
            step += CHECK_STEPS
        samples = samples[len(levels) * STEP_SAMPLES :]
