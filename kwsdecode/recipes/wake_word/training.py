"""Train a wake-word model, and bundle it with thresholds from held-out speakers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from kwsdecode.audio.levels import at_level
from kwsdecode.decode.dtw import Dtw
from kwsdecode.decode.spotter import Spotter
from kwsdecode.enrolment.averaging import average
from kwsdecode.enrolment.templates import frames_of
from kwsdecode.errors import require
from kwsdecode.recipes.vocabulary import Vocabulary
from kwsdecode.recipes.wake_word.data import Item, read_task
from kwsdecode.recipes.wake_word.evaluation import HELD_OUT
from kwsdecode.recipes.wake_word.scenes import WakeScenes
from kwsdecode.recipes.wake_word.settings import WakeData, WakeSettings
from kwsdecode.recipes.wake_word.tasks import DomainTask, WakeWordTask
from kwsdecode.recipes.weights import start_from
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.rooms import DISTANCES, read_rooms
from kwsdecode.train.task import STATE_FILE
from kwsdecode.train.trainer import Trainer
from kwsdecode.tuning.background import calibrated

NEAR_SHARE = 0.08
MAX_COMPARED = 10_000
PAUSE_SAMPLES = 4 * FRAME_SAMPLES
CLASSIFIER_SHARE = 0.3  # of the steps, that EMB's domain classifier gets beforehand
DECODING = {
    "lfmmi": {"score": "llr", "least_llr": -3.0, "keyword_beam": 20.0, "filler_beam": 30.0},
    "cnn": {"score": "confidence", "least_llr": -3.0, "keyword_beam": 20.0, "smoothing_frames": 4},
}
RAW_SCORE_PER_DECADE = {"lfmmi": 4.0, "cnn": 1.0}


def _near_misses(items: list[Item], keywords: list[str]) -> list[Item]:
    """The other words that the bundled model finds most like a keyword."""
    model = Model.load()

    def embedded(some: list[Item]) -> list[np.ndarray]:
        padded = [np.pad(at_level(x.spoken, 0.05), (0, PAUSE_SAMPLES - len(x.spoken) % FRAME_SAMPLES)) for x in some]
        frames = frames_of(model, np.concatenate(padded))
        return np.split(frames, np.cumsum(list(map(len, padded)))[:-1] // FRAME_SAMPLES)

    words = [item for item in items if item.is_short and item.label not in keywords][:MAX_COMPARED]
    if not words:
        return []
    examples = ([item for item in items if item.label == keyword] for keyword in keywords)
    pause_frames = PAUSE_SAMPLES // FRAME_SAMPLES - 1
    dtw = Dtw([average([x[:-pause_frames] for x in embedded(own[:: len(own) // 20 + 1])]) for own in examples])
    ranks = np.argsort([-dtw.best_scores(frames) for frames in embedded(words)], axis=0)
    return [words[n] for n in ranks[: 1 + int(NEAR_SHARE * len(words))].ravel()]


def train_wake_word(data: WakeData, settings: WakeSettings, directory: Path) -> None:
    torch.manual_seed(settings.seed)
    task = read_task(data.task)
    domains = task.domains or DISTANCES
    require(max(settings.domains) < len(domains), f"'{settings.name}' needs more domains than there are")
    vocabulary = Vocabulary(task.keywords, settings.units, settings.units if settings.system == "lfmmi" else 1)
    items = task.parts["train"]
    other_speech = [item.spoken for item in items if item.label not in task.keywords]
    noise = NoiseBank(data.noise, other_speech, settings.augment.noise_clips, [settings.seed])
    near_misses = _near_misses(items, task.keywords)
    rooms = read_rooms(data.rooms, "train")
    scenes = WakeScenes(items, near_misses, vocabulary, task.domains, rooms, noise, settings.augment)
    training = WakeWordTask(scenes, vocabulary, sorted({item.label for item in items if item.label}), settings)
    # The output layer is left out, as it may be for other keywords.
    start_from(training.network, settings.init, directory / STATE_FILE, skip=("0.output.",))
    if settings.domain_method.startswith("emb"):
        classifier = DomainTask(scenes, settings)
        (directory / "domains").mkdir(exist_ok=True)
        briefly = replace(settings, steps=1 + int(CLASSIFIER_SHARE * settings.steps))
        Trainer(classifier, briefly).run(directory / "domains")
        training.spotter.get_submodule("classifier").load_state_dict(classifier.network.state_dict())
    Trainer(training, settings).run(directory)

    network = training.spotter.exported()
    decoding = DECODING[settings.system]
    per_decade = RAW_SCORE_PER_DECADE[settings.system]
    spotter = Spotter(model=vocabulary.model(training.topology.kind, network, decoding, per_decade, directory / "lang"))
    held_out = TestSet.read(data.tests / HELD_OUT)
    alarms = {t.keyword: [spotter.raw_score(t.keyword, x) for x in t.false_alarms] for t in held_out.trials(spotter)}
    (directory / "model").mkdir(exist_ok=True)
    calibrated(spotter, alarms, held_out.hours, are_all=True).save(directory / "model")
