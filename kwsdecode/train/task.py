"""What the one trainer needs of a method: a network, and a loss on a fresh batch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from kwsdecode.errors import require
from kwsdecode.storage import damage_reported, replacing
from kwsdecode.train import workers

STATE_FILE = "state.npz"

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Loss:
    value: Tensor
    figures: dict[str, float] = field(default_factory=dict)  # for the log


class Task(ABC):
    network: nn.Module

    @abstractmethod
    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        """On about `seconds` of audio, drawn with `rng` alone."""

    def matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains: by default, those of the network's `blocks` that are matrices."""
        blocks: Any = getattr(self.network, "blocks", nn.Identity())
        return [parameter for parameter in blocks.parameters() if parameter.ndim == 2]

    def constrain(self) -> None:  # noqa: B027
        """Called every few steps, for networks whose weights must keep some form."""

    def save(self, directory: Path) -> None:
        save_state(self.network, directory)

    @staticmethod
    def tensor(array: Any) -> Tensor:
        return torch.as_tensor(array).to(workers.device())

    @staticmethod
    def autocast() -> torch.autocast:
        return torch.autocast(workers.device().type, torch.bfloat16, enabled=_has_fast_bf16(workers.device()))


class BatchTask(Task, Generic[Batch]):
    """A task whose batches do not depend on the network, so that the setting `loaders` can have them made ahead."""

    @abstractmethod
    def batch(self, step: int, seconds: float, rng: np.random.Generator) -> Batch:
        """About `seconds` of audio, drawn with `rng` alone, and without torch."""

    @abstractmethod
    def batch_loss(self, batch: Batch) -> Loss: ...

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        return self.batch_loss(self.batch(step, seconds, rng))


def save_state(network: nn.Module, directory: Path) -> None:
    arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    with replacing(directory / STATE_FILE) as temporary:
        np.savez(temporary, **arrays)


def load_state(network: nn.Module, directory: Path) -> None:
    with damage_reported(directory, "a trained network"), np.load(directory / STATE_FILE, allow_pickle=False) as arrays:
        network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
    network.eval().requires_grad_(False)


def load_some(network: nn.Module, weights: dict[str, Tensor], source: Path) -> None:
    """The network's other weights stay as they are."""
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    require(all(shapes.get(name) == tensor.shape for name, tensor in weights.items()), f"{source} has another network")
    network.load_state_dict(weights, strict=False)


def _has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
