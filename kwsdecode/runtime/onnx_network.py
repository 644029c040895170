"""Any streaming network in the form that docs/onnx.md gives, run by onnxruntime."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio.fbank import fbank
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.runtime.stream import FRAME_SAMPLES, OVERLAP_SAMPLES, Network, NetworkStream, silence

ONNX_FILE = "network.onnx"
INPUTS, OUTPUTS = ("features", "state"), ("outputs", "next_state")
FACTS = ("lookahead_frames", "context_frames", "parameters", "multiply_adds")  # in the file's metadata, as JSON
SETTLING_FRAMES = 100  # of silence, for a network that never quite forgets


def open_session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers bring their own threads
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise ValueError(f"onnxruntime refuses it: {error}") from error


class OnnxNetwork(Network):
    def __init__(self, content: bytes) -> None:
        self._session = open_session(content)
        metadata = self._session.get_modelmeta().custom_metadata_map
        vars(self).update({name: json.loads(metadata[name]) for name in FACTS})
        self._content = content
        self.outputs = self._session.get_outputs()[0].shape[1]
        empty = np.zeros(self._session.get_inputs()[1].shape, np.float32)
        self.silent_state = self.run(fbank(silence((self.context_frames or SETTLING_FRAMES) + 1)), empty)[1]

    def __reduce__(self) -> tuple:
        return OnnxNetwork, (self._content,)

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self._content).digest()

    def run(self, features: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
        return self._session.run(OUTPUTS, dict(zip(INPUTS, (features, state), strict=True)))

    def save(self, directory: Path, arrays: dict[str, Any]) -> dict[str, Any]:
        (directory / ONNX_FILE).write_bytes(self._content)
        return {"onnx": True}

    def stream(self, watch: Stopwatch | None = None) -> "OnnxStream":
        return OnnxStream(self, laps_for(watch, ["features", "network: onnxruntime"]))


class OnnxStream(NetworkStream):
    def __init__(self, network: OnnxNetwork, laps: np.ndarray | None) -> None:
        super().__init__()
        self._network = network
        self._state = network.silent_state
        self._laps = laps

    def reset(self) -> None:
        super().reset()
        self._state = self._network.silent_state

    def _run(self, frames: int) -> np.ndarray:
        start_laps(self._laps)
        used = frames * FRAME_SAMPLES
        features = fbank(self._samples[: used + OVERLAP_SAMPLES])
        self._samples[: self._filled] = self._samples[used : used + self._filled]
        lap(self._laps, 0)
        outputs, self._state = self._network.run(features, self._state)
        lap(self._laps, 1)
        return outputs
