"""A torch network as the ONNX file that `kwsdecode.voices` runs, and back again to carry on training."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from kwsdecode.storage import damage_reported, replacing
from kwsdecode.train.bundle.export import traced
from kwsdecode.train.task import load_some
from kwsdecode.voices.model_file import FACTS_KEY, FORMAT_VERSION

HALF = ".half"  # ends the name of a matrix as it is stored


class Exported(nn.Module):
    """The part of a network that users run: its `single` method, which takes no batch."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Any:
        return self.network.single(*inputs)


def write_model(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], axes: dict[str, Any], path: Path, **facts: Any
) -> None:
    """Matrices are stored in float16, which halves the file. onnxruntime widens them once, as it loads."""
    ports = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    as_is = {"do_constant_folding": False, "keep_initializers_as_inputs": False}  # so that the weights keep their names
    model = traced(Exported(network.cpu()), tuple(inputs.values()), **ports, **as_is)
    parameters = 0
    for tensor in model.graph.initializer:
        parameters += (array := numpy_helper.to_array(tensor)).size
        if array.ndim == 2 and array.dtype == np.float32:
            model.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name + HALF], [tensor.name], to=TensorProto.FLOAT)
            )
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float16), tensor.name + HALF))
    for node in model.graph.node:
        node.name = ""
    helper.set_model_props(
        model, {FACTS_KEY: json.dumps({"format_version": FORMAT_VERSION, "parameters": parameters} | facts)}
    )
    onnx.checker.check_model(model)
    with replacing(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def start_from(network: nn.Module, init: str | None, directory: Path, file_name: str) -> None:
    """Weights that the file lacks, such as those of heads for training alone, stay as they are."""
    if init is None:
        return
    path = Path(init) if init.endswith(".onnx") else directory.with_name(init) / file_name
    with damage_reported(path, "a trained network, or a method that is listed before this one"):
        stored = onnx.load_from_string(path.read_bytes()).graph.initializer
    weights = {
        t.name.removeprefix("network.").removesuffix(HALF): torch.tensor(numpy_helper.to_array(t)) for t in stored
    }
    load_some(network, weights, path)
