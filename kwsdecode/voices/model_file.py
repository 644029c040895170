"""A network of this package: one ONNX file, whose metadata says what it is. docs/formats.md lists the kinds."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.errors import require
from kwsdecode.runtime.onnx_network import open_session
from kwsdecode.storage import damage_reported

FORMAT_VERSION = 1
FACTS_KEY = "kwsdecode"
VOICE_MODEL = "voice model"
FRONT_END = "front end"
DIARISER = "diariser"


class ModelFile:
    """An ONNX network and the `facts` in its metadata. It is read-only, so any number of threads may run it."""

    def __init__(self, content: bytes, path: Path) -> None:
        self.content = content
        self.path = path
        self._session = open_session(content)
        self.facts: dict[str, Any] = json.loads(self._session.get_modelmeta().custom_metadata_map[FACTS_KEY])
        self.input_shapes = {port.name: port.shape for port in self._session.get_inputs()}
        self.output_shapes = {port.name: port.shape for port in self._session.get_outputs()}

    @classmethod
    def load(cls, path: str | Path, kind: str) -> "ModelFile":
        path = Path(path)
        require(path.is_file(), f"{path}: no such file")
        with damage_reported(path, f"a {kind}"):
            model = cls(path.read_bytes(), path)
            require(model.facts["format_version"] <= FORMAT_VERSION, f"{path}: this format needs a newer kwsdecode")
            require(model.facts["kind"] == kind, f"{path} is a {model.facts['kind']}, not a {kind}")
        return model

    def __reduce__(self) -> tuple:
        return ModelFile, (self.content, self.path)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:16]

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)
