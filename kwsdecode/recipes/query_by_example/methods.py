"""Which utterances hold a keyword: DTW on its examples, a CNN on them, and a CNN taught by DTW (Menon et al.)."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.dtw import Dtw
from kwsdecode.enrolment.templates import frames_of
from kwsdecode.recipes import ranking
from kwsdecode.recipes.query_by_example import features
from kwsdecode.recipes.query_by_example.data import Part, read_task
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import unit_length
from kwsdecode.scoring.report import result_row, save_figure, write_results
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.tdnn import SplicedLinear
from kwsdecode.train.trainer import Trainer

FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2
CNN_OFFSETS = ((-1, 0, 1), (-2, 0, 2), (-3, 0, 3), (-5, 0, 5))


@dataclass(frozen=True)
class QbeSettings(Schedule):
    name: str = ""
    method: Literal["dtw", "cnn", "cnn-dtw"] = "dtw"
    features: Literal["mfcc", "autoencoder", "monolingual", "multilingual", "bundled"] = "mfcc"
    speaker_normalisation: bool = False
    noise: float = 0.0  # the deviation of a Gaussian-noise layer on the CNN's input
    width: int = 128


@dataclass(frozen=True)
class QbeData:
    task: Path
    monolingual: Path  # from `align --flat-start`
    multilingual: Path


def dtw_scores(examples: np.ndarray, listed: Part, frames: np.ndarray, part: Part) -> dict[str, np.ndarray]:
    """DTW-QbyE averages over a keyword's examples, and DTW-KS takes the best."""
    dtw = Dtw(listed.split(unit_length(examples)))
    best = np.array([dtw.best_scores(utterance) for utterance in part.split(unit_length(frames))]).clip(min=-1)
    by_keyword = [best[:, own] for own in listed.holds.T]
    means, bests = [own.mean(axis=1) for own in by_keyword], [own.max(axis=1) for own in by_keyword]
    return {"DTW-QbyE": np.transpose(means), "DTW-KS": np.transpose(bests)}


class Cnn(nn.Module):
    def __init__(self, inputs: int, width: int, keywords: int) -> None:
        super().__init__()
        layers = (SplicedLinear(width if n else inputs, width, taps, True) for n, taps in enumerate(CNN_OFFSETS))
        self.blocks = nn.Sequential(*layers)
        self.output = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, keywords))

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        """Utterances lie end to end, and each is max-pooled over all its frames."""
        with Task.autocast():
            hidden = self.blocks(functional.pad(frames, (0, 0, 0, -len(frames) % 256)))[: len(frames)]
        pooled = torch.segment_reduce(hidden.float(), "max", lengths=torch.tensor(lengths, device=frames.device))
        return self.output(pooled)


class CnnTask(Task):
    def __init__(self, utterances: list[np.ndarray], targets: np.ndarray, settings: QbeSettings) -> None:
        self.network = Cnn(utterances[0].shape[1], settings.width, targets.shape[1])
        self._utterances = utterances
        self._targets = targets.astype(np.float32)
        self._settings = settings
        self._mean_seconds = np.mean(list(map(len, utterances))) * FRAME_SECONDS

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        chosen = rng.integers(len(self._utterances), size=max(2, int(seconds / self._mean_seconds)))
        frames = np.concatenate([self._utterances[n] for n in chosen])
        if self._settings.noise:
            frames += self._settings.noise * rng.standard_normal(frames.shape, np.float32)
        logits = self.network(self.tensor(frames), [len(self._utterances[n]) for n in chosen])
        is_one_keyword = self._settings.method == "cnn"
        criterion = functional.cross_entropy if is_one_keyword else functional.binary_cross_entropy_with_logits
        return Loss(criterion(logits, self.tensor(self._targets[chosen])))


def evaluate_qbe(data: QbeData, settings: QbeSettings, directory: Path) -> dict[str, Any]:
    torch.manual_seed(settings.seed)
    keywords, parts = read_task(data.task)
    extract = _extractor(data, settings, parts["untranscribed"].samples, directory)
    usual = extract(parts["untranscribed"].samples)

    def frames_in(name: str) -> np.ndarray:
        frames = usual.copy() if name == "untranscribed" else extract(parts[name].samples)
        part = parts[name]
        if not settings.speaker_normalisation:
            return frames if settings.features == "bundled" else features.standardised(frames, usual)
        speakers = np.repeat(part.speakers, np.diff(part.edges))
        for own in (speakers == speaker for speaker in set(part.speakers)):
            frames[own] = features.standardised(frames[own], frames[own])
        return frames

    examples = frames_in("examples")
    test = parts["test"]
    network = None
    if settings.method == "cnn":
        network = _trained(parts["examples"].split(examples), parts["examples"].holds, settings, directory)
    if settings.method == "cnn-dtw":
        frames = frames_in("untranscribed")
        scores = dtw_scores(examples, parts["examples"], frames, parts["untranscribed"])["DTW-KS"]
        targets = (scores - scores.min(axis=0)) / np.ptp(scores, axis=0)
        network = _trained(parts["untranscribed"].split(frames), targets, settings, directory)
    began = time.process_time()
    frames = frames_in("test")
    if network:
        results = {"": network(torch.from_numpy(frames), np.diff(test.edges).tolist()).numpy()}
    else:
        results = dtw_scores(examples, parts["examples"], frames, test)
    speed = round(len(test.samples) / SAMPLE_RATE / (time.process_time() - began))
    return {name: _figures(scores, test.holds, keywords, speed) for name, scores in results.items()}


def _extractor(data: QbeData, settings: QbeSettings, untranscribed: np.ndarray, directory: Path) -> features.Extractor:
    if settings.features == "autoencoder":
        return features.autoencoder_extractor(untranscribed, settings, directory)
    if settings.features == "bundled":
        return partial(frames_of, Model.load())
    if settings.features == "mfcc":
        return features.mfcc_frames
    return features.bottleneck_extractor(getattr(data, settings.features))


def _trained(utterances: list[np.ndarray], targets: np.ndarray, settings: QbeSettings, directory: Path) -> nn.Module:
    task = CnnTask(utterances, targets, settings)
    Trainer(task, settings).run(directory)
    return task.network.cpu().eval().requires_grad_(False)


def _figures(scores: np.ndarray, holds: np.ndarray, keywords: list[str], speed: int) -> dict[str, Any]:
    pairs = list(zip(holds.T, scores.T, strict=True))
    means = {"AUC": roc_auc_score, "EER": ranking.equal_error_rate}
    metrics = {name: round(float(np.mean([measure(*pair) for pair in pairs])), 3) for name, measure in means.items()}
    rocs = (ranking.true_positive_rates(*pair, FALSE_POSITIVE_RATES).round(3).tolist() for pair in pairs)
    return {"metrics": metrics | {"audio s per CPU s": speed}, "roc": dict(zip(keywords, rocs, strict=True))}


def write_qbe_report(measured: Mapping[str, Any], command: str, directory: Path) -> None:
    """results.json, table.md, and roc.png with a curve for each keyword."""
    systems = {
        ", ".join(filter(None, [kind, name])): own for name, kinds in measured.items() for kind, own in kinds.items()
    }
    results = [result_row(name, "simulated utterances", own["metrics"], command) for name, own in systems.items()]
    write_results(results, directory)
    rows = -(-len(systems) // 6)
    figure = Figure(figsize=(15, 2.5 * rows + 0.4), layout="constrained")
    for number, (name, own) in enumerate(systems.items(), 1):
        axes = figure.add_subplot(rows, 6, number, xticks=[0, 1], yticks=[0, 1])
        curves = np.transpose(list(own["roc"].values()))
        axes.plot(FALSE_POSITIVE_RATES, curves, color="tab:blue", alpha=0.3, linewidth=0.8)
        axes.set_title(name.replace(", ", ",\n", 1), fontsize=8)
    figure.supxlabel("False positive rate")
    figure.supylabel("True positive rate, for each keyword")
    save_figure(figure, directory / "roc.png")
