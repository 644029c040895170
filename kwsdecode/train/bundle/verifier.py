"""Train the verifier on the detection task itself, with phrases of the transcripts as keywords."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.search.evidence import CONTEXT_ROWS, renumber_rows
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.verifier import Inputs, log_odds, weight_shapes
from kwsdecode.errors import InputError, require
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.phrases import as_keyword, near_miss, random_phrase
from kwsdecode.simulate.recordings import Excerpt, simulate
from kwsdecode.simulate.surroundings import Surroundings
from kwsdecode.train.bundle.trials import run_trial

RECORDING_SECONDS = 240
BATCH = 512
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VerifierSettings:
    hours: float = 24.0  # of simulated recordings
    running_keywords: int = 220  # in each recording
    alone_keywords: int = 90
    near_misses: int = 100
    alone_weight: float = 3.0  # of a hit between two pauses, which is how wake words and commands are mostly said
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
    parts = list(_recordings(model, utterances, noise, settings))
    if not any(part.is_hit.any() for part in parts):
        raise InputError("this model finds no keyword in its own training speech, so there is nothing to verify")
    joined = Examples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    renumber_rows(joined.hypotheses)
    log.info("verifier examples: %d hits, %d false alarms", joined.is_hit.sum(), (~joined.is_hit).sum())
    return joined


def _recordings(
    model: Model, utterances: Sequence[Utterance], noise: NoiseBank, settings: VerifierSettings
) -> Iterator[Examples]:
    rng = np.random.default_rng(0)
    decoding = from_dict(DecodeSettings, model.decoding | {"score": "sum", "sure_llr": None})
    surroundings = Surroundings(noise_share=0.8, snr_db=(1, 20), reverb_share=0.3, speed=(0.88, 1.14))
    utterance_count = int(np.ceil(0.7 * RECORDING_SECONDS / np.mean([utterance.seconds for utterance in utterances])))
    for _ in range(max(1, round(settings.hours * 3600 / RECORDING_SECONDS))):
        running = [utterances[n] for n in rng.integers(len(utterances), size=utterance_count)]
        alone = [random_phrase(utterances, rng) for _ in range(settings.alone_keywords)]
        said = alone + [random_phrase(running, rng) for _ in range(settings.running_keywords)]
        # Half the near misses are of phrases said alone, or the verifier would trust anything between two pauses.
        sources = [rng.integers(len(alone) if rng.random() < 0.5 else len(said)) for _ in range(settings.near_misses)]
        typed = [as_keyword(p.words, p.spellings) for p in said]
        typed += [near_miss(said[n], utterances, rng) for n in sources]
        keywords = list({keyword.text: keyword for keyword in typed}.values())
        samples, placed = next(simulate([*map(Excerpt.whole, running), *alone], noise, surroundings, np.inf, rng))
        if outcome := run_trial(Decoder(model, keywords, decoding), keywords, samples, placed):
            # Weak false alarms are legion and teach little, so few are kept, and weigh more.
            chance = np.where(outcome.is_hit, 1, np.exp((outcome.raw_scores - 3) * 0.5).clip(0.02, 1))
            kept = rng.random(len(chance)) < chance
            rows = np.repeat(kept, outcome.hypotheses["units"] + CONTEXT_ROWS)
            hit_alone = np.isin(np.arange(len(chance)), outcome.hit_of[outcome.is_alone])
            weight = np.where(hit_alone, settings.alone_weight, 1 / chance)
            yield Examples(outcome.hypotheses[kept], outcome.evidence[rows], outcome.is_hit[kept], weight[kept])


def fit(examples: Examples, num_units: int, settings: VerifierSettings) -> dict[str, np.ndarray]:
    generator, rng = torch.Generator().manual_seed(0), np.random.default_rng(0)
    weights = {}
    for name, shape in weight_shapes(num_units, settings.width).items():
        spread = 0.7 / shape[0] ** 0.5 if len(shape) == 2 else 0.02
        weights[name] = (torch.randn(shape, generator=generator) * spread).requires_grad_()
    order = np.array_split(rng.permutation(len(examples.is_hit)), -(-len(examples.is_hit) // BATCH))
    batches = [(_as_tensors(Inputs(examples.hypotheses[chosen], examples.evidence)), chosen) for chosen in order]
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, settings.learning_rate, settings.epochs * len(batches) + 20, pct_start=0.1
    )
    for epoch in range(1, settings.epochs + 1):
        losses = []
        for x, chosen in (batches[n] for n in rng.permutation(len(batches))):
            truth, weight = torch.tensor(np.stack([examples.is_hit[chosen], examples.weight[chosen]])).float()
            odds = log_odds(weights, x, torch, partial(_pool, x.units + CONTEXT_ROWS))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(odds, truth, weight)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        if epoch in (1, settings.epochs):
            log.info("verifier epoch %d/%d  loss %.4f", epoch, settings.epochs, np.mean(losses))
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def _as_tensors(inputs: Inputs) -> Any:
    return SimpleNamespace(**{name: torch.from_numpy(array) for name, array in vars(inputs).items()})


def _pool(lengths: torch.Tensor, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    owner, empty = torch.repeat_interleave(lengths), rows.new_zeros(len(lengths), rows.shape[1])
    return empty.index_add(0, owner, rows), empty.scatter_reduce(0, owner[:, None].expand_as(rows), rows, "amax")
