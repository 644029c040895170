"""A trained network to the runtime's int8 layers."""

from typing import Any

import numpy as np
from torch import nn

from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.lang.units import Units
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.layers import Layer, quantise
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.objectives import topology_for


def export_model(trained: TrainedModel, units: Units, filler: PhoneLm, decoding: dict[str, Any]) -> Model:
    blocks: Any = trained.network.blocks
    layers = [
        _layer(part.linear, part.offsets, part.norm, skip=block.skip and part is block.parts[-1])
        for block in blocks
        for part in block.parts
    ]
    layers.append(_layer(trained.network.output, (0,), None, skip=False))
    return Model(units, topology_for(trained.objective, len(units.names)), layers, filler, decoding)


def _layer(linear: nn.Linear, offsets: tuple[int, ...], norm: Any, skip: bool) -> Layer:
    weights, scales = quantise(linear.weight.detach().numpy().reshape(linear.out_features, len(offsets), -1))
    bias, gain, shift = np.zeros((3, linear.out_features))
    if linear.bias is not None:
        bias = linear.bias.detach().numpy()
    if norm is not None:
        gain = (norm.running_var.numpy() + norm.eps) ** -0.5
        shift = -norm.running_mean.numpy() * gain
    return Layer(offsets, norm is not None, skip, weights, np.array([scales, bias, gain, shift], np.float32))
