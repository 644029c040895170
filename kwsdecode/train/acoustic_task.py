"""Training an acoustic model on scenes of transcribed speech."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from kwsdecode.corpora.store import Utterance
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.runtime import FRAME_SECONDS, SUBSAMPLING
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import Scene, SceneMaker
from kwsdecode.train import workers
from kwsdecode.train.checkpoint import WEIGHTS_FILE, TrainedModel
from kwsdecode.train.objectives import Objective, Supervision
from kwsdecode.train.settings import TrainSettings
from kwsdecode.train.task import BatchTask, Loss

FRAME_MULTIPLE = 64  # of a batch's length: each new shape makes the matrix library plan afresh
log = logging.getLogger(__name__)

AnyScene = TypeVar("AnyScene", bound=Scene)


def draw_scenes(make: Callable[[], AnyScene], seconds: float) -> list[AnyScene]:
    scenes, frames = [], 0
    while frames * FRAME_SECONDS < seconds:
        scenes.append(make())
        frames += len(scenes[-1].features) // SUBSAMPLING
    return scenes


def make_batch(scenes: Sequence[Scene]) -> tuple[np.ndarray, Supervision]:
    features, pauses, edges = [], [], [0]
    for scene in scenes:
        frames = len(scene.features) // SUBSAMPLING
        features.append(scene.features[: frames * SUBSAMPLING])
        pause = scene.pause[: frames * SUBSAMPLING].reshape(frames, SUBSAMPLING).all(axis=1)
        pauses.append(pause & np.roll(pause, 1))  # a frame's grace for the end of a word
        edges.append(edges[-1] + frames)
    padded = np.pad(np.concatenate(features), ((0, -edges[-1] % FRAME_MULTIPLE * SUBSAMPLING), (0, 0)), "wrap")
    return padded, Supervision([scene.spellings for scene in scenes], np.array(edges), np.concatenate(pauses))


class AcousticTask(BatchTask[tuple[np.ndarray, Supervision]]):
    def __init__(
        self,
        model: TrainedModel,
        lm: PhoneLm,
        utterances: Sequence[Utterance],
        noise: Sequence[Path],
        settings: TrainSettings,
        impulses: Sequence[Path] = (),
    ) -> None:
        self.model, self.network, self.settings = model, model.network, settings
        self.objective = Objective(settings.objective, lm)
        seed = [settings.seed, workers.rank()]
        bank = NoiseBank(noise, [u.samples for u in utterances], settings.augment.noise_clips, seed, impulses)
        self.scenes = SceneMaker(utterances, bank, settings.augment)
        log.info("%.1f hours of speech", sum(u.seconds for u in utterances) / 3600)

    def batch(self, step: int, seconds: float, rng: np.random.Generator) -> tuple[np.ndarray, Supervision]:
        easy_share = 1.5 - 0.5 * step / self.settings.easy_steps if self.settings.easy_steps else 0
        features, supervision = make_batch(
            draw_scenes(lambda: self.scenes.make(rng, rng.random() < easy_share), seconds)
        )
        return features, replace(supervision, graphs=list(map(self.objective.numerator, supervision.transcripts)))

    def batch_loss(self, batch: tuple[np.ndarray, Supervision]) -> Loss:
        features, supervision = batch
        with self.autocast():
            outputs = self.network(self.tensor(features))
        return self.objective(outputs, supervision)

    def constrain(self) -> None:
        self.model.network.constrain()

    def save(self, directory: Path) -> None:
        self.model.save(directory / WEIGHTS_FILE)
