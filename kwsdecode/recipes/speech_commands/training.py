"""Train a classifier of one-second clips, quantise it, test it and bundle it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional

from kwsdecode.corpora.clips import SILENCE, UNKNOWN
from kwsdecode.errors import require
from kwsdecode.recipes.speech_commands import export
from kwsdecode.recipes.speech_commands.data import FRAMES, Part, keyword_of, log_energies, read_task, warped
from kwsdecode.recipes.speech_commands.networks import BANDS, Classifier, Features, Kind
from kwsdecode.recipes.vocabulary import Vocabulary
from kwsdecode.runtime.onnx_network import open_session
from kwsdecode.scoring.report import result_row, save_figure, write_results
from kwsdecode.simulate.effects import NATS_PER_DECIBEL
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer

BACKGROUND_SHARE = 0.06  # of a batch, for noise alone; and as much again for other sounds, if the corpus has none
DECODING = {"score": "confidence", "smoothing_frames": 8, "most_unit_frames": 60, "least_llr": 4.0, "hold_frames": 6}
# In a stream most windows hold no command, or only part of one. With this head start for the background, a command
# is on for less than a second, and fires once.
BACKGROUND_LOGIT = 3.0
MIN_CONFIDENCE = 0.4  # that a command then needs


@dataclass(frozen=True)
class CommandSettings(Schedule):
    name: str = ""
    network: Kind = "cnn"
    features: Features = "mel"
    width: int = 48
    train_on_validation: bool = False
    shift_frames: float = 12.0
    stretch: float = 0.2
    band_warp: float = 0.1
    snr_db: tuple[float, float] = (5.0, 45.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width >= 8 and self.width % 8 == 0, "setting 'width' must be a multiple of 8")


class CommandTask(Task):
    network: Classifier

    def __init__(
        self, energies: np.ndarray, labels: np.ndarray, noise: np.ndarray, classes: int, settings: CommandSettings
    ) -> None:
        self.network = Classifier(settings.network, settings.features, settings.width, classes)
        self._energies = energies
        self._labels = labels
        self._noise = noise
        self._settings = settings
        self._cumulative = np.cumsum(weights := 1 / np.bincount(labels)[labels]) / weights.sum()  # each class as often

    def matrices(self) -> list:
        return [matrix for matrix in super().matrices() if min(matrix.shape) > 9]

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        count = int(seconds)
        settings = self._settings
        chosen = np.searchsorted(self._cumulative[:-1], rng.random(count))
        spreads = (settings.shift_frames, settings.stretch, settings.band_warp)
        clips = warped(self._energies, chosen, rng.uniform(-1, 1, (count, 3)) * spreads + (0, 1, 0))
        labels = self._labels[chosen]
        few = max(1, int(BACKGROUND_SHARE * count))
        noise = self._noise[rng.integers(len(self._noise), size=count)]
        clips[:few], labels[:few] = noise[-few:], 0
        if not (self._labels == 1).any():  # clips played backwards and out of step stand for them
            clips[few : 2 * few] = np.roll(clips[-few:, ::-1], FRAMES // 2, axis=1)
            labels[few : 2 * few] = 1
        with self.autocast():
            logits = self.network(self._augmented(self.tensor(clips), self.tensor(noise), rng))
        return Loss(functional.cross_entropy(logits, self.tensor(labels), label_smoothing=0.05))

    def _augmented(self, clips: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        """A random channel, noise, and SpecAugment's masks."""
        count, frames, bands = clips.shape
        slopes = np.cos(np.outer(np.arange(1, 4), np.linspace(0, np.pi, bands)))
        clips += self.tensor((rng.normal(0, 0.5, (count, 1, 3)) @ slopes).astype(np.float32))
        snr_db = rng.uniform(*self._settings.snr_db, (count, 1, 1)).astype(np.float32)
        lower = self.tensor(snr_db * np.float32(NATS_PER_DECIBEL))
        clips = torch.logaddexp(clips, noise - noise.amax((1, 2), True) + clips.amax((1, 2), True) - lower)

        def masks(size: int, most: float) -> Tensor:
            first = rng.uniform(0, size, (count, 2, 1))
            place = np.arange(size)
            return self.tensor(((place >= first) & (place < first + rng.uniform(0, most, (count, 2, 1)))).any(axis=1))

        is_masked = masks(frames, 9)[:, :, None] | masks(bands, bands / 8)[:, None]
        return torch.where(is_masked, clips.mean((1, 2), True), clips)


def train_and_test(task: Path, settings: CommandSettings, directory: Path) -> dict[str, Any]:
    torch.manual_seed(settings.seed)
    about, parts = read_task(task)
    classes = about["classes"]
    energies = {name: log_energies(part.samples, settings.features) for name, part in parts.items()}
    used = ["train", "dev"] if settings.train_on_validation else ["train"]
    examples = np.concatenate([energies[name] for name in used])
    labels = np.concatenate([parts[name].labels for name in used])
    training = CommandTask(examples, labels, energies["noise"], len(classes), settings)
    Trainer(training, settings).run(directory)

    classifier = training.network.cpu().eval().requires_grad_(False)
    tested = [classes.index(name) for name in about["tested"]]

    def float_accuracy(part: str) -> float:
        logits = torch.cat([classifier(batch) for batch in torch.from_numpy(energies[part]).split(256)])
        return _accuracy(_confusions(logits.numpy(), parts[part], tested))

    metrics = {"float accuracy %": float_accuracy("test")}
    if not settings.train_on_validation:
        metrics["validation %"] = float_accuracy("dev")
    facts = export.costs(classifier, examples[0])
    graph = export.int8_graph(classifier, examples[:: len(examples) // 300 + 1], directory)
    session = open_session(graph.SerializeToString())
    logits = np.concatenate([session.run(None, inputs)[0] for inputs in export.feeds(energies["test"])])
    confusions = _confusions(logits, parts["test"], tested)
    metrics = {
        "int8 accuracy %": _accuracy(confusions),
        **metrics,
        "clips": int(confusions.sum()),
        "parameters": facts["parameters"],
        "int8 kB": round(sum(len(x.raw_data) for x in graph.graph.initializer) / 1000),
        "multiply-adds (millions)": round(facts["multiply_adds"] / 1e6, 2),
        "working kB": round(facts["working_bytes"] / 1000),
    }
    if settings.features != "spectrogram":  # a bundle's input is the filterbank
        _write_bundle(graph, facts, classes, directory)
    return {"metrics": metrics, "classes": about["tested"], "confusions": confusions.tolist()}


def _write_bundle(graph: Any, facts: dict[str, int], classes: list[str], directory: Path) -> None:
    export.add_to_outputs(graph, BACKGROUND_LOGIT * np.isin(classes, (SILENCE, UNKNOWN)))
    vocabulary = Vocabulary([keyword_of(name) for name in classes if name not in (SILENCE, UNKNOWN)], 1, 1)
    model = vocabulary.model("ctc", export.as_network(graph, facts), DECODING, 0.7, directory / "lang")
    offset = model.decoding["confidence_weight"] * float(np.log(MIN_CONFIDENCE))
    (directory / "model").mkdir(exist_ok=True)
    replace(model, calibration=model.calibration | {"least_offset": offset}).save(directory / "model")


def _confusions(logits: np.ndarray, part: Part, tested: list[int]) -> np.ndarray:
    """[said, heard], among the classes that the test has. A clip's pieces vote together."""
    firsts = np.unique(part.clips, return_index=True)[1]
    votes = np.add.reduceat(torch.from_numpy(logits).log_softmax(1).numpy(), firsts)[:, tested].argmax(axis=1)
    confusions = np.zeros((len(tested), len(tested)), int)
    np.add.at(confusions, ([tested.index(label) for label in part.labels[firsts]], votes), 1)
    return confusions


def _accuracy(confusions: np.ndarray) -> float:
    return round(100 * float(confusions.trace() / confusions.sum()), 2)


def write_command_report(task: Path, measured: Mapping[str, Any], command: str, directory: Path) -> None:
    """results.json, table.md, features.png, and confusions.png for the last method."""
    rows = [result_row(name, f"{len(x['classes'])} classes", x["metrics"], command) for name, x in measured.items()]
    write_results(rows, directory)
    name, last = list(measured.items())[-1]
    labels = list(map(keyword_of, last["classes"]))
    counts = np.array(last["confusions"])
    figure = Figure(figsize=(6.5, 6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.log1p(counts), cmap="Blues")
    for (said, heard), count in np.ndenumerate(counts):
        axes.text(heard, said, str(count or ""), ha="center", va="center", color="white" if said == heard else "black")
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="heard as", ylabel="label", title=f"{name}, int8")
    save_figure(figure, directory / "confusions.png")
    _plot_features(read_task(task)[1]["train"].samples[:1], directory / "features.png")


def _plot_features(clip: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, features in zip(figure.subplots(1, 3), BANDS, strict=True):
        seen = Classifier("cnn", features, 8, 1).inputs(torch.from_numpy(log_energies(clip, features)))[0]  # type: ignore[arg-type]
        axes.imshow(seen.T, origin="lower", aspect="auto", extent=(0, 1, 0, BANDS[features]), cmap="magma")
        axes.set(title=features, xlabel="seconds")
    save_figure(figure, path)
