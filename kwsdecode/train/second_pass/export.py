"""The second pass's encoder as an int8 ONNX graph for one window, and back again to carry on training."""

import math
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from kwsdecode.audio.whisper_mel import WHISPER_BINS
from kwsdecode.runtime.onnx_graph import IR_VERSION, OPSET, TO_THE_END, Graph
from kwsdecode.runtime.second_pass import MAX_WINDOW_FRAMES, OUTPUT_STRIDE
from kwsdecode.train.second_pass.network import (
    DYNAMIC_RANGE,
    HEAD_WIDTH,
    WindowEncoder,
    positions,
)

FUSED = "com.microsoft"  # the domain of onnxruntime's own operators
MAX_WEIGHT = 63  # with larger ones, onnxruntime's sums of two products saturate on processors without VNNI
SCALE_SUFFIX = ".scale"


class EncoderGraph(Graph):
    """Weights keep the names that torch gives them."""

    def __init__(self, network: WindowEncoder) -> None:
        super().__init__()
        self._names = {module: name for name, module in network.named_modules()}

    def linear(self, module: nn.Linear, x: str) -> str:
        weight = module.weight.detach().numpy().T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / MAX_WEIGHT
        return self.DynamicQuantizeMatMul(
            x,
            self._weight(module, "weight", np.rint(weight / scale).astype(np.int8)),
            self._weight(module, "weight" + SCALE_SUFFIX, scale),
            "",
            self._weight(module, "bias", module.bias.detach().numpy()),
            domain=FUSED,
        )

    def norm(self, module: nn.LayerNorm, x: str) -> str:
        weights = [self._weight(module, name, tensor.numpy()) for name, tensor in module.state_dict().items()]
        return self.LayerNormalization(x, *weights, epsilon=module.eps)

    def convolution(self, module: nn.Linear, x: str, stride: int) -> str:
        padded = self.Pad(x, [1, 0, 1, 0])
        taps = [self.Slice(padded, [first], [end], [0], [stride]) for first, end in ((0, -2), (1, -1), (2, TO_THE_END))]
        return self.Gelu(self.linear(module, self.Concat(*taps, axis=1)), domain=FUSED)

    def transformer_layer(self, layer: Any, x: str) -> str:
        width = layer.narrow.out_features
        projected = self.linear(layer.query_key_value, self.norm(layer.attention_norm, x))
        by_head = self.Transpose(self.Reshape(projected, [-1, 3, width // HEAD_WIDTH, HEAD_WIDTH]), perm=[1, 2, 0, 3])
        query, key, value = (self.rows(by_head, n, n + 1) for n in range(3))
        similarity = self.FusedMatMul(query, key, alpha=HEAD_WIDTH**-0.5, transB=1, domain=FUSED)
        attended = self.Transpose(self.MatMul(self.Softmax(similarity), value), perm=[0, 2, 1, 3])
        x = self.Add(x, self.linear(layer.attention_output, self.Reshape(attended, [-1, width])))
        widened = self.Gelu(self.linear(layer.widen, self.norm(layer.feedforward_norm, x)), domain=FUSED)
        return self.Add(x, self.linear(layer.narrow, widened))

    def _weight(self, module: nn.Module, name: str, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"{self._names[module]}.{name}"))
        return self.constants[-1].name


def encoder_to_onnx(network: WindowEncoder) -> bytes:
    """From `features` [frames, WHISPER_BINS] to `log_posteriors` [frames / OUTPUT_STRIDE, outputs]."""
    g, shape = EncoderGraph(network), network.shape
    below_loudest = g.Div(g.Sub("features", g.ReduceMax("features")), math.log(10))
    x = g.Add(g.Div(g.Max(below_loudest, -float(DYNAMIC_RANGE)), 4.0), 1.25)
    x = g.convolution(network.first_convolution, x, 1)
    x = g.convolution(network.second_convolution, x, OUTPUT_STRIDE)
    x = g.Add(x, g.Slice(positions(MAX_WINDOW_FRAMES // OUTPUT_STRIDE, shape.width).numpy(), [0], g.Shape(x, end=1)))
    for layer in network.layers[: shape.full_rate_layers]:
        x = g.transformer_layer(layer, x)
    x = g.linear(network.pool, g.Reshape(x, [-1, network.pool.in_features]))
    for layer in network.layers[shape.full_rate_layers :]:
        x = g.transformer_layer(layer, x)
    outputs = network.output.out_features // shape.pooling
    g.LogSoftmax(g.Reshape(g.linear(network.output, g.norm(network.norm, x)), [-1, outputs]), name="log_posteriors")
    graph = helper.make_graph(
        g.nodes,
        "second pass",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["feature_frames", WHISPER_BINS])],
        [helper.make_tensor_value_info("log_posteriors", TensorProto.FLOAT, ["frames", outputs])],
        g.constants,
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def weights_from_onnx(content: bytes) -> dict[str, torch.Tensor]:
    """The state dictionary of the network that a graph was made from, as far as int8 has kept it."""
    try:
        constants = onnx.load_from_string(content).graph.initializer
    except DecodeError as error:
        raise ValueError(error) from error
    arrays = {each.name: numpy_helper.to_array(each) for each in constants if "." in each.name}
    for name in [name for name in arrays if name + SCALE_SUFFIX in arrays]:
        arrays[name] = (arrays[name] * arrays.pop(name + SCALE_SUFFIX)).T
    return {name: torch.tensor(array) for name, array in arrays.items()}
