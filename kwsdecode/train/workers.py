"""Data-parallel training under `torchrun`. Without it there is one worker, and these do nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn

from kwsdecode.errors import require


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    number = int(os.environ.get("LOCAL_RANK", 0))
    wanted = int(os.environ.get("LOCAL_WORLD_SIZE", number + 1))
    found = torch.cuda.device_count()
    require(wanted <= found, f"{wanted} workers need a GPU each, but this machine has {found}; start fewer")
    return torch.device("cuda", number)


@contextmanager
def joined() -> Iterator[None]:
    """Waits until every worker has arrived."""
    if device().type == "cuda":
        torch.cuda.set_device(device())  # or every worker's collectives would run on the first GPU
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
