"""Test recordings at each distance, a model's misses on them, and whether it really misses fewer than another."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio
from kwsdecode.audio.levels import at_level, decibels
from kwsdecode.decode.batch import detections_of
from kwsdecode.decode.spotter import Spotter
from kwsdecode.parallel import Pool
from kwsdecode.recipes.wake_word.data import Item, WakeTask
from kwsdecode.recipes.wake_word.settings import WakeData
from kwsdecode.scoring.det import Trials, at_default_rate
from kwsdecode.scoring.matching import trials_of
from kwsdecode.scoring.report import result_row, write_results
from kwsdecode.scoring.test_set import AUDIO_FOLDER, INFO_FILE, REFERENCE_FILE
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.rooms import DISTANCES, heard_in, measured_responses, read_rooms
from kwsdecode.storage import read_jsonl, read_text, write_json, write_jsonl

HELD_OUT = "held_out"  # the recordings that place the thresholds
RMS_AT_1_M, PAUSE_SECONDS = 0.02, (0.5, 0.9)
SCENE_SECONDS, SCENES_PER_FILE = 30, 40
BOOTSTRAP_DRAWS = 4000
log = logging.getLogger(__name__)

Responses = Sequence[np.ndarray | None]


@dataclass(frozen=True)
class RoomSettings:
    training_rooms: int = 100
    test_rooms: int = 24
    hearings: int = 3  # of each short clip, each in another room
    speech_hours: float = 5.0  # of other speech, heard once
    snr_db: tuple[float, float] = (15.0, 25.0)  # at 1 m


def write_tests(
    task: WakeTask, rooms: Path, measured: Path | None, noise: Sequence[Path], settings: RoomSettings, directory: Path
) -> None:
    """A folder for each of the user's domains, or for each distance. Those differ only in the rooms' responses."""
    tested, responses = task.parts["test"], read_rooms(rooms, "test")
    bank = NoiseBank(
        noise,
        [x.samples for x in task.parts["dev"] if x.label not in task.keywords] or [tested[0].samples],
        6,
        [0, 0, 1],
    )
    conditions: dict[str, tuple[list[Item], Responses]] = {
        name: (tested, list(responses[:, n])) for n, name in enumerate(DISTANCES)
    }
    if task.domains:
        conditions = {name: ([x for x in tested if x.domain in (None, name)], [None]) for name in task.domains}
    if measured:
        conditions["measured rooms"] = tested, list(measured_responses(measured))
    for number, (name, (items, own)) in enumerate(conditions.items()):
        _write_test(
            name, items, own, task.keywords, bank, settings, directory / f"{number}_{re.sub(r'[^a-z0-9.]+', '_', name)}"
        )
    mixed = [None] if task.domains else [response for room in read_rooms(rooms, "dev") for response in room]
    briefly = RoomSettings(hearings=1, speech_hours=min(1.5, settings.speech_hours), snr_db=settings.snr_db)
    _write_test("held out", task.parts["dev"], mixed, task.keywords, bank, briefly, directory / HELD_OUT)


def _write_test(
    name: str,
    items: list[Item],
    responses: Responses,
    keywords: list[str],
    noise: NoiseBank,
    settings: RoomSettings,
    folder: Path,
) -> None:
    rng, references, seconds, parts = np.random.default_rng(0), [], 0.0, list[np.ndarray]()
    (folder / AUDIO_FOLDER).mkdir(parents=True, exist_ok=True)
    scenes = list(_scenes(items, len(responses), settings, rng))
    for number, (room, scene) in enumerate(scenes):
        file, dry, at = f"{number // SCENES_PER_FILE:04d}.wav", [], sum(map(len, parts))
        for item in scene:
            dry += [
                np.zeros(int(rng.uniform(*PAUSE_SECONDS) * SAMPLE_RATE), np.float32),
                at_level(item.samples, RMS_AT_1_M),
            ]
            start, at = (at + len(dry[-2])) / SAMPLE_RATE, at + len(dry[-2]) + len(dry[-1])
            if item.label in keywords:
                references.append(
                    {
                        "file": file,
                        "keyword": item.label,
                        "start": start,
                        "end": at / SAMPLE_RATE,
                        "speaker": item.speaker,
                    }
                )
            else:
                seconds += item.seconds
        noise_rms = RMS_AT_1_M * float(decibels(-rng.uniform(*settings.snr_db)))
        parts.append(
            heard_in(np.pad(np.concatenate(dry), (0, SAMPLE_RATE // 2)), responses[room], noise, noise_rms, rng)
        )
        if len(parts) == SCENES_PER_FILE or number == len(scenes) - 1:
            soundfile.write(folder / AUDIO_FOLDER / file, np.concatenate(parts).clip(-1, 1), SAMPLE_RATE)
            parts = []
    write_jsonl(folder / REFERENCE_FILE, references)
    write_json(folder / INFO_FILE, {"name": name, "hours": seconds / 3600})
    log.info("%s: %d keywords among %.1f hours of other speech", name, len(references), seconds / 3600)


def _scenes(
    items: list[Item], rooms: int, settings: RoomSettings, rng: np.random.Generator
) -> Iterator[tuple[int, list[Item]]]:
    by_room: list[list[Item]] = [[] for _ in range(rooms)]
    left = settings.speech_hours * 3600
    for item in (items[n] for n in rng.permutation(len(items))):
        if item.is_short or left > 0:
            left -= 0 if item.is_short else item.seconds
            for room in rng.permutation(rooms)[: settings.hearings if item.is_short else 1]:
                by_room[room].append(item)
    for room, own in enumerate(by_room):
        own = [own[n] for n in rng.permutation(len(own))]
        scene_of = np.cumsum([item.seconds + 0.7 for item in own]) // SCENE_SECONDS
        yield from ((room, [own[n] for n in np.flatnonzero(scene_of == scene)]) for scene in np.unique(scene_of))


def run_test(spotter: Spotter, folder: Path) -> tuple[list[Trials], dict[str, list[str]]]:
    """For each keyword, its trials, and the speaker of each time it is said."""
    spotter.set_thresholds([-np.inf] * len(spotter.names))
    found = detections_of(spotter, find_audio([folder / AUDIO_FOLDER]), Pool())
    references, hours = read_jsonl(folder / REFERENCE_FILE), json.loads(read_text(folder / INFO_FILE))["hours"]
    rows = [{"file": path.name, **vars(d)} for path, detections in found for d in detections]
    speakers = {name: [x["speaker"] for x in references if x["keyword"] == name] for name in spotter.names}
    return trials_of(spotter.names, references, rows, hours), speakers


def evaluate_wake_word(data: WakeData, _: Any, trained: Path) -> dict[str, Any]:
    spotter = Spotter(model=trained / "model")
    results = {}
    default = spotter.thresholds[0]
    for folder in sorted(data.tests.glob("[0-9]*")):
        trials, speakers = run_test(spotter, folder)
        results[json.loads(read_text(folder / INFO_FILE))["name"]] = {
            "missed": {t.keyword: (t.hits <= t.threshold(1)).tolist() for t in trials},
            "speakers": speakers,
            **at_default_rate(trials, default),
            "parameters": spotter.model.network.parameters,
        }
    return results


def paired_interval(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> np.ndarray:
    """95% for our percent missed less theirs, on our keywords, by resampling the speakers."""
    speakers = np.concatenate([ours["speakers"][keyword] for keyword in ours["missed"]])
    gaps = np.concatenate(
        [np.subtract(missed, theirs["missed"][keyword], dtype=int) for keyword, missed in ours["missed"].items()]
    )
    which = np.unique(speakers, return_inverse=True)[1]
    sums, counts = np.bincount(which, gaps), np.bincount(which)
    drawn = np.random.default_rng(0).integers(len(sums), size=(BOOTSTRAP_DRAWS, len(sums)))
    return np.percentile(100 * sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])


def write_wake_report(
    baselines: Mapping[str, str | None], measured: Mapping[str, Any], command: str, directory: Path
) -> None:
    rows = []
    for name, tests in measured.items():
        for test, own in tests.items():
            missed = round(100 * float(np.mean([np.mean(each) for each in own["missed"].values()])), 2)
            metrics = {"miss@1": missed} | {
                key: value for key, value in own.items() if key not in ("missed", "speakers")
            }
            if (baseline := baselines[name] or "") in measured:
                low, high = paired_interval(own, measured[baseline][test])
                metrics["against the baseline"] = (
                    f"{'gain' if high < 0 else 'loss' if low > 0 else 'none'} ({low:+.1f} to {high:+.1f})"
                )
            each = {f"{word} miss@1": round(100 * float(np.mean(x)), 2) for word, x in own["missed"].items()}
            rows.append(result_row(name, test, metrics | (each if len(each) > 1 else {}), command))
    write_results(rows, directory)
