"""A trained network in the form that the runtime streams."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from kwsdecode.audio import MEL_BINS
from kwsdecode.errors import require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.lang.units import Units
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.layers import Layer
from kwsdecode.runtime.onnx_network import INPUTS, OUTPUTS
from kwsdecode.runtime.stream import Network
from kwsdecode.runtime.tdnn import Int8Tdnn
from kwsdecode.train.acoustic import AcousticNetwork
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.onnx_networks import ComparisonNetwork
from kwsdecode.train.streaming import AMPLE_STATE, to_onnx

TRACED_FRAMES = 16


def export_model(trained: TrainedModel, units: Units, filler: PhoneLm, decoding: dict[str, Any]) -> Model:
    """A TDNN becomes int8 layers, and any other network a float ONNX graph."""
    network = int8_network(trained) if trained.shape.is_tdnn else float_network(trained)
    return Model(units, trained.topology, network, filler, decoding)


def int8_network(trained: TrainedModel) -> Int8Tdnn:
    first, *rest = layers_of(trained.network)
    return Int8Tdnn([first.quantised(smooth_inputs=True), *(layer.quantised() for layer in rest)])


def float_network(trained: TrainedModel) -> Network:
    from kwsdecode.runtime.onnx_graph import tdnn_to_onnx

    network = trained.network.eval()
    return streamed(network) if isinstance(network, ComparisonNetwork) else tdnn_to_onnx(layers_of(trained.network))


def require_own_weights(model: Model, trained: TrainedModel) -> None:
    same = False
    if trained.shape.is_tdnn and isinstance(model.network, Int8Tdnn):
        ours, theirs = int8_network(trained).layers, model.network.layers
        same = len(ours) == len(theirs) and np.array_equal(ours[-1].weights, theirs[-1].weights)
    require(same, "the float weights are not those of this int8 model; give its own with --weights")


def layers_of(network: AcousticNetwork) -> list[Layer]:
    blocks: Any = network.blocks
    layers = [
        _layer(part.linear, part.offsets, part.norm, skip=block.skip and part is block.parts[-1])
        for block in blocks
        for part in block.parts
    ]
    return [*layers, _layer(network.output, (0,), None, skip=False)]


def _layer(linear: nn.Linear, offsets: tuple[int, ...], norm: Any, skip: bool) -> Layer:
    weights = linear.weight.detach().numpy().reshape(linear.out_features, len(offsets), -1)
    bias, gain, shift = np.zeros((3, linear.out_features))
    if linear.bias is not None:
        bias = linear.bias.detach().numpy()
    if norm is not None:
        gain = (norm.running_var.numpy() + norm.eps) ** -0.5
        shift = -norm.running_mean.numpy() * gain
    floats = np.array([np.ones_like(bias), bias, gain, shift], np.float32)
    return Layer(offsets, norm is not None, skip, weights, floats)


def bundle_graph(network: Any, inputs: dict[str, Tensor], outputs: int) -> Any:
    """An ONNX model of `network.single`, with the ports of a bundle's network."""
    model = to_onnx(network, inputs, OUTPUTS, {INPUTS[0]: ["feature_frames"], OUTPUTS[0]: ["frames"]})
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = outputs
    return model


def streamed(network: ComparisonNetwork) -> Network:
    from kwsdecode.runtime.onnx_graph import with_facts

    inputs = {"features": torch.zeros(TRACED_FRAMES * SUBSAMPLING, MEL_BINS), "state": torch.zeros(AMPLE_STATE)}
    graph = bundle_graph(network, inputs, network.output.out_features)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.single(**inputs)
    return with_facts(
        graph,
        lookahead_frames=network.lookahead_frames,
        context_frames=None,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        multiply_adds=counter.get_total_flops() // 2 // TRACED_FRAMES,
    )
