"""Calibrate keywords on the false alarms that a user's own audio gave."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kwsdecode.decode.batch import hours_and_detections
from kwsdecode.decode.calibration import ENROLLED, Calibration
from kwsdecode.decode.spotter import Spotter
from kwsdecode.parallel import Pool
from kwsdecode.runtime.bundle import Model

FEWEST_EVENTS = 3  # that place a threshold, so that one accident does not
HOURS_TO_LOOSEN = 1.0  # less audio may well lack what would fire, so it can only make a keyword stricter
LEAST_SHIFT = -1.0  # of an enrolled keyword's scores
log = logging.getLogger(__name__)


class _Placement(NamedTuple):
    """Where a keyword's scores lie now."""

    key: str  # in the calibration's `measured`
    offset: float
    least_offset: float
    margin: Callable  # how far above the offset a given score lies


def _placements(spotter: Spotter) -> Iterator[_Placement]:
    calibration = spotter.calibration
    for keyword in spotter.keywords:
        offset = calibration.offset(keyword, spotter.model.filler)
        yield _Placement(" ".join(keyword.words), offset, calibration.least_offset, calibration.margin)
    for template in spotter.templates:
        yield _Placement(ENROLLED + template.name, calibration.shift(template.name), LEAST_SHIFT, float)


def calibrate_on_background(spotter: Spotter, paths: Sequence[Path], pool: Pool) -> Model:
    """A copy of the model, calibrated on audio in which the keywords are never said."""
    hours, found = hours_and_detections(spotter.unthresholded(), paths, pool)
    alarms: dict[str, list[float]] = {name: [] for name in spotter.names}
    for _, detection in found:
        alarms[detection.keyword].append(spotter.raw_score(detection.keyword, detection.score))
    if hours < HOURS_TO_LOOSEN:
        log.info("with under %g hour of audio, thresholds can rise but not fall", HOURS_TO_LOOSEN)
    return calibrated(spotter, alarms, hours, are_all=True)


def calibrated(
    spotter: Spotter,
    alarms: Mapping[str, Sequence[float]],
    hours: float,
    are_all: bool,
    least_raw_thresholds: Mapping[str, float] | None = None,
) -> Model:
    """Move each keyword's scores so that its strongest false alarms get the rate at which they really came.

    `alarms` are raw scores. Unless they `are_all`, they are those above some threshold, and having few says little.
    A keyword in `least_raw_thresholds` gets at least that raw threshold at the spotter's rate, and never a looser one.
    """
    calibration = spotter.calibration
    measured = dict(calibration.measured)
    for name, (key, before, least, margin) in zip(spotter.names, _placements(spotter), strict=True):
        ranked = sorted(alarms[name], reverse=True)
        events = max(FEWEST_EVENTS, round(hours) if are_all else min(round(hours), len(ranked)))
        offset = least if are_all else before
        if len(ranked) >= events:
            offset = max(least, ranked[events - 1] - float(margin(-np.log10(events / hours))))
        if hours < HOURS_TO_LOOSEN:
            offset = max(offset, before)
        if least_raw_thresholds and name in least_raw_thresholds:
            threshold = spotter.thresholds[spotter.names.index(name)]
            offset = max(offset, before, least_raw_thresholds[name] - float(margin(threshold)))
        measured[key] = offset
        verdict = "unchanged" if offset == before else "stricter" if offset > before else "looser"
        log.info("%s: %s (raw threshold %.2f, from %.2f), on %.2f hours", name, verdict, offset, before, hours)
    model = replace(spotter.model, decoding=asdict(spotter.settings))
    moved = replace(calibration, measured=measured)
    if model.second_pass:
        model = replace(model, calibration=asdict(_first_pass_moved_alike(spotter, moved)))
    return model.with_calibration(asdict(moved))


def _first_pass_moved_alike(spotter: Spotter, moved: Calibration) -> Calibration:
    """The first pass's own calibration, which `search` uses, with each keyword's scores moved as the second's were."""
    first = Calibration.of(replace(spotter.model, second_pass=None), spotter.settings.score)
    measured = first.measured | {key: shift for key, shift in moved.measured.items() if key.startswith(ENROLLED)}
    filler = spotter.model.filler
    for keyword in spotter.keywords:
        score = spotter.calibration.score(
            np.array(moved.offset(keyword, filler) - spotter.calibration.offset(keyword, filler))
        )
        measured[" ".join(keyword.words)] = first.offset(keyword, filler) + float(first.margin(score))
    return replace(first, measured=measured)
