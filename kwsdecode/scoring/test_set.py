"""A test set on disk, and a system's detections on it.

keywords.txt       one keyword a line
audio/*.wav        the recordings
reference.jsonl    file, keyword, start, end, and perhaps the speaker or the style in which it was said
test_set.json      name, and hours of speech in which false alarms are counted
"""

import heapq
import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio
from kwsdecode.decode.batch import detections_of
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.parallel import Pool
from kwsdecode.runtime.bundle import Model
from kwsdecode.scoring.det import Trials
from kwsdecode.scoring.matching import Row, match, trials_of
from kwsdecode.storage import read_jsonl, read_text, write_json, write_jsonl, write_text

KEYWORDS_FILE = "keywords.txt"
AUDIO_FOLDER = "audio"
REFERENCE_FILE = "reference.jsonl"
INFO_FILE = "test_set.json"
DETECTIONS_FILE = "detections.jsonl"
SYSTEM_FILE = "decode.json"
KEPT_PER_HOUR, KEPT_AT_LEAST = 20, 20  # for each keyword, beyond its references: as far as DET plots go
log = logging.getLogger(__name__)


@dataclass
class TestSet:
    """To write one, `add` each recording and then `save`."""

    folder: Path
    name: str
    keywords: list[str]
    hours: float = 0.0
    references: list[Row] = field(default_factory=list)
    recordings: list[Path] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "TestSet":
        info = json.loads(read_text(folder / INFO_FILE))
        keywords = read_text(folder / KEYWORDS_FILE).splitlines()
        references: list[Any] = read_jsonl(folder / REFERENCE_FILE)
        return cls(folder, info["name"], keywords, info["hours"], references, find_audio([folder / AUDIO_FOLDER]))

    def add(self, samples: np.ndarray, references: Iterable[Row], other_seconds: float) -> None:
        """`other_seconds` is how much of the recording counts as speech in which false alarms can come."""
        path = self.folder / AUDIO_FOLDER / f"{len(self.recordings):03d}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples.clip(-1, 1), SAMPLE_RATE)
        self.recordings.append(path)
        self.references += [{**reference, "file": path.name} for reference in references]
        self.hours += other_seconds / 3600

    def save(self) -> None:
        write_text(self.folder / KEYWORDS_FILE, "".join(f"{keyword}\n" for keyword in self.keywords))
        write_jsonl(self.folder / REFERENCE_FILE, map(dict, self.references))
        write_json(self.folder / INFO_FILE, {"name": self.name, "hours": self.hours})
        counts = len(self.keywords), len(self.references), self.hours
        log.info("%s: %d keywords, said %d times, and %.2f hours of other speech", self.name, *counts)

    def trials(self, spotter: Spotter, jobs: int = 1) -> list[Trials]:
        """For each of the spotter's keywords, the scores of all its hypotheses, whatever its thresholds."""
        return self.score(spotter.names, detections_of(spotter.unthresholded(), self.recordings, Pool(jobs)))

    def score(self, keywords: Iterable[str], found: Iterable[tuple[Path, Iterable[Detection]]]) -> list[Trials]:
        rows = [{"file": path.name, **vars(detection)} for path, detections in found for detection in detections]
        return trials_of(keywords, self.references, rows, self.hours)


def decode_test_set(
    model: Model, settings: dict[str, Any], folder: Path, system: str, pool: Pool, directory: Path
) -> None:
    """Write each keyword's best detections. The output holds the references too, so that scoring needs nothing else."""
    test_set = TestSet.read(folder)
    spotter = Spotter(test_set.keywords, model=model, settings=settings).unthresholded()
    room = dict.fromkeys(spotter.names, KEPT_AT_LEAST + int(KEPT_PER_HOUR * test_set.hours))
    for reference in test_set.references:
        room[reference["keyword"]] += 1
    best: dict[str, list[Any]] = {keyword: [] for keyword in room}
    for path, detections in detections_of(spotter, test_set.recordings, pool):
        for detection in detections:
            best[detection.keyword].append((path.name, detection))
        for keyword, found in best.items():
            best[keyword] = heapq.nlargest(room[keyword], found, key=lambda pair: pair[1].score)
        full = {keyword: found[-1][1].score for keyword, found in best.items() if len(found) == room[keyword]}
        spotter.set_thresholds([full.get(keyword, -np.inf) for keyword in room])
    rows = ({"file": name, **asdict(detection)} for found in best.values() for name, detection in found)
    write_jsonl(directory / DETECTIONS_FILE, rows)
    write_jsonl(directory / REFERENCE_FILE, map(dict, test_set.references))
    write_json(directory / SYSTEM_FILE, {"name": test_set.name, "hours": test_set.hours, "system": system})


def read_trials(decoded: Path, by_style: bool) -> dict[tuple[str, str], list[Trials]]:
    """From the output of `decode_test_set`, by the names of the system and the test set."""
    info = json.loads(read_text(decoded / SYSTEM_FILE))
    references = read_jsonl(decoded / REFERENCE_FILE)
    scores, false_alarms = match(references, read_jsonl(decoded / DETECTIONS_FILE))
    wrong, right = defaultdict(list), defaultdict(list)
    for detection in false_alarms:
        wrong[detection["keyword"]].append(detection["score"])
    for reference, score in zip(references, scores, strict=True):
        name = f"{info['name']}, {reference['style']}" if by_style and "style" in reference else info["name"]
        right[name, reference["keyword"]].append(score)
    curves = defaultdict(list)
    for (name, keyword), hits in sorted(right.items()):
        curves[info["system"], name].append(Trials(keyword, np.array(hits), np.array(wrong[keyword]), info["hours"]))
    return curves
