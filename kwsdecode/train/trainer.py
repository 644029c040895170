"""The one training loop."""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kwsdecode.errors import InputError
from kwsdecode.storage import replacing, write_jsonl
from kwsdecode.train import workers
from kwsdecode.train.loaders import batches_ahead
from kwsdecode.train.settings import Schedule
from kwsdecode.train.task import BatchTask, Loss, Task

CHECKPOINT_FILE = "checkpoint.pt"
CHECKPOINT_SECONDS = 60
REPORTS_PER_RUN, MOST_STEPS_PER_REPORT = 5, 100
CONSTRAINT_STEPS = 4
log = logging.getLogger(__name__)


class Trainer:
    """Each step's data depends on the seed and the step alone, so a resumed run ends as an unbroken one would."""

    def __init__(self, task: Task, settings: Schedule) -> None:
        self.task, self.settings, self.device = task, settings, workers.device()
        self.network, matrices, rate = task.network.to(self.device).train(), task.matrices(), settings.learning_rate
        others = [p for p in self.network.parameters() if all(p is not matrix for matrix in matrices)]
        self.optimisers: list[Any] = [torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0.01)]
        if matrices:
            self.optimisers.insert(
                0, torch.optim.Muon(matrices, rate, settings.weight_decay, adjust_lr_fn="match_rms_adamw")
            )
        self._stateful: list[Any] = [self.network, *self.optimisers]
        self.step, self.averaged_steps = 0, 0
        self.average: dict[str, torch.Tensor] = {}
        self.history: list[dict[str, Any]] = []
        log.info(
            "training %.3fM parameters on %s", sum(p.numel() for p in self.network.parameters()) / 1e6, self.device
        )

    def run(self, directory: Path) -> None:
        checkpoint = directory / CHECKPOINT_FILE
        if checkpoint.exists():
            self._resume(checkpoint)
        report_steps = min(MOST_STEPS_PER_REPORT, max(1, self.settings.steps // REPORTS_PER_RUN))
        losses: list[Loss] = []
        saved = reported = time.monotonic()
        for loss in self.remaining_steps():
            losses.append(loss)
            if self.step % report_steps == 0 or self.step == self.settings.steps:
                self._report(losses, time.monotonic() - reported)
                losses, reported = [], time.monotonic()
            if time.monotonic() - saved > CHECKPOINT_SECONDS and workers.rank() == 0:
                self.save(checkpoint)
                saved = time.monotonic()
        self.network.load_state_dict(self.average)
        if workers.rank() == 0:
            write_jsonl(directory / "progress.jsonl", self.history)
            self.task.save(directory)
            checkpoint.unlink(missing_ok=True)

    def train_step(self) -> Loss:
        return self._learn_from(self.task.loss(self.step, *self._draw(self.step)))

    def remaining_steps(self) -> Iterator[Loss]:
        """Takes a step each time that it is asked for a loss."""
        task = self.task
        steps = range(self.step, self.settings.steps)
        if self.settings.loaders and isinstance(task, BatchTask):
            batches = batches_ahead(lambda step: task.batch(step, *self._draw(step)), steps, self.settings.loaders)
            return (self._learn_from(task.batch_loss(batch)) for batch in batches)
        return (self.train_step() for _ in steps)

    def _draw(self, step: int) -> tuple[float, np.random.Generator]:
        """How many seconds this worker takes at a step, and what it draws them with."""
        rng = np.random.default_rng([self.settings.seed, step, workers.rank()])
        return self.settings.batch_seconds / workers.count(), rng

    def _learn_from(self, loss: Loss) -> Loss:
        settings = self.settings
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
            self.task.constrain()
        if self.step >= settings.steps * (1 - settings.average_share):
            self.averaged_steps += 1
            for name, tensor in self.network.state_dict().items():
                self.average.setdefault(name, tensor.float().clone()).lerp_(tensor.float(), 1 / self.averaged_steps)
        return Loss(loss.value.detach(), loss.figures)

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
        figures = {"loss": float(np.mean([x.value.item() for x in losses]))}
        figures |= {name: float(np.mean([x.figures[name] for x in losses])) for name in losses[0].figures}
        self.history.append({"step": self.step, **figures, "seconds": seconds})
        log.info(
            "step %d/%d  %s  %.0fx real time  %s left",
            self.step,
            self.settings.steps,
            "  ".join(f"{name} {value:.4g}" for name, value in figures.items()),
            len(losses) * self.settings.batch_seconds / seconds,
            timedelta(seconds=round(seconds / len(losses) * (self.settings.steps - self.step))),
        )
