"""Float weights with the settings that shaped them, as an .npz file that needs no unpickling."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kwsdecode.errors import InputError
from kwsdecode.graph.topology import Topology, Tying
from kwsdecode.settings import from_dict
from kwsdecode.storage import damage_reported, replacing
from kwsdecode.train.acoustic import AcousticNetwork
from kwsdecode.train.onnx_networks import ComparisonNetwork
from kwsdecode.train.settings import NetworkSettings, ObjectiveSettings
from kwsdecode.train.tdnn import Tdnn

FORMAT_VERSION = 2
WEIGHTS_FILE = "weights.npz"


@dataclass
class TrainedModel:
    network: AcousticNetwork
    shape: NetworkSettings
    objective: ObjectiveSettings
    unit_names: list[str]
    topology: Topology

    @classmethod
    def new(
        cls, shape: NetworkSettings, objective: ObjectiveSettings, unit_names: list[str], tying: Tying = ()
    ) -> "TrainedModel":
        topology = Topology(objective.topology, len(unit_names), tying)
        network = (Tdnn if shape.is_tdnn else ComparisonNetwork)(shape, topology.num_pdfs, topology.heads)
        return cls(network, shape, objective, unit_names, topology)

    @classmethod
    def load(cls, path: Path, unit_names: list[str]) -> "TrainedModel":
        """From a weights file or the training folder that holds one, which must have these units."""
        path = path / WEIGHTS_FILE if path.is_dir() else path
        with damage_reported(path, "weights from `kwsdecode train`"), np.load(path, allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            weights = {name: torch.from_numpy(arrays[name]) for name in arrays if name != "header"}
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a newer kwsdecode; upgrade to read it")
        if header["units"] != unit_names:
            raise InputError(f"{path}: trained with other units than those of this lang directory")
        shape = from_dict(NetworkSettings, header["network"])
        objective = from_dict(ObjectiveSettings, header["objective"])
        model = cls.new(shape, objective, unit_names, header.get("tying") or ())  # version 1 had only monophones
        model.network.load_state_dict(weights)
        model.network.eval()
        return model

    def save(self, path: Path) -> None:
        header: dict[str, Any] = {
            "network": asdict(self.shape),
            "objective": asdict(self.objective),
            "units": self.unit_names,
        }
        header["tying"] = self.topology.tying
        arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        # Half precision is finer than the bf16 that training computes in, and halves what git keeps.
        arrays |= {name: array.astype(np.float16) for name, array in arrays.items() if array.ndim == 2}
        arrays["header"] = np.array(json.dumps({"format_version": FORMAT_VERSION, **header}))
        with replacing(path) as temporary:
            np.savez_compressed(temporary, **arrays)
