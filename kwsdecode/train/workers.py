"""Data-parallel training under `torchrun`. Without it there is one worker, and these do nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def device() -> torch.device:
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")


@contextmanager
def joined() -> Iterator[None]:
    """Waits until every worker has arrived."""
    if count() == 1:
        yield
        return
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    try:
        distributed.barrier()
        yield
    finally:
        distributed.destroy_process_group()


def average_gradients(network: nn.Module) -> None:
    if count() > 1:
        gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
        flat = nn.utils.parameters_to_vector(gradients)
        distributed.all_reduce(flat)
        nn.utils.vector_to_parameters(flat / count(), gradients)
