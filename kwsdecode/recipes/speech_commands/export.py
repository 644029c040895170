"""A one-second classifier as a streaming int8 ONNX graph, and what it costs to run."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from kwsdecode.recipes.speech_commands.data import FRAMES
from kwsdecode.recipes.speech_commands.networks import Classifier, Convolution
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.runtime.onnx_graph import with_facts
from kwsdecode.runtime.onnx_network import INPUTS, OUTPUTS, OnnxNetwork
from kwsdecode.train.bundle.export import bundle_graph

PAST_FRAMES = FRAMES - SUBSAMPLING


class SlidingWindow(nn.Module):
    """Classifies the last second after each output frame. The state is the energies of the frames before."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def single(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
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
    _fold(classifier)
    inputs = {name: torch.from_numpy(array) for name, array in next(feeds(examples)).items()}
    onnx.save(bundle_graph(SlidingWindow(classifier), inputs, classifier.output.out_features), traced)
    # Weights are unsigned, as onnxruntime's u8 x s8 saturates on AVX2.
    unsigned = quantization.QuantType.QUInt8
    options = {"activation_type": unsigned, "weight_type": unsigned, "op_types_to_quantize": ["Conv", "Gemm", "Relu"]}
    logging.disable(logging.WARNING)  # its advice to optimise the graph first
    try:
        quantization.quantize_static(traced, quantised, _Examples(examples), per_channel=True, **options)
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(quantised)


def _fold(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, Convolution):
            setattr(module, name, child.folded())
        else:
            _fold(child)


def costs(classifier: Classifier, example: np.ndarray) -> dict[str, int]:
    """For one window. Working memory is the largest input and output of one layer together, at a byte a value."""
    sizes = []
    layers = (module for module in classifier.modules() if isinstance(module, Convolution | nn.Linear | nn.Conv2d))

    def note_size(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        sizes.append(inputs[0].numel() + output.numel())

    hooks = [layer.register_forward_hook(note_size) for layer in layers]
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
    sizes = {name: facts[name] for name in ("parameters", "multiply_adds")}
    return with_facts(graph, lookahead_frames=frames // 2, context_frames=frames, **sizes)
