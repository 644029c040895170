"""A TDNN as quantised layers, and their layout in memory for the streaming kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kwsdecode.kernels.int8 import TILE_OUTPUTS, pack_weights
from kwsdecode.kernels.simd import aligned_zeros
from kwsdecode.runtime import STACKED_BINS

MOST_TAPS = 4
WEIGHT_SCALE, WEIGHT_SUM, BIAS, GAIN, SHIFT = range(5)  # rows of a layer's float parameters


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
        return max(self.delays)

    def skip_delay(self, before: "Layer") -> int:
        return max(before.offsets) + max(self.offsets)

    def quantised(self) -> "Layer":
        scales = np.maximum(np.abs(self.weights).max(axis=(1, 2)), 1e-12) / 127
        weights = np.rint(self.weights / scales[:, None, None]).astype(np.int8)
        return replace(self, weights=weights, floats=np.array([scales, *self.floats[1:]], np.float32))


PLAN = np.dtype(
    [(name, np.int64) for name in ("inputs", "outputs", "taps", "memory", "activated", "skip_delay")]
    + [(name, np.int64) for name in ("weights_at", "floats_at", "history_at")]
    + [("delays", np.int64, MOST_TAPS)]
)


class PackedLayers(NamedTuple):
    """Read-only, so any number of streams can share them. Widths are padded with zeros to whole tiles."""

    plan: np.ndarray
    weights: np.ndarray
    floats: np.ndarray


def padded(width: int) -> int:
    return -(-width // TILE_OUTPUTS) * TILE_OUTPUTS


def _check_shapes(layers: Sequence[Layer]) -> None:
    """The kernels check no bounds, so layers that disagree must not reach them."""
    widths = [STACKED_BINS, *(len(layer.weights) for layer in layers)]
    for n, layer in enumerate(layers):
        taps, before = len(layer.offsets), layers[n - 1]
        fits = (layer.weights.shape[1:], layer.floats.shape) == ((taps, widths[n]), (4, widths[n + 1]))
        can_skip = n and widths[n - 1] == widths[n + 1] and 0 <= layer.skip_delay(before) <= before.memory
        if not fits or taps > MOST_TAPS or (layer.skip and not can_skip):
            raise ValueError(f"layer {n} does not fit its neighbours")


def pack_layers(layers: Sequence[Layer]) -> PackedLayers:
    _check_shapes(layers)
    plan = np.zeros(len(layers), PLAN)
    all_weights: list[np.ndarray] = []
    all_floats: list[np.ndarray] = []
    history_at = 0
    for index, layer in enumerate(layers):
        outputs, taps, inputs = layer.weights.shape
        weights = np.pad(layer.weights, ((0, padded(outputs) - outputs), (0, 0), (0, padded(inputs) - inputs)))
        weights = weights.reshape(len(weights), -1)
        floats = np.pad(layer.floats, ((0, 0), (0, padded(outputs) - outputs)))
        skip_delay = layer.skip_delay(layers[index - 1]) if layer.skip else -1
        starts = sum(map(len, all_weights)), sum(map(len, all_floats)), history_at
        sizes = padded(inputs), padded(outputs), taps, layer.memory
        plan[index] = (*sizes, layer.activated, skip_delay, *starts, layer.delays + [0] * (MOST_TAPS - taps))
        all_weights.append(pack_weights(weights))
        all_floats.append(np.insert(floats, WEIGHT_SUM, weights.sum(axis=1), axis=0).ravel())
        history_at += layer.memory * padded(inputs)
    weights, floats = aligned_zeros(sum(map(len, all_weights)), np.int8), aligned_zeros(sum(map(len, all_floats)))
    return PackedLayers(plan, np.concatenate(all_weights, out=weights), np.concatenate(all_floats, out=floats))
