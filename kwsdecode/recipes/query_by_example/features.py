"""The features that query-by-example methods are compared on, each every 30 ms."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio.fbank import fbank
from kwsdecode.audio.mfcc import mfcc, with_deltas
from kwsdecode.lang.units import Units
from kwsdecode.runtime import FRAME_SECONDS, SUBSAMPLING
from kwsdecode.runtime.stream import FRAME_SAMPLES, OVERLAP_SAMPLES
from kwsdecode.train.acoustic import normalised
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer

PIECE_FRAMES = 1 << 13
AUTOENCODER_WIDTHS = (39, 100, 100, 100, 39)
CORRUPTION = 0.3

Extractor = Callable[[np.ndarray], np.ndarray]  # int16 samples to [frames, columns]


def whole_frame_fbank(samples: np.ndarray) -> np.ndarray:
    """The filterbank of samples in int16's range, with SUBSAMPLING rows for every whole 30 ms of them."""
    return fbank(np.pad(samples, (0, OVERLAP_SAMPLES)))[: len(samples) // FRAME_SAMPLES * SUBSAMPLING].clip(min=0)


def mfcc_frames(samples: np.ndarray) -> np.ndarray:
    features = with_deltas(mfcc(whole_frame_fbank(samples)))
    return features.reshape(-1, SUBSAMPLING, features.shape[1]).mean(axis=1)


def bottleneck_extractor(aligner: Path) -> Extractor:
    """The last bottleneck of a TDNN-F from `align --flat-start`."""
    blocks: Any = TrainedModel.load(aligner / "train", Units.load(aligner / "lang").names).network.blocks
    network = nn.Sequential(*blocks[:-2], blocks[-2].parts[0]).requires_grad_(False)

    def extract(samples: np.ndarray) -> np.ndarray:
        with Task.autocast():
            pieces = normalised(torch.from_numpy(whole_frame_fbank(samples))).split(PIECE_FRAMES)
            return torch.cat(list(map(network, pieces))).float().numpy()

    return extract


def standardised(frames: np.ndarray, like: np.ndarray) -> np.ndarray:
    return (frames - like.mean(axis=0)) / (like.std(axis=0) + 1e-6)


class StackedAutoencoder(Task):
    """Each layer in turn learns to undo noise on its input; in the second half of the run they all learn together."""

    def __init__(self, frames: np.ndarray, steps: int) -> None:
        shapes = list(zip(AUTOENCODER_WIDTHS, AUTOENCODER_WIDTHS[1:], strict=False))
        self._encoders = nn.ModuleList(nn.Sequential(nn.Linear(a, b), nn.Tanh()) for a, b in shapes)
        self._decoders = nn.ModuleList(
            nn.Sequential(nn.Linear(b, a), nn.Tanh() if n else nn.Identity()) for n, (a, b) in enumerate(shapes)
        )
        self.network = nn.ModuleList([self._encoders, self._decoders])
        self._frames = frames
        self._steps = steps

    def encode(self, frames: Tensor, layers: int | None = None) -> Tensor:
        return nn.Sequential(*self._encoders[:layers])(frames)

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        clean = self.tensor(self._frames[rng.integers(len(self._frames), size=int(seconds / FRAME_SECONDS))])
        layer = 2 * step * len(self._encoders) // self._steps
        if layer < len(self._encoders):
            clean = self.encode(clean, layer).detach()
            path = [self._encoders[layer], self._decoders[layer]]
        else:
            path = [*self._encoders, *reversed(self._decoders)]
        noise = self.tensor(rng.standard_normal(clean.shape, np.float32)) * CORRUPTION * clean.std()
        return Loss(functional.mse_loss(nn.Sequential(*path)(clean + noise), clean))


def autoencoder_extractor(untranscribed: np.ndarray, schedule: Schedule, directory: Path) -> Extractor:
    frames = mfcc_frames(untranscribed)
    task = StackedAutoencoder(standardised(frames, frames), schedule.steps)
    Trainer(task, schedule).run(directory)
    task.network.cpu().requires_grad_(False)
    return lambda samples: task.encode(torch.from_numpy(standardised(mfcc_frames(samples), frames))).numpy()
