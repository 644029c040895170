"""Which detections are hits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kwsdecode.scoring.det import Trials

LATE_SECONDS = 0.5

Row = Mapping[str, Any]


def match(references: Sequence[Row], detections: Iterable[Row]) -> tuple[np.ndarray, list[Row]]:
    """The score of each reference's hit (-inf for none), and the false alarms.

    A detection hits a reference of its file and keyword if it ends inside it, or up to LATE_SECONDS after.
    Surer detections choose first, and a second detection of one reference is a false alarm.
    """
    unclaimed = defaultdict(list)
    for index, reference in enumerate(references):
        unclaimed[reference["file"], reference["keyword"]].append(index)
    hits = np.full(len(references), -np.inf)
    false_alarms = []
    for detection in sorted(detections, key=lambda row: -row["score"]):
        candidates = unclaimed[detection["file"], detection["keyword"]]
        for index in candidates:
            if references[index]["start"] <= detection["end"] <= references[index]["end"] + LATE_SECONDS:
                hits[index] = detection["score"]
                candidates.remove(index)
                break
        else:
            false_alarms.append(detection)
    return hits, false_alarms


def trials_of(
    keywords: Iterable[str], references: Sequence[Row], detections: Iterable[Row], hours: float
) -> list[Trials]:
    """For each keyword, with its hits in the order of its references."""
    hits, false_alarms = match(references, detections)
    said = np.array([reference["keyword"] for reference in references], object)
    scores = defaultdict(list)
    for detection in false_alarms:
        scores[detection["keyword"]].append(detection["score"])
    return [Trials(keyword, hits[said == keyword], np.array(scores[keyword]), hours) for keyword in keywords]
