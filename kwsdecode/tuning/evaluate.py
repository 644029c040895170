"""Score a detector on a user's own clips, and save its errors to listen to."""

import logging
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio, read_audio
from kwsdecode.audio.source import Source
from kwsdecode.decode.batch import detections_of, hours_and_detections
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import InputError
from kwsdecode.parallel import Pool
from kwsdecode.scoring.det import Trials
from kwsdecode.scoring.report import write_report
from kwsdecode.storage import write_jsonl

CLIP_MARGIN_SECONDS = 1.0
MOST_CLIPS = 200  # of each kind of error, for each keyword
log = logging.getLogger(__name__)


def evaluate(
    spotter: Spotter,
    positives: Path,
    negatives: Path,
    rates: Sequence[float],
    command: str,
    pool: Pool,
    directory: Path,
) -> None:
    """Write a DET report to `directory`, with the misses and false alarms at the spotter's own thresholds.

    Each positive clip holds its keyword, and no negative holds any. `rates` are the report's operating points.
    """
    thresholds = dict(zip(spotter.names, spotter.thresholds, strict=True))
    clips = positive_clips(spotter, positives)
    negative_paths = find_audio([negatives])
    for path in set(negative_paths) & {path for paths in clips.values() for path in paths}:
        raise InputError(f"{path} is among both the positives and the negatives")
    spotter = spotter.unthresholded()
    alarms: dict[str, list[tuple[Path, Detection]]] = {text: [] for text in thresholds}
    hours, found = hours_and_detections(spotter, negative_paths, pool)
    for path, detection in found:
        alarms[detection.keyword].append((path, detection))
    results = []
    errors = []
    lines = []
    for number, (text, threshold) in enumerate(thresholds.items(), 1):
        scores = {
            path: max((d.score for d in detections if d.keyword == text), default=-np.inf)
            for path, detections in detections_of(spotter, clips[text], pool)
        }
        results.append(Trials(text, np.array([*scores.values()]), np.array([d.score for _, d in alarms[text]]), hours))
        missed = sorted((path for path in scores if scores[path] < threshold), key=scores.__getitem__)
        fired = sorted((pair for pair in alarms[text] if pair[1].score >= threshold), key=lambda pair: -pair[1].score)
        prefix = f"{number}-{re.sub(r'[^a-zA-Z0-9]+', '_', text)[:40]}"
        errors += _save_misses(text, {path: scores[path] for path in missed}, directory / "misses" / prefix)
        errors += _save_false_alarms(fired, directory / "false_alarms" / prefix)
        lines.append(
            f"'{text}', set to {10**-threshold:.3g} false alarms per hour: missed {len(missed)} of {len(scores)}, "
            f"with {len(fired)} false alarms in {hours:.2f} hours.\n"
        )
    write_jsonl(directory / "errors.jsonl", errors)
    (directory / "summary.txt").write_text("".join(lines), encoding="utf-8")
    curves = {("kwsdecode", trials.keyword): [trials] for trials in results}
    if len(results) > 1:
        curves["kwsdecode", "all keywords"] = results
    write_report(curves, rates, command, directory)


def positive_clips(spotter: Spotter, folder: Path) -> dict[str, list[Path]]:
    """Each keyword's clips: all of the folder for one keyword, and otherwise the subfolder that has its name."""
    if len(spotter.names) == 1:
        return {spotter.names[0]: find_audio([folder])}
    words = spotter.model.units.words
    subfolders = {tuple(words(path.name)): path for path in folder.glob("*/")}
    for name in (name for name in spotter.names if tuple(words(name)) not in subfolders):
        raise InputError(f"{folder}: with several keywords each needs a subfolder, and there is none named '{name}'")
    return {name: find_audio([subfolders[tuple(words(name))]]) for name in spotter.names}


def _save_misses(keyword: str, scores: Mapping[Path, float], folder: Path) -> list[dict]:
    folder.mkdir(parents=True, exist_ok=True)
    for rank, path in enumerate(list(scores)[:MOST_CLIPS], 1):
        shutil.copyfile(path, folder / f"{rank:03d}-{path.name}")
    return [
        {"error": "miss", "keyword": keyword, "file": str(path), "score": score if np.isfinite(score) else None}
        for path, score in scores.items()
    ]


def _save_false_alarms(alarms: Sequence[tuple[Path, Detection]], folder: Path) -> list[dict]:
    folder.mkdir(parents=True, exist_ok=True)
    for rank, (path, detection) in enumerate(alarms[:MOST_CLIPS], 1):
        start = max(0, detection.start - CLIP_MARGIN_SECONDS)
        samples = read_audio(Source(str(path), start=start, duration=detection.end + CLIP_MARGIN_SECONDS - start))
        soundfile.write(folder / f"{rank:03d}-{path.stem}-{detection.start:.1f}s.wav", samples.clip(-1, 1), SAMPLE_RATE)
    return [{"error": "false alarm", "file": str(path), **vars(detection)} for path, detection in alarms]
