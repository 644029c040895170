"""A one-second classifier as a streaming int8 ONNX graph, and what it costs to run."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from kwsdecode.recipes.speech_commands.data import FRAMES
from kwsdecode.recipes.speech_commands.networks import Classifier, Convolution
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.runtime.onnx_graph import OPSET, with_facts
from kwsdecode.runtime.onnx_network import INPUTS, OUTPUTS, OnnxNetwork

PAST_FRAMES = FRAMES - SUBSAMPLING


class SlidingWindow(nn.Module):
    """Classifies the last second after each output frame. The state is the energies of the frames before."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        frames = torch.cat([state.view(PAST_FRAMES, -1), features.relu()])
        starts = torch.arange(0, features.shape[0], SUBSAMPLING)
        return self.classifier(frames[starts[:, None] + torch.arange(FRAMES)]), frames[-PAST_FRAMES:].flatten()


def feeds(energies: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """For each clip, the inputs that make it the one window."""
    return (dict(zip(INPUTS, (clip[PAST_FRAMES:], clip[:PAST_FRAMES].ravel()), strict=True)) for clip in energies)


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, energies: np.ndarray) -> None:
        self._feeds = feeds(energies)

    def get_next(self) -> dict | None:
        return next(self._feeds, None)


def int8_graph(classifier: Classifier, examples: np.ndarray, scratch: Path) -> onnx.ModelProto:
    """Scales are static, from the examples, so outputs do not depend on how a stream is cut."""
    traced, quantised = scratch / "float.onnx", scratch / "int8.onnx"
    ports: dict[str, Any] = {"input_names": INPUTS, "output_names": OUTPUTS}
    ports["dynamic_axes"] = {INPUTS[0]: {0: "feature_frames"}, OUTPUTS[0]: {0: "frames"}}
    example = tuple(map(torch.from_numpy, next(feeds(examples)).values()))
    with warnings.catch_warnings(action="ignore"):  # about tracing
        torch.onnx.export(
            SlidingWindow(_folded(classifier)).eval(), example, traced, opset_version=OPSET, dynamo=False, **ports
        )
    logging.disable(logging.WARNING)  # its advice to optimise the graph first
    try:
        # Weights are unsigned, as onnxruntime's u8 x s8 saturates on AVX2.
        kinds = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(
            traced,
            quantised,
            _Examples(examples),
            op_types_to_quantize=["Conv", "Gemm", "Relu"],
            per_channel=True,
            **kinds,
        )
    finally:
        logging.disable(logging.NOTSET)
    graph = onnx.load(quantised)
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = classifier.output.out_features
    return graph


def _folded(module: nn.Module) -> Any:
    """In place: each Convolution as a plain one, with its normalisation in its weights."""
    for name, child in module.named_children():
        if isinstance(child, Convolution):
            weight = child.weight.view(len(child.weight), *child.size, -1).permute(0, 3, 1, 2)
            plain = nn.Conv2d(
                weight.shape[1] * child.groups,
                len(weight),
                child.size,
                child.stride,
                child.padding,
                child.dilation,
                child.groups,
                False,
            )
            plain.weight.data = weight.detach().contiguous()
            setattr(
                module,
                name,
                nn.Sequential(
                    nn.utils.fuse_conv_bn_eval(plain.eval(), child.norm), nn.ReLU() if child.relu else nn.Identity()
                ),
            )
        else:
            _folded(child)
    return module


def costs(classifier: Classifier, example: np.ndarray) -> dict[str, int]:
    """For one window. Working memory is the largest input and output of one layer together, at a byte a value."""
    sizes = []
    layers = (module for module in classifier.modules() if isinstance(module, Convolution | nn.Linear | nn.Conv2d))
    hooks = [
        layer.register_forward_hook(lambda _, inputs, output: sizes.append(inputs[0].numel() + output.numel()))
        for layer in layers
    ]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        classifier(torch.from_numpy(example[None]))
    for hook in hooks:
        hook.remove()
    parameters = sum(parameter.numel() for parameter in classifier.parameters())
    return {"parameters": parameters, "multiply_adds": counter.get_total_flops() // 2, "working_bytes": max(sizes)}


def add_to_outputs(graph: onnx.ModelProto, bias: np.ndarray) -> None:
    (last,) = (node for node in graph.graph.node if OUTPUTS[0] in node.output)
    last.output[0] = "logits"
    graph.graph.initializer.append(onnx.numpy_helper.from_array(bias.astype(np.float32), "bias"))
    graph.graph.node.append(onnx.helper.make_node("Add", ["logits", "bias"], [OUTPUTS[0]]))


def as_network(graph: onnx.ModelProto, facts: dict[str, int]) -> OnnxNetwork:
    """The look-ahead puts each output in the middle of its window."""
    frames = FRAMES // SUBSAMPLING
    return with_facts(
        graph,
        lookahead_frames=frames // 2,
        context_frames=frames,
        parameters=facts["parameters"],
        multiply_adds=facts["multiply_adds"],
    )
