"""What a bundle needs for keywords that are given as recordings: frame embeddings, and background to calibrate on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.storage import damage_reported

ENCODER_FILE = "encoder.npz"
WHITENING = 0.3  # only in part, as the weakest components are mostly noise


def principal_components(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames' mean, and a matrix whose columns give their components, strongest first."""
    variances, directions = np.linalg.eigh(np.cov(frames.T))
    scales = (variances + 0.05 * variances.mean()) ** -WHITENING
    scales /= np.sqrt(np.mean(variances * scales**2))
    return frames.mean(axis=0), np.ascontiguousarray((directions * scales)[:, ::-1], np.float32)


@dataclass(frozen=True)
class Encoder:
    """A projection of the network's outputs onto their principal components. docs/formats.md lists its arrays."""

    source: Path | dict[str, np.ndarray]  # a file is read only when it is needed

    @cached_property
    def arrays(self) -> dict[str, Any]:
        if isinstance(self.source, dict):
            return self.source
        with damage_reported(self.source, "an encoder"), np.load(self.source, allow_pickle=False) as arrays:
            return dict(arrays)

    @cached_property
    def background(self) -> np.ndarray:
        return self.arrays["background"] / np.float32(127)

    def embed(self, outputs: np.ndarray) -> np.ndarray:
        """The network's outputs [frames, columns] to unit vectors."""
        mean = self.arrays["mean"]
        return unit_length((outputs[:, : len(mean)] - mean) @ self.arrays["projection"])

    def save(self, directory: Path) -> None:
        np.savez(directory / ENCODER_FILE, **self.arrays)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
