"""Fine-tuning the second pass's encoder with CTC, on windows like those that it will be asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.whisper_mel import whisper_mel
from kwsdecode.corpora.store import ALIGNMENTS_FILE, Utterance
from kwsdecode.errors import require
from kwsdecode.graph.word_graph import outputs_of
from kwsdecode.runtime.second_pass import MAX_WINDOW_FRAMES, OUTPUT_STRIDE
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings, SceneMaker, distort, draw_hop
from kwsdecode.storage import read_jsonl
from kwsdecode.train.second_pass.network import EncoderShape, WindowEncoder
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import BatchTask, Loss

WINDOW_FRAMES = (120, 144, 144, 168, 192, 192, 240, 288, MAX_WINDOW_FRAMES)  # of features; each batch draws one
ONSET_SAMPLES = SAMPLE_RATE // 40  # a window's labels are the units that are this far under way within it


@dataclass(frozen=True)
class SecondPassSettings(Schedule):
    pretrained: str | None = "openai/whisper-base"  # a Hugging Face name or a folder; null for random weights
    network: EncoderShape = field(default_factory=EncoderShape)
    dropout: float = 0.1
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    learning_rate: float = 1e-4
    # The new output layer is first trained by itself, or its random errors would wipe out what was pretrained.
    output_steps: int = 300
    frozen_layers: int = 0  # so many, and the convolutions below them, stay as they are, which saves time on a CPU

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            min(self.output_steps, self.frozen_layers) >= 0, "'output_steps' and 'frozen_layers' cannot be negative"
        )
        require(0 <= self.dropout < 1, "setting 'dropout' must be at least 0 and less than 1")


class TimedLabels(NamedTuple):
    outputs: np.ndarray
    samples: np.ndarray  # where each starts


class Windows(NamedTuple):
    features: np.ndarray  # [windows, frames, WHISPER_BINS]
    labels: np.ndarray  # of all the windows, end to end
    label_counts: list[int]


def read_timed_labels(alignments: Sequence[Path], unit_names: Sequence[str]) -> dict[str, TimedLabels]:
    """By utterance id."""
    unit_of = {name: unit for unit, name in enumerate(unit_names)}
    labels = {}
    for folder in alignments:
        for row in read_jsonl(folder / ALIGNMENTS_FILE):
            words = row.get("units", ())
            fits = bool(words) and all(name in unit_of for word in words for name, _ in word)
            require(fits, f"{folder} does not time this model's units; run `align` again with a model that has them")
            spellings = [tuple(unit_of[name] for name, _ in word) for word in words]
            outputs = [output for spelling in spellings for output in outputs_of(spelling, len(unit_names))]
            starts = np.array([start for word in words for _, start in word]) * SAMPLE_RATE
            labels[row["id"]] = TimedLabels(np.array(outputs), starts)
    return labels


class SecondPassTask(BatchTask[Windows]):
    def __init__(
        self,
        network: WindowEncoder,
        utterances: Sequence[Utterance],
        labels: dict[str, TimedLabels],
        bank: NoiseBank,
        augment: AugmentSettings,
        is_pretrained: bool = False,
    ) -> None:
        self._is_pretrained = is_pretrained
        self.network = network
        self._labels = labels
        self._augment = augment
        self._scenes = SceneMaker(utterances, bank, augment)

    def matrices(self) -> list[nn.Parameter]:
        """None of a pretrained encoder's, as Muon's large steps would undo the pretraining."""
        hidden = (each for name, each in self.network.named_parameters() if not name.startswith("output."))
        return [] if self._is_pretrained else [each for each in hidden if each.ndim == 2]

    def batch(self, step: int, seconds: float, rng: np.random.Generator) -> Windows:
        frames = int(rng.choice(WINDOW_FRAMES))
        count = max(1, round(100 * seconds / frames))
        windows: list[np.ndarray] = []
        labels: list[np.ndarray] = []
        while len(windows) < count:
            features, outputs, output_frames = self._scene(rng)
            for first in range(rng.integers(len(features) % frames + 1), len(features) - frames + 1, frames):
                windows.append(features[first : first + frames])
                labels.append(outputs[slice(*np.searchsorted(output_frames, (first, first + frames)))])
        del windows[count:], labels[count:]
        return Windows(np.array(windows, np.float16), np.concatenate(labels), list(map(len, labels)))

    def _scene(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its features, its labels, and the frame of each label."""
        hop = draw_hop(self._augment, rng)
        samples, spans, pieces = self._scenes.spoken(lambda: self._pick_speech(rng), hop, self._augment, rng)
        features = distort(whisper_mel(samples, hop), self._augment, rng)
        places = [start + shares * (end - start) for (start, end), (_, shares) in zip(spans, pieces, strict=True)]
        outputs = np.concatenate([outputs for outputs, _ in pieces])
        return features, outputs, (np.concatenate(places) + ONSET_SAMPLES) / hop

    def _pick_speech(self, rng: np.random.Generator) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Some words' samples, with their labels and how far through the samples each label starts."""
        utterance, _, cut = self._scenes.pick_words(rng)
        outputs, starts = self._labels[utterance.id]
        inside = slice(*np.searchsorted(starts + 1, (cut.start, cut.stop)))  # a sample's grace for rounding
        return utterance.samples[cut], (outputs[inside], (starts[inside] - cut.start) / (cut.stop - cut.start))

    def batch_loss(self, batch: Windows) -> Loss:
        with self.autocast():
            log_posteriors = self.network(self.tensor(batch.features).float())
        lengths = [batch.features.shape[1] // OUTPUT_STRIDE] * len(batch.features)
        total = functional.ctc_loss(
            log_posteriors.transpose(0, 1),
            self.tensor(batch.labels),
            torch.tensor(lengths),
            torch.tensor(batch.label_counts),
            reduction="sum",
            zero_infinity=True,
        )
        return Loss(total / max(1, len(batch.labels)))
