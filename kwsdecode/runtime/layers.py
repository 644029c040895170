"""A TDNN as quantised layers, and their layout in memory for the streaming kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kwsdecode.kernels.int8 import TILE_OUTPUTS, pack_weights
from kwsdecode.kernels.simd import aligned_zeros
from kwsdecode.runtime import STACKED_BINS

MOST_TAPS = 4
NO_SKIP = -1


@dataclass(frozen=True)
class Layer:
    """y[t] = sum over k of W[:, k] x[t + offsets[k]] + bias, and if activated, relu(y) * gain + shift.

    With `skip`, SKIP_SCALE times the input of the layer before is added.
    """

    offsets: tuple[int, ...]
    activated: bool
    skip: bool
    weights: np.ndarray  # [outputs, taps, inputs], float32 or int8
    floats: np.ndarray  # [4, outputs]: the scale of each output's weights, bias, gain and shift

    @property
    def delays(self) -> list[int]:
        """A stream cannot read the future, so each layer runs late by its largest offset, and taps become delays."""
        return [max(self.offsets) - offset for offset in self.offsets]

    @property
    def memory(self) -> int:
        """How many earlier input frames a stream must keep for this layer."""
        return max(self.delays)

    def skip_delay(self, before: "Layer") -> int:
        """How many frames this layer's output runs behind the input of the layer before it."""
        return max(before.offsets) + max(self.offsets)

    def quantised(self, smooth_inputs: bool = False) -> "Layer":
        """With `smooth_inputs`, each weight's rounding error is carried to the next, where it nearly cancels.

        That suits a filterbank, whose neighbouring energies are alike, and most of all in silence.
        """
        scales = np.maximum(np.abs(self.weights).max(axis=(1, 2)), 1e-12) / 127
        steps = self.weights.reshape(len(scales), -1) / scales[:, None]
        rounded = np.diff(np.rint(steps.cumsum(axis=1)), prepend=0) if smooth_inputs else np.rint(steps)
        weights = rounded.clip(-127, 127).astype(np.int8).reshape(self.weights.shape)
        return replace(self, weights=weights, floats=np.array([scales, *self.floats[1:]], np.float32))


PLAN = np.dtype(
    [
        ("inputs", np.int64),  # for each tap; like the outputs, padded with zeros to whole tiles
        ("outputs", np.int64),
        ("taps", np.int64),
        ("delays", np.int64, MOST_TAPS),
        ("memory", np.int64),
        ("activated", np.int64),
        ("skip_delay", np.int64),  # NO_SKIP if it has no skip connection
        ("weights_at", np.int64),  # where its part of PackedLayers.weights begins,
        ("outputs_at", np.int64),  # of the arrays that have a value for each output,
        ("history_at", np.int64),  # and of a stream's history
    ]
)


class PackedLayers(NamedTuple):
    """All layers, end to end. Read-only, so any number of streams can share them."""

    plan: np.ndarray  # a PLAN for each layer
    weights: np.ndarray
    # The rest have a value for each output.
    weight_sums: np.ndarray
    scales: np.ndarray
    biases: np.ndarray
    gains: np.ndarray
    shifts: np.ndarray


def padded(width: int) -> int:
    return -(-width // TILE_OUTPUTS) * TILE_OUTPUTS


def _check_shapes(layers: Sequence[Layer]) -> None:
    """The kernels check no bounds, so layers that disagree must not reach them."""
    widths = [STACKED_BINS, *(len(layer.weights) for layer in layers)]
    for n, layer in enumerate(layers):
        taps = len(layer.offsets)
        before = layers[n - 1]
        fits = (layer.weights.shape[1:], layer.floats.shape) == ((taps, widths[n]), (4, widths[n + 1]))
        can_skip = n and widths[n - 1] == widths[n + 1] and 0 <= layer.skip_delay(before) <= before.memory
        if not fits or taps > MOST_TAPS or (layer.skip and not can_skip):
            raise ValueError(f"layer {n} does not fit its neighbours")


def pack_layers(layers: Sequence[Layer]) -> PackedLayers:
    _check_shapes(layers)
    matrices = list(map(_padded_matrix, layers))
    plan = np.zeros(len(layers), PLAN)
    for index, layer in enumerate(layers):
        outputs, taps, inputs = layer.weights.shape
        own = plan[index]
        own["inputs"] = padded(inputs)
        own["outputs"] = padded(outputs)
        own["taps"] = taps
        own["delays"][:taps] = layer.delays
        own["memory"] = layer.memory
        own["activated"] = layer.activated
        own["skip_delay"] = layer.skip_delay(layers[index - 1]) if layer.skip else NO_SKIP
    plan["weights_at"] = _starts(plan["outputs"] * plan["taps"] * plan["inputs"])
    plan["outputs_at"] = _starts(plan["outputs"])
    plan["history_at"] = _starts(plan["memory"] * plan["inputs"])
    floats = [np.pad(layer.floats, ((0, 0), (0, -len(layer.weights) % TILE_OUTPUTS))) for layer in layers]
    scales, biases, gains, shifts = (_aligned(parts, np.float32) for parts in zip(*floats, strict=True))
    weights = _aligned(list(map(pack_weights, matrices)), np.int8)
    weight_sums = _aligned([matrix.sum(axis=1) for matrix in matrices], np.float32)
    return PackedLayers(plan, weights, weight_sums, scales, biases, gains, shifts)


def _padded_matrix(layer: Layer) -> np.ndarray:
    """The layer's weights as [outputs, taps * inputs], with both widths padded to whole tiles."""
    outputs, _, inputs = layer.weights.shape
    weights = np.pad(layer.weights, ((0, padded(outputs) - outputs), (0, 0), (0, padded(inputs) - inputs)))
    return weights.reshape(len(weights), -1)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def _aligned(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate(parts, out=aligned_zeros(sum(map(len, parts)), dtype))
