"""The one training loop."""

import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kwsdecode.data.noise import NoiseBank
from kwsdecode.data.scenes import SceneMaker
from kwsdecode.data.store import Utterance
from kwsdecode.errors import InputError
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.runtime import FRAME_SECONDS, SUBSAMPLING
from kwsdecode.storage import replacing, write_jsonl
from kwsdecode.train import workers
from kwsdecode.train.checkpoint import WEIGHTS_FILE, TrainedModel
from kwsdecode.train.objectives import Loss, Objective, Supervision
from kwsdecode.train.settings import TrainSettings

CHECKPOINT_SECONDS = 60
REPORTS_PER_RUN, MOST_STEPS_PER_REPORT = 5, 100
CONSTRAINT_STEPS = 4
FRAME_MULTIPLE = 64  # of a batch's length: each new shape makes the matrix library plan afresh
log = logging.getLogger(__name__)


def make_batch(
    scenes: SceneMaker, seconds: float, easy_share: float, rng: np.random.Generator
) -> tuple[np.ndarray, Supervision]:
    features, pauses, transcripts, edges = [], [], [], [0]
    while edges[-1] * FRAME_SECONDS < seconds:
        scene = scenes.make(rng, easy=rng.random() < easy_share)
        frames = len(scene.features) // SUBSAMPLING
        features.append(scene.features[: frames * SUBSAMPLING])
        pause = scene.pause[: frames * SUBSAMPLING].reshape(frames, SUBSAMPLING).all(axis=1)
        pauses.append(pause & np.roll(pause, 1))  # a frame's grace for the end of a word
        transcripts.append(scene.spellings)
        edges.append(edges[-1] + frames)
    padded = np.pad(np.concatenate(features), ((0, -edges[-1] % FRAME_MULTIPLE * SUBSAMPLING), (0, 0)), "wrap")
    return padded, Supervision(transcripts, np.array(edges), np.concatenate(pauses))


class Trainer:
    """Each step's data depends on the seed and the step alone, so a resumed run ends as an unbroken one would."""

    def __init__(
        self,
        model: TrainedModel,
        lm: PhoneLm,
        utterances: Sequence[Utterance],
        noise: Sequence[Path],
        settings: TrainSettings,
    ) -> None:
        self.model, self.settings = model, settings
        self.device = workers.device()
        self.network = model.network.to(self.device).train()
        self.objective = Objective(settings.objective, lm)
        bank = NoiseBank(
            noise, [u.samples for u in utterances], settings.augment.noise_clips, [settings.seed, workers.rank()]
        )
        self.scenes = SceneMaker(utterances, bank, settings.augment)
        matrices = [p for p in self.network.blocks.parameters() if p.ndim == 2]
        others = [p for p in self.network.parameters() if all(p is not matrix for matrix in matrices)]
        self.optimisers = [
            torch.optim.Muon(matrices, settings.learning_rate, settings.weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, settings.learning_rate, (0.9, 0.98), weight_decay=0.01),
        ]
        self._stateful: list[Any] = [self.network, *self.optimisers]
        self.step, self.averaged_steps = 0, 0
        self.average: dict[str, torch.Tensor] = {}
        self.history: list[dict[str, Any]] = []
        log.info(
            "training %.2fM parameters on %.1f hours, on %s",
            sum(p.numel() for p in self.network.parameters()) / 1e6,
            sum(u.seconds for u in utterances) / 3600,
            self.device,
        )

    def run(self, directory: Path) -> None:
        checkpoint = directory / "checkpoint.pt"
        if checkpoint.exists():
            self._resume(checkpoint)
        report_steps = min(MOST_STEPS_PER_REPORT, max(1, self.settings.steps // REPORTS_PER_RUN))
        losses: list[Loss] = []
        saved = reported = time.monotonic()
        while self.step < self.settings.steps:
            losses.append(self.train_step())
            if self.step % report_steps == 0 or self.step == self.settings.steps:
                self._report(losses, time.monotonic() - reported)
                losses, reported = [], time.monotonic()
            if time.monotonic() - saved > CHECKPOINT_SECONDS and workers.rank() == 0:
                self.save(checkpoint)
                saved = time.monotonic()
        self.network.load_state_dict(self.average)
        if workers.rank() == 0:
            write_jsonl(directory / "progress.jsonl", self.history)
            self.model.save(directory / WEIGHTS_FILE)
            checkpoint.unlink(missing_ok=True)

    def train_step(self) -> Loss:
        settings = self.settings
        rng = np.random.default_rng([settings.seed, self.step, workers.rank()])
        easy_share = 1.5 - 0.5 * self.step / settings.easy_steps if settings.easy_steps else 0
        features, supervision = make_batch(self.scenes, settings.batch_seconds / workers.count(), easy_share, rng)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_has_fast_bf16(self.device)):
            outputs = self.network(torch.from_numpy(features).to(self.device))
        loss = self.objective(outputs, supervision)
        if not loss.value.isfinite():
            raise InputError(f"training diverged at step {self.step}; lower the setting 'learning_rate'")
        self.network.zero_grad()
        loss.value.backward()
        workers.average_gradients(self.network)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        left = 1 - self.step / settings.steps
        rate = settings.learning_rate * min((self.step + 1) / settings.warmup_steps, 1, left / settings.decay_share)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        self.step += 1
        if self.step % CONSTRAINT_STEPS == 0:
            self.network.constrain()
        if self.step >= settings.steps * (1 - settings.average_share):
            self.averaged_steps += 1
            for name, tensor in self.network.state_dict().items():
                self.average.setdefault(name, tensor.float().clone()).lerp_(tensor.float(), 1 / self.averaged_steps)
        return Loss(loss.value.detach(), loss.objective, loss.unaligned)

    def save(self, path: Path) -> None:
        state = {name: getattr(self, name) for name in ("step", "averaged_steps", "average", "history")}
        parts = [part.state_dict() for part in self._stateful]
        with replacing(path) as temporary:
            torch.save({"state": state, "parts": parts}, temporary)

    def _resume(self, path: Path) -> None:
        saved = torch.load(path, self.device, weights_only=True)
        vars(self).update(saved["state"])
        for part, state in zip(self._stateful, saved["parts"], strict=True):
            part.load_state_dict(state)
        log.info("resuming from step %d", self.step)

    def _report(self, losses: list[Loss], seconds: float) -> None:
        loss, objective = (
            float(np.mean([x.value.item() for x in losses])),
            float(np.mean([x.objective for x in losses])),
        )
        unaligned = sum(x.unaligned for x in losses)
        self.history.append({"step": self.step, "loss": loss, "objective": objective, "seconds": seconds})
        log.info(
            "step %d/%d  loss %.4f  log P(text) per frame %.4f  %.0fx real time  %s left%s",
            self.step,
            self.settings.steps,
            loss,
            objective,
            len(losses) * self.settings.batch_seconds / seconds,
            timedelta(seconds=round(seconds / len(losses) * (self.settings.steps - self.step))),
            f"  ({unaligned} examples did not fit their text)" if unaligned else "",
        )


def _has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
