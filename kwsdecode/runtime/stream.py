"""Samples in, network outputs out: the filterbank and the int8 TDNN in one compiled call.

Audio is always processed in the same blocks, whatever chunks it came in, and activations are quantised frame by
frame, so outputs depend on the samples alone.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kwsdecode.audio.fbank import HOP_SAMPLES, INT16_SCALE, MEL_BINS, SCRATCH_SIZE, WINDOW_SAMPLES, compute_frames
from kwsdecode.jit import Box, inner_kernel, kernel
from kwsdecode.runtime import FEATURE_MEAN, FEATURE_SCALE, SKIP_SCALE, SUBSAMPLING
from kwsdecode.runtime.int8 import BLOCK_FRAMES, TILE_OUTPUTS, multiply_tile
from kwsdecode.runtime.layers import BIAS, GAIN, SHIFT, WEIGHT_SCALE, WEIGHT_SUM, PackedLayers
from kwsdecode.simd import LANES, aligned_zeros, largest, load, maximum, splat, store, store_bytes

STACKED_BINS = SUBSAMPLING * MEL_BINS
FRAME_SAMPLES = SUBSAMPLING * HOP_SAMPLES
BLOCK_SAMPLES = BLOCK_FRAMES * FRAME_SAMPLES
OVERLAP_SAMPLES = WINDOW_SAMPLES - HOP_SAMPLES
MOST_BLOCKS = 32  # in one compiled call
CAPACITY_SAMPLES = MOST_BLOCKS * BLOCK_SAMPLES + OVERLAP_SAMPLES


class Buffers(NamedTuple):
    samples: np.ndarray
    history: np.ndarray  # each layer's last few input frames
    outputs: np.ndarray  # [frames, padded outputs]
    # The rest hold nothing from one block to the next.
    fbank_scratch: np.ndarray
    features: np.ndarray
    activations: np.ndarray  # [3 layers in turn, remembered frames + BLOCK_FRAMES, widest layer]
    quantised: np.ndarray
    ranges: np.ndarray  # [BLOCK_FRAMES, 2]: the value of byte 0, and of one step
    products: np.ndarray


class NetworkStream:
    """Output n is that of frame n - lookahead_frames. A stream starts as if after a long digital silence."""

    def __init__(self, layers: PackedLayers) -> None:
        plan = layers.plan
        widest = int(max(plan["inputs"].max(), plan["outputs"].max()))
        self._buffers = Buffers(
            samples=aligned_zeros(CAPACITY_SAMPLES + LANES * HOP_SAMPLES),
            history=aligned_zeros(int(plan["memory"] @ plan["inputs"])),
            outputs=aligned_zeros((MOST_BLOCKS * BLOCK_FRAMES, int(plan["outputs"][-1]))),
            fbank_scratch=aligned_zeros(SCRATCH_SIZE),
            features=aligned_zeros((BLOCK_FRAMES * SUBSAMPLING, MEL_BINS)),
            activations=aligned_zeros((3, int(plan["memory"].max()) + BLOCK_FRAMES, widest)),
            quantised=aligned_zeros(BLOCK_FRAMES * int((plan["taps"] * plan["inputs"]).max()), np.uint8),
            ranges=aligned_zeros((BLOCK_FRAMES, 2)),
            products=aligned_zeros((BLOCK_FRAMES, TILE_OUTPUTS)),
        )
        self._box = Box((layers, self._buffers))
        self._filled = 0
        list(self.feed(np.zeros((int(plan["memory"].sum()) + BLOCK_FRAMES + 1) * FRAME_SAMPLES, np.int16)))
        self._silent_history = self._buffers.history.copy()
        self.reset()

    def reset(self) -> None:
        self._buffers.history[:] = self._silent_history
        self._filled = 0

    def feed(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        """Take int16 samples, or floats in [-1, 1]. Each array of outputs is valid until the next is asked for."""
        samples = self._buffers.samples
        while len(chunk):
            taken = min(len(chunk), CAPACITY_SAMPLES - self._filled)
            space = samples[self._filled : self._filled + taken]
            space[:], chunk = chunk[:taken], chunk[taken:]
            if chunk.dtype.kind == "f":
                space *= INT16_SCALE
            self._filled += taken
            blocks = (self._filled - OVERLAP_SAMPLES) // BLOCK_SAMPLES
            if blocks > 0:
                _run_blocks(self._box, blocks, self._filled)
                self._filled -= blocks * BLOCK_SAMPLES
                yield self._buffers.outputs[: blocks * BLOCK_FRAMES]


@kernel
def _run_blocks(box: Any, blocks: int, filled: int) -> None:
    layers, buffers = box.content
    for block in range(blocks):
        _run_block(layers, buffers, block)
    unused = buffers.samples[blocks * BLOCK_SAMPLES : filled]
    for n in range(len(unused)):
        buffers.samples[n] = unused[n]


@inner_kernel
def _run_block(layers: PackedLayers, buffers: Buffers, block: int) -> None:
    activations, features = buffers.activations, buffers.features
    now = activations.shape[1] - BLOCK_FRAMES  # the row of the block's first frame
    compute_frames(buffers.samples, block * BLOCK_SAMPLES, HOP_SAMPLES, buffers.fbank_scratch, features)
    for frame in range(BLOCK_FRAMES):
        stacked = activations[0, now + frame]
        for n in range(0, layers.plan[0].inputs, LANES):
            store(stacked, n, splat(0))
        for n in range(0, STACKED_BINS, LANES):
            at = min(n, STACKED_BINS - LANES)  # the last vector overlaps the one before
            energies = maximum(load(features, frame * STACKED_BINS + at), 0)
            store(stacked, at, (energies - FEATURE_MEAN) * FEATURE_SCALE)
    for index in range(len(layers.plan)):
        layer, source = layers.plan[index], activations[index % 3]
        _swap_history(layer, source, buffers.history)
        _quantise(layer, source, buffers.quantised, buffers.ranges)
        last = index == len(layers.plan) - 1
        target = buffers.outputs[block * BLOCK_FRAMES :] if last else activations[(index + 1) % 3, now:]
        skipped = activations[(index + 2) % 3, now - layer.skip_delay :]
        _multiply(
            layer, layers.weights, layers.floats, buffers.quantised, buffers.ranges, buffers.products, skipped, target
        )


@inner_kernel
def _swap_history(layer: Any, source: np.ndarray, history: np.ndarray) -> None:
    """Put the remembered frames before the block, and remember the block's last ones."""
    rows, width = source.shape
    for frame in range(layer.memory):
        for n in range(0, layer.inputs, LANES):
            at = layer.history_at + frame * layer.inputs + n
            store(source, (rows - BLOCK_FRAMES - layer.memory + frame) * width + n, load(history, at))
            store(history, at, load(source, (rows - layer.memory + frame) * width + n))


@inner_kernel
def _quantise(layer: Any, source: np.ndarray, quantised: np.ndarray, ranges: np.ndarray) -> None:
    """Splice each frame's taps, and spread their range over 0 to 255."""
    rows, width = source.shape
    inputs, taps = layer.inputs, layer.taps
    for frame in range(BLOCK_FRAMES):
        high, negated_low = splat(1e-6), splat(0)
        for tap in range(taps):
            row = (rows - BLOCK_FRAMES + frame - layer.delays[tap]) * width
            for n in range(row, row + inputs, 2 * LANES):
                a, b = load(source, n), load(source, n + LANES)
                high, negated_low = maximum(high, maximum(a, b)), maximum(negated_low, maximum(0 - a, 0 - b))
        ranges[frame, 0] = -largest(negated_low)
        ranges[frame, 1] = (largest(high) - ranges[frame, 0]) / np.float32(255)
    for frame in range(BLOCK_FRAMES):
        scale = splat(np.float32(1) / ranges[frame, 1])
        shift = 0.5 - scale * ranges[frame, 0]
        for tap in range(taps):
            row = (rows - BLOCK_FRAMES + frame - layer.delays[tap]) * width
            for n in range(0, inputs, LANES):
                store_bytes(quantised, (frame * taps + tap) * inputs + n, load(source, row + n) * scale + shift)


@inner_kernel
def _multiply(
    layer: Any,
    weights: np.ndarray,
    floats: np.ndarray,
    quantised: np.ndarray,
    ranges: np.ndarray,
    products: np.ndarray,
    skipped: np.ndarray,
    target: np.ndarray,
) -> None:
    inputs, outputs, activated, skip = layer.taps * layer.inputs, layer.outputs, layer.activated, layer.skip_delay >= 0
    for tile in range(0, outputs, TILE_OUTPUTS):
        multiply_tile(quantised, inputs, weights, layer.weights_at + tile * inputs, products)
        for lane in range(0, TILE_OUTPUTS, LANES):
            at = layer.floats_at + tile + lane
            weight_scale, weight_sum = (
                load(floats, at + WEIGHT_SCALE * outputs),
                load(floats, at + WEIGHT_SUM * outputs),
            )
            for frame in range(BLOCK_FRAMES):
                y = load(products, frame * TILE_OUTPUTS + lane) * ranges[frame, 1] + weight_sum * ranges[frame, 0]
                y = y * weight_scale + load(floats, at + BIAS * outputs)
                if activated:
                    y = maximum(y, 0) * load(floats, at + GAIN * outputs) + load(floats, at + SHIFT * outputs)
                if skip:
                    y = y + load(skipped, frame * skipped.shape[1] + tile + lane) * SKIP_SCALE
                store(target, frame * target.shape[1] + tile + lane, y)
