"""Train the verifier on the detection task itself, with phrases of the transcripts as keywords."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.search.evidence import CONTEXT_ROWS, renumber_rows
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.verifier import Inputs, log_odds, weight_shapes
from kwsdecode.errors import require
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.train.bundle.trials import TrialSettings, random_trials, run_trial
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer

BATCH = 512
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VerifierSettings(TrialSettings):
    width: int = 48
    epochs: int = 10
    learning_rate: float = 0.004

    def __post_init__(self) -> None:
        require(min(vars(self).values()) > 0, "the verifier's settings must all be positive")


@dataclass(frozen=True)
class Examples:
    hypotheses: np.ndarray
    evidence: np.ndarray
    is_hit: np.ndarray
    weight: np.ndarray


def train_verifier(
    model: Model, utterances: Sequence[Utterance], noise: NoiseBank, settings: VerifierSettings
) -> dict[str, np.ndarray]:
    return fit(gather_examples(model, utterances, noise, settings), model.topology.num_units, settings)


def gather_examples(
    model: Model, utterances: Sequence[Utterance], noise: NoiseBank, settings: VerifierSettings
) -> Examples:
    parts = list(_examples_by_recording(model, utterances, noise, settings))
    has_hits = any(part.is_hit.any() for part in parts)
    require(has_hits, "this model finds no keyword in its own training speech, so there is nothing to verify")
    joined = Examples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    renumber_rows(joined.hypotheses)
    log.info("verifier examples: %d hits, %d false alarms", joined.is_hit.sum(), (~joined.is_hit).sum())
    return joined


def _examples_by_recording(
    model: Model, utterances: Sequence[Utterance], noise: NoiseBank, settings: VerifierSettings
) -> Iterator[Examples]:
    rng = np.random.default_rng(1)
    decoding = from_dict(DecodeSettings, model.decoding | {"score": "sum", "sure_llr": None, "shortfall_weight": None})
    for trial in random_trials(utterances, noise, model.units, settings):
        if outcome := run_trial(Decoder(model, trial.keywords, decoding), trial):
            # Weak false alarms are legion and teach little, so few are kept, and weigh more.
            chance = np.where(outcome.is_hit, 1, np.exp((outcome.raw_scores - 3) * 0.4).clip(0.02, 1))
            kept = rng.random(len(chance)) < chance
            rows = np.repeat(kept, outcome.hypotheses["units"] + CONTEXT_ROWS)
            weight = np.where(outcome.is_alone, settings.alone_weight, 1 / chance)
            yield Examples(outcome.hypotheses[kept], outcome.evidence[rows], outcome.is_hit[kept], weight[kept])


class VerifierTask(Task):
    def __init__(self, examples: Examples, num_units: int, width: int) -> None:
        generator = torch.Generator().manual_seed(0)
        self.network = self.weights = nn.ParameterDict()
        for name, shape in weight_shapes(num_units, width).items():
            spread = 0.7 / shape[0] ** 0.5 if len(shape) == 2 else 0.02
            self.weights[name] = torch.randn(shape, generator=generator) * spread
        count = len(examples.is_hit)
        self._examples = examples
        self.batches = np.array_split(np.random.default_rng(0).permutation(count), -(-count // BATCH))
        self._inputs = [Inputs(examples.hypotheses[chosen], examples.evidence) for chosen in self.batches]

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        number = step % len(self.batches)
        chosen = self.batches[number]
        x = SimpleNamespace(**{name: self.tensor(array) for name, array in vars(self._inputs[number]).items()})
        odds = log_odds(dict(self.weights), x, torch, partial(_pool, x.units + CONTEXT_ROWS))
        truth = self.tensor(self._examples.is_hit[chosen]).float()
        weight = self.tensor(self._examples.weight[chosen]).float()
        return Loss(nn.functional.binary_cross_entropy_with_logits(odds, truth, weight))


def fit(examples: Examples, num_units: int, settings: VerifierSettings) -> dict[str, np.ndarray]:
    task = VerifierTask(examples, num_units, settings.width)
    steps = settings.epochs * len(task.batches)
    schedule = Schedule(steps, learning_rate=settings.learning_rate, warmup_steps=1 + steps // 10, decay_share=0.8)
    trainer = Trainer(task, schedule)
    losses = [trainer.train_step().value.item() for _ in range(steps)]
    log.info("verifier: loss %.4f in the last epoch", np.mean(losses[-len(task.batches) :]))
    return {name: weight.detach().cpu().numpy() for name, weight in task.weights.items()}


def _pool(lengths: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    owner = torch.repeat_interleave(lengths)
    empty = rows.new_zeros(len(lengths), rows.shape[1])
    return empty.index_add(0, owner, rows), empty.scatter_reduce(0, owner[:, None].expand_as(rows), rows, "amax")
