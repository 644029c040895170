"""Test recordings at each distance, a model's misses on them, and whether it really misses fewer than another."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.clips import grouped
from kwsdecode.decode.spotter import Spotter
from kwsdecode.recipes.wake_word.data import Item, WakeTask
from kwsdecode.recipes.wake_word.settings import WakeData
from kwsdecode.scoring.det import at_default_rate, percent
from kwsdecode.scoring.report import result_row, write_results
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.rooms import DISTANCES, heard_in, measured_responses, read_rooms
from kwsdecode.simulate.surroundings import SPEECH_RMS, lay_out

HELD_OUT = "held_out"  # the recordings that place the thresholds
RMS_AT_1_M = 0.02
PAUSE_SECONDS = (0.5, 0.9)
SCENE_SECONDS = 30
BOOTSTRAP_DRAWS = 4000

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
    tested = task.parts["test"]
    other_speech = [item.samples for item in task.parts["dev"] if item.label not in task.keywords]
    bank = NoiseBank(noise, other_speech or [tested[0].samples], 6, [0, 0, 1])

    def write(name: str, folder: str, items: list[Item], responses: Responses, sizes: RoomSettings) -> None:
        test_set = TestSet(directory / folder, name, task.keywords)
        rng = np.random.default_rng(0)
        for room, scene in list(_scenes(items, len(responses), sizes, rng)):
            _add_scene(test_set, scene, responses[room], bank, sizes.snr_db, rng)
        test_set.save()

    conditions: dict[str, tuple[list[Item], Responses]]
    if task.domains:
        conditions = {name: ([x for x in tested if x.domain in (None, name)], [None]) for name in task.domains}
    else:
        conditions = {name: (tested, list(read_rooms(rooms, "test")[:, n])) for n, name in enumerate(DISTANCES)}
    if measured:
        conditions["measured rooms"] = tested, list(measured_responses(measured))
    for number, (name, (items, responses)) in enumerate(conditions.items()):
        write(name, f"{number}_{re.sub(r'[^a-z0-9.]+', '_', name)}", items, responses, settings)
    mixed = [None] if task.domains else [response for room in read_rooms(rooms, "dev") for response in room]
    briefly = RoomSettings(hearings=1, speech_hours=min(1.5, settings.speech_hours), snr_db=settings.snr_db)
    write("held out", HELD_OUT, task.parts["dev"], mixed, briefly)


def _add_scene(
    test_set: TestSet,
    scene: list[Item],
    room: np.ndarray | None,
    noise: NoiseBank,
    snr_db: tuple[float, float],
    rng: np.random.Generator,
) -> None:
    pauses = (rng.uniform(*PAUSE_SECONDS, len(scene) + 1) * SAMPLE_RATE).astype(int)
    speech, spans = lay_out((at_level(item.samples, SPEECH_RMS) for item in scene), pauses)
    references = [
        {"keyword": item.label, "start": start, "end": end, "speaker": item.speaker}
        for item, (start, end) in zip(scene, spans / SAMPLE_RATE, strict=True)
        if item.label in test_set.keywords
    ]
    other_seconds = sum(item.seconds for item in scene if item.label not in test_set.keywords)
    test_set.add(heard_in(speech, room, noise, snr_db, rng) * (RMS_AT_1_M / SPEECH_RMS), references, other_seconds)


def _scenes(
    items: list[Item], rooms: int, settings: RoomSettings, rng: np.random.Generator
) -> Iterator[tuple[int, list[Item]]]:
    """The number of a room, and about SCENE_SECONDS of items to hear in it."""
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


def evaluate_wake_word(data: WakeData, _: Any, trained: Path) -> dict[str, Any]:
    spotter = Spotter(model=trained / "model")
    size = {"parameters": spotter.model.network.parameters}
    results = {}
    for test_set in map(TestSet.read, sorted(data.tests.glob("[0-9]*"))):
        trials = test_set.trials(spotter)
        said = grouped(test_set.references, lambda reference: reference["keyword"])
        results[test_set.name] = {
            "missed": {own.keyword: (own.hits <= own.threshold(1)).tolist() for own in trials},
            "speakers": {keyword: [reference["speaker"] for reference in own] for keyword, own in said.items()},
            "metrics": at_default_rate(trials, spotter.thresholds[0]) | size,
        }
    return results


def paired_interval(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> np.ndarray:
    """The 95% interval of our percent missed minus theirs, from a bootstrap over the speakers."""
    speakers = np.concatenate([ours["speakers"][keyword] for keyword in ours["missed"]])
    gaps = np.concatenate([np.subtract(x, theirs["missed"][word], dtype=int) for word, x in ours["missed"].items()])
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
            missed = {word: np.mean(each) for word, each in own["missed"].items()}
            metrics = {"miss@1": percent(np.mean(list(missed.values())))} | own["metrics"]
            if (baseline := baselines[name] or "") in measured:
                low, high = paired_interval(own, measured[baseline][test])
                verdict = "gain" if high < 0 else "loss" if low > 0 else "none"
                metrics["against the baseline"] = f"{verdict} ({low:+.1f} to {high:+.1f})"
            if len(missed) > 1:
                metrics |= {f"{word} miss@1": percent(share) for word, share in missed.items()}
            rows.append(result_row(name, test, metrics, command))
    write_results(rows, directory)
