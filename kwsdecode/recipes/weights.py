"""A recipe's network as the ONNX file that `kwsdecode.voices` runs, and stored weights to carry on training from."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from kwsdecode.storage import damage_reported, replacing
from kwsdecode.train.streaming import to_onnx
from kwsdecode.train.task import load_some
from kwsdecode.voices.model_file import FACTS_KEY, FORMAT_VERSION

HALF = ".half"  # ends the name of a matrix as it is stored


def write_model(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], axes: dict[str, Any], path: Path, **facts: Any
) -> None:
    """Matrices are stored in float16, which halves the file. onnxruntime widens them once, as it loads."""
    # Without folding, the weights keep their names.
    model = to_onnx(network, inputs, outputs, axes, do_constant_folding=False, keep_initializers_as_inputs=False)
    facts = {"format_version": FORMAT_VERSION, "parameters": 0} | facts
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        facts["parameters"] += array.size
        if array.ndim == 2 and array.dtype == np.float32:
            widen = helper.make_node("Cast", [tensor.name + HALF], [tensor.name], to=TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float16), tensor.name + HALF))
    for node in model.graph.node:
        node.name = ""
    helper.set_model_props(model, {FACTS_KEY: json.dumps(facts)})
    onnx.checker.check_model(model)
    with replacing(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def start_from(network: nn.Module, init: str | None, own_file: Path, skip: tuple[str, ...] = ()) -> None:
    """Load the weights that a method's `init` names: an .onnx or .npz file, or another method.

    `own_file` is where this method will leave its weights, and so shows where the other left its own.
    Weights that the file lacks, and those whose names begin with one of `skip`, stay as they are.
    """
    if init is None:
        return
    path = Path(init) if Path(init).suffix else own_file.parent.with_name(init) / own_file.name
    with damage_reported(path, "a trained network, or a method that is listed before this one"):
        if path.suffix == ".onnx":
            stored = onnx.load_from_string(path.read_bytes()).graph.initializer
            arrays = {x.name.removeprefix("network.").removesuffix(HALF): numpy_helper.to_array(x) for x in stored}
        else:
            with np.load(path) as archive:
                arrays = dict(archive)
    load_some(network, {name: torch.tensor(x) for name, x in arrays.items() if not name.startswith(skip)}, path)
