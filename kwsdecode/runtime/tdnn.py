"""The tuned runtime: the filterbank and the int8 TDNN in one compiled call.

Activations are quantised frame by frame, so outputs do not depend on which frames are computed together.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.audio import MEL_BINS
from kwsdecode.audio.fbank import HOP_SAMPLES, SCRATCH_SIZE, compute_frames
from kwsdecode.kernels.int8 import BLOCK_FRAMES, TILE_OUTPUTS, multiply_tile
from kwsdecode.kernels.jit import Box, inner_kernel, kernel
from kwsdecode.kernels.simd import LANES, aligned_zeros, largest, load, maximum, splat, store, store_bytes
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.runtime import FEATURE_MEAN, FEATURE_SCALE, SKIP_SCALE, STACKED_BINS, SUBSAMPLING
from kwsdecode.runtime.layers import BIAS, GAIN, SHIFT, WEIGHT_SCALE, WEIGHT_SUM, Layer, PackedLayers, pack_layers
from kwsdecode.runtime.stream import FRAME_SAMPLES, MOST_FRAMES, Network, NetworkStream, silence

PASS_FRAMES = 32  # go through a layer together when there are so many, while its weights are in the cache


class Int8Tdnn(Network):
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers, self.packed = layers, pack_layers(layers)
        self.lookahead_frames = sum(max(layer.offsets) for layer in layers)
        self.context_frames: int = int(self.packed.plan["memory"].sum())
        self.outputs = len(layers[-1].weights)
        self.parameters = self.multiply_adds = sum(layer.weights.size for layer in layers)

    def __reduce__(self) -> tuple:
        return Int8Tdnn, (self.layers,)  # unpickled arrays would not start on cache lines

    @classmethod
    def load(cls, header: dict[str, Any], arrays: Any) -> "Int8Tdnn":
        return cls(
            [
                Layer(tuple(x["offsets"]), x["activated"], x["skip"], arrays[f"weights{n}"], arrays[f"floats{n}"])
                for n, x in enumerate(header["layers"])
            ]
        )

    def save(self, directory: Path, arrays: dict[str, Any]) -> dict[str, Any]:
        for n, layer in enumerate(self.layers):
            arrays |= {f"weights{n}": layer.weights, f"floats{n}": layer.floats}
        return {"layers": [{"offsets": x.offsets, "activated": x.activated, "skip": x.skip} for x in self.layers]}

    @property
    def digest(self) -> bytes:
        digest = hashlib.sha256(self.weights_digest)
        for layer in self.layers:
            digest.update(np.array([*layer.offsets, layer.activated, layer.skip], "<i8").tobytes())
            digest.update(layer.floats.astype("<f4").tobytes())
        return digest.digest()

    @property
    def weights_digest(self) -> bytes:
        return hashlib.sha256(b"".join(layer.weights.tobytes() for layer in self.layers)).digest()

    def stream(self, watch: Stopwatch | None = None) -> "Int8Stream":
        return Int8Stream(self.packed, self._silent_history, laps_for(watch, self._part_names()))

    def _part_names(self) -> list[str]:
        shapes = [(layer.weights[0].size, len(layer.weights)) for layer in self.layers]
        return ["features", *(f"network: layer {n} ({i} to {o})" for n, (i, o) in enumerate(shapes, 1))]

    @cached_property
    def _silent_history(self) -> np.ndarray:
        plan = self.packed.plan
        stream = Int8Stream(self.packed, np.zeros(int(plan["memory"] @ plan["inputs"]), np.float32), None)
        stream.outputs_of(silence(self.context_frames + 1))
        return stream.buffers.history


class Buffers(NamedTuple):
    samples: np.ndarray
    history: np.ndarray  # each layer's last few input frames
    outputs: np.ndarray  # [frames, padded outputs]
    # The rest hold nothing from one pass to the next.
    fbank_scratch: np.ndarray
    features: np.ndarray
    activations: np.ndarray  # [3 layers in turn, remembered frames + PASS_FRAMES, widest layer]
    quantised: np.ndarray
    ranges: np.ndarray  # [PASS_FRAMES, 2]: the value of byte 0, and of one step
    products: np.ndarray


class Int8Stream(NetworkStream):
    def __init__(self, layers: PackedLayers, first_history: np.ndarray, laps: np.ndarray | None) -> None:
        super().__init__()
        plan, self._first_history = layers.plan, first_history
        widest = int(max(plan["inputs"].max(), plan["outputs"].max()))
        self.buffers = Buffers(
            samples=self._samples,
            history=aligned_zeros(len(first_history)),
            outputs=aligned_zeros((MOST_FRAMES, int(plan["outputs"][-1]))),
            fbank_scratch=aligned_zeros(SCRATCH_SIZE),
            features=aligned_zeros((PASS_FRAMES * SUBSAMPLING, MEL_BINS)),
            activations=aligned_zeros((3, int(plan["memory"].max()) + PASS_FRAMES, widest)),
            quantised=aligned_zeros(PASS_FRAMES * int((plan["taps"] * plan["inputs"]).max()), np.uint8),
            ranges=aligned_zeros((PASS_FRAMES, 2)),
            products=aligned_zeros((BLOCK_FRAMES, TILE_OUTPUTS)),
        )
        self._box = Box((layers, self.buffers, laps))
        self.reset()
        self._run(0)  # load or compile the kernel now, not in the middle of a live stream

    def reset(self) -> None:
        super().reset()
        self.buffers.history[:] = self._first_history

    def _run(self, frames: int) -> np.ndarray:
        _run_frames(self._box, frames, self._filled)
        return self.buffers.outputs[:frames]


@kernel
def _run_frames(box: Any, frames: int, spare_samples: int) -> None:
    layers, buffers, laps = box.content
    start_laps(laps)
    for first in range(0, frames, PASS_FRAMES):
        _run_pass(layers, buffers, first, min(PASS_FRAMES, frames - first), laps)
    samples, spare = buffers.samples, buffers.samples[frames * FRAME_SAMPLES :]
    for n in range(0, spare_samples if frames else 0, LANES):
        store(samples, n, load(spare, n))


@inner_kernel
def _run_pass(layers: PackedLayers, buffers: Buffers, first: int, frames: int, laps: np.ndarray | None) -> None:
    activations, features = buffers.activations, buffers.features[: frames * SUBSAMPLING]
    now = activations.shape[1] - PASS_FRAMES  # the row of the pass's first frame
    compute_frames(buffers.samples, first * FRAME_SAMPLES, HOP_SAMPLES, buffers.fbank_scratch, features)
    for frame in range(frames):
        stacked = activations[0, now + frame]
        for n in range(0, layers.plan[0].inputs, LANES):
            store(stacked, n, splat(0))
        for n in range(0, STACKED_BINS, LANES):
            at = min(n, STACKED_BINS - LANES)  # the last vector overlaps the one before
            energies = maximum(load(features, frame * STACKED_BINS + at), 0)
            store(stacked, at, (energies - FEATURE_MEAN) * FEATURE_SCALE)
    lap(laps, 0)
    for index in range(len(layers.plan)):
        layer, source = layers.plan[index], activations[index % 3]
        _swap_history(layer, source, now, frames, buffers.history)
        _quantise(layer, source, now, frames, buffers.quantised, buffers.ranges)
        last = index == len(layers.plan) - 1
        target = buffers.outputs[first:] if last else activations[(index + 1) % 3, now:]
        skipped = activations[(index + 2) % 3, now - layer.skip_delay :]
        _multiply(layer, layers, buffers.quantised, buffers.ranges[:frames], buffers.products, skipped, target)
        lap(laps, index + 1)


@inner_kernel
def _swap_history(layer: Any, source: np.ndarray, now: int, frames: int, history: np.ndarray) -> None:
    """Put the remembered frames before the new ones, and remember the last ones."""
    width, oldest, memory, inputs = source.shape[1], now - layer.memory, layer.memory, layer.inputs
    own = history[layer.history_at :]
    for frame in range(memory):
        for n in range(0, inputs, LANES):
            store(source, (oldest + frame) * width + n, load(own, frame * inputs + n))
    for frame in range(memory):
        for n in range(0, inputs, LANES):
            store(own, frame * inputs + n, load(source, (oldest + frames + frame) * width + n))


@inner_kernel
def _quantise(layer: Any, source: np.ndarray, now: int, frames: int, quantised: np.ndarray, ranges: np.ndarray) -> None:
    """Splice each frame's taps, and spread their range over 0 to 255."""
    width, inputs, taps = source.shape[1], layer.inputs, layer.taps
    for frame in range(frames):
        high, negated_low = splat(1e-6), splat(0)
        for tap in range(taps):
            row = (now + frame - layer.delays[tap]) * width
            for n in range(row, row + inputs, 2 * LANES):
                a, b = load(source, n), load(source, n + LANES)
                high, negated_low = maximum(high, maximum(a, b)), maximum(negated_low, maximum(0 - a, 0 - b))
        ranges[frame, 0] = -largest(negated_low)
        ranges[frame, 1] = (largest(high) - ranges[frame, 0]) / np.float32(255)
    for frame in range(frames):
        scale = splat(np.float32(1) / ranges[frame, 1])
        shift = 0.5 - scale * ranges[frame, 0]
        for tap in range(taps):
            row = (now + frame - layer.delays[tap]) * width
            for n in range(0, inputs, LANES):
                store_bytes(quantised, (frame * taps + tap) * inputs + n, load(source, row + n) * scale + shift)


@inner_kernel
def _multiply(
    layer: Any,
    layers: PackedLayers,
    quantised: np.ndarray,
    ranges: np.ndarray,
    products: np.ndarray,
    skipped: np.ndarray,
    target: np.ndarray,
) -> None:
    """The frames are rounded up to whole blocks, for which every buffer has room. Nothing reads the extra ones."""
    inputs, outputs, activated, skip = layer.taps * layer.inputs, layer.outputs, layer.activated, layer.skip_delay >= 0
    floats, weights = layers.floats[layer.floats_at :], layers.weights[layer.weights_at :]
    for tile in range(0, outputs, TILE_OUTPUTS):
        for block in range(0, len(ranges), BLOCK_FRAMES):
            multiply_tile(quantised[block * inputs :], inputs, weights, tile * inputs, products)
            for at in range(tile, tile + TILE_OUTPUTS, LANES):
                scale, weight_sum = load(floats, WEIGHT_SCALE * outputs + at), load(floats, WEIGHT_SUM * outputs + at)
                bias, gain = load(floats, BIAS * outputs + at), load(floats, GAIN * outputs + at)
                shift = load(floats, SHIFT * outputs + at)
                for n in range(BLOCK_FRAMES):
                    frame = np.uint64(block + n)
                    y = load(products, n * TILE_OUTPUTS + at - tile) * ranges[frame, 1] + weight_sum * ranges[frame, 0]
                    y = y * scale + bias
                    if activated:
                        y = maximum(y, 0) * gain + shift
                    if skip:
                        y = y + load(skipped, (block + n) * skipped.shape[1] + at) * SKIP_SCALE
                    store(target, (block + n) * target.shape[1] + at, y)
