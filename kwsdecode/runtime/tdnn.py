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
from kwsdecode.kernels.int8 import TILE_FRAMES, TILE_OUTPUTS, multiply_tile
from kwsdecode.kernels.jit import Box, inner_kernel, kernel
from kwsdecode.kernels.simd import (
    LANES,
    aligned_zeros,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    store_bytes,
)
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.runtime import FEATURE_MEAN, FEATURE_SCALE, SKIP_SCALE, STACKED_BINS, SUBSAMPLING
from kwsdecode.runtime.layers import NO_SKIP, Layer, PackedLayers, pack_layers
from kwsdecode.runtime.stream import FRAME_SAMPLES, MOST_FRAMES, Network, NetworkStream, silence

PASS_FRAMES = 32  # go through a layer together when there are so many, while its weights are in the cache


class Int8Tdnn(Network):
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.packed = pack_layers(layers)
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


class Quantised(NamedTuple):
    """A layer's spliced inputs as bytes: value = low + step * byte, with a low and a step for each frame."""

    bytes: np.ndarray  # [PASS_FRAMES, taps * inputs], flat
    lows: np.ndarray
    steps: np.ndarray
    # The extremes of each row of activations, from which those come.
    row_lows: np.ndarray
    row_highs: np.ndarray


class Buffers(NamedTuple):
    samples: np.ndarray
    history: np.ndarray  # each layer's last few input frames
    outputs: np.ndarray  # [frames, padded outputs]
    # The rest hold nothing from one pass to the next.
    fbank_scratch: np.ndarray
    features: np.ndarray
    activations: np.ndarray  # [3 layers in turn, remembered frames + PASS_FRAMES, widest layer]
    quantised: Quantised
    products: np.ndarray


class Int8Stream(NetworkStream):
    def __init__(self, layers: PackedLayers, first_history: np.ndarray, laps: np.ndarray | None) -> None:
        super().__init__()
        self._first_history = first_history
        plan = layers.plan
        widest = int(max(plan["inputs"].max(), plan["outputs"].max()))
        rows = int(plan["memory"].max()) + PASS_FRAMES
        self.buffers = Buffers(
            samples=self._samples,
            history=aligned_zeros(len(first_history)),
            outputs=aligned_zeros((MOST_FRAMES, int(plan["outputs"][-1]))),
            fbank_scratch=aligned_zeros(SCRATCH_SIZE),
            features=aligned_zeros((PASS_FRAMES * SUBSAMPLING, MEL_BINS)),
            activations=aligned_zeros((3, rows, widest)),
            quantised=Quantised(
                bytes=aligned_zeros(PASS_FRAMES * int((plan["taps"] * plan["inputs"]).max()), np.uint8),
                lows=aligned_zeros(PASS_FRAMES),
                steps=aligned_zeros(PASS_FRAMES),
                row_lows=aligned_zeros(rows),
                row_highs=aligned_zeros(rows),
            ),
            products=aligned_zeros((TILE_FRAMES, TILE_OUTPUTS)),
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
    spare = buffers.samples[frames * FRAME_SAMPLES :]
    for n in range(0, spare_samples if frames else 0, LANES):
        store(buffers.samples, n, load(spare, n))


@inner_kernel
def _run_pass(layers: PackedLayers, buffers: Buffers, first: int, frames: int, laps: np.ndarray | None) -> None:
    """Take frames from their samples through every layer, to `buffers.outputs`."""
    activations = buffers.activations
    features = buffers.features[: frames * SUBSAMPLING]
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
        layer = layers.plan[index]
        source = activations[index % 3]
        _swap_history(layer, source, now, frames, buffers.history)
        _find_ranges(layer, source, now, frames, buffers.quantised)
        _quantise(layer, source, now, frames, buffers.quantised)
        last = index == len(layers.plan) - 1
        target = buffers.outputs[first:] if last else activations[(index + 1) % 3, now:]
        skipped = activations[(index + 2) % 3, now - layer.skip_delay :]
        _multiply(layer, layers, buffers.quantised, frames, buffers.products, skipped, target)
        lap(laps, index + 1)


@inner_kernel
def _swap_history(layer: Any, source: np.ndarray, now: int, frames: int, history: np.ndarray) -> None:
    """Put the remembered frames before the new ones, and remember the last ones."""
    width = source.shape[1]
    memory, inputs = layer.memory, layer.inputs
    oldest = now - memory
    own = history[layer.history_at :]
    for frame in range(memory):
        for n in range(0, inputs, LANES):
            store(source, (oldest + frame) * width + n, load(own, frame * inputs + n))
    for frame in range(memory):
        for n in range(0, inputs, LANES):
            store(own, frame * inputs + n, load(source, (oldest + frames + frame) * width + n))


@inner_kernel
def _find_ranges(layer: Any, source: np.ndarray, now: int, frames: int, quantised: Quantised) -> None:
    """Give each frame the low and the step that spread the range of all its taps, and zero, over 0 to 255."""
    width = source.shape[1]
    for row in range(now - layer.memory, now + frames):
        low, high = splat(0), splat(1e-6)
        for n in range(row * width, row * width + layer.inputs, 2 * LANES):
            a, b = load(source, n), load(source, n + LANES)
            low = minimum(low, minimum(a, b))
            high = maximum(high, maximum(a, b))
        quantised.row_lows[np.uint64(row)] = smallest(low)
        quantised.row_highs[np.uint64(row)] = largest(high)
    for frame in range(0, frames, LANES):
        low, high = splat(0), splat(0)
        for tap in range(layer.taps):
            low = minimum(low, load(quantised.row_lows, now + frame - layer.delays[tap]))
            high = maximum(high, load(quantised.row_highs, now + frame - layer.delays[tap]))
        store(quantised.lows, frame, low)
        store(quantised.steps, frame, (high - low) / 255)


@inner_kernel
def _quantise(layer: Any, source: np.ndarray, now: int, frames: int, quantised: Quantised) -> None:
    """Splice each frame's taps, as bytes."""
    width = source.shape[1]
    inputs, taps = layer.inputs, layer.taps
    for frame in range(frames):
        scale = splat(np.float32(1) / quantised.steps[frame])
        shift = 0.5 - scale * quantised.lows[frame]
        for tap in range(taps):
            row = (now + frame - layer.delays[tap]) * width
            spliced = (frame * taps + tap) * inputs
            for n in range(0, inputs, 2 * LANES):
                a, b = load(source, row + n), load(source, row + n + LANES)
                store_bytes(quantised.bytes, spliced + n, a * scale + shift)
                store_bytes(quantised.bytes, spliced + n + LANES, b * scale + shift)


@inner_kernel
def _multiply(
    layer: Any,
    layers: PackedLayers,
    quantised: Quantised,
    frames: int,
    products: np.ndarray,
    skipped: np.ndarray,
    target: np.ndarray,
) -> None:
    """Compute the layer's outputs from its quantised inputs, one tile of frames and outputs at a time."""
    inputs = layer.taps * layer.inputs
    is_activated = layer.activated
    has_skip = layer.skip_delay != NO_SKIP
    for tile in range(0, layer.outputs, TILE_OUTPUTS):
        weights = layers.weights[layer.weights_at + tile * inputs :]
        for first in range(0, frames, TILE_FRAMES):
            count = min(TILE_FRAMES, frames - first)
            multiply_tile(quantised.bytes[first * inputs :], count, inputs, weights, products)
            for output in range(tile, tile + TILE_OUTPUTS, LANES):
                at = layer.outputs_at + output
                weight_sum = load(layers.weight_sums, at)
                scale, bias = load(layers.scales, at), load(layers.biases, at)
                gain, shift = load(layers.gains, at), load(layers.shifts, at)
                for n in range(count):
                    frame = first + n
                    step, low = quantised.steps[np.uint64(frame)], quantised.lows[np.uint64(frame)]
                    y = load(products, n * TILE_OUTPUTS + output - tile) * step + weight_sum * low
                    y = y * scale + bias
                    if is_activated:
                        y = maximum(y, 0) * gain + shift
                    if has_skip:
                        y = y + load(skipped, frame * skipped.shape[1] + output) * SKIP_SCALE
                    store(target, frame * target.shape[1] + output, y)
