"""Train every point of a sweep. Each is a stage of its own, so a sweep resumes, and a grid can grow."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from kwsdecode.parallel import Pool
from kwsdecode.recipes.size_sweep.grid import Point
from kwsdecode.train.job import TrainingData, train_stage

log = logging.getLogger(__name__)


def train_points(points: Sequence[Point], data: TrainingData, directory: Path, pool: Pool) -> None:
    for done, name in enumerate(pool.map(_train_point, (data, directory), points), 1):
        log.info("trained %d of %d: %s", done, len(points), name)


@contextmanager
def _fixed_threads() -> Iterator[None]:
    """Sums round differently on more threads, so a point gets one, wherever it runs, unless the user says otherwise."""
    before = torch.get_num_threads()
    torch.set_num_threads(before if "OMP_NUM_THREADS" in os.environ else 1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _train_point(shared: tuple[TrainingData, Path], point: Point) -> str:
    data, directory = shared
    with _fixed_threads():
        train_stage(data, point.training, directory / point.folder / "train")
    return point.name
