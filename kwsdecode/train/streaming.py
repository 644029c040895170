"""What lets one torch network both train on whole sequences and run on a stream as an ONNX graph.

Such a network has a method `single`, which takes no batch: it is the part that users run.
"""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SEGMENT_FRAMES = 64
WARM_UP_FRAMES = 16
AMPLE_STATE = 1 << 22  # more values than any network keeps


class Memory:
    """What layers keep of the past. A stream has it in one flat vector; in training the sequence wraps round."""

    def __init__(self, state: Tensor | None = None) -> None:
        self._state = state
        self._read = 0
        self.kept: list[Tensor] = []

    def with_past(self, x: Tensor, frames: int) -> Tensor:
        if self._state is None:
            return torch.cat([x[-frames:], x])
        joined = torch.cat([self._take(self._state, frames, *x.shape[1:]), x])
        self.kept.append(joined[-frames:].flatten())
        return joined

    def delayed(self, x: Tensor, frames: int) -> Tensor:
        return self.with_past(x, frames)[:-frames] if frames else x

    def recur(self, gru: nn.GRU, x: Tensor) -> Tensor:
        """Training runs overlapping segments side by side, as one long recurrence would be slow."""
        if self._state is None:
            padded = functional.pad(self.with_past(x, WARM_UP_FRAMES), (0, 0, 0, -len(x) % SEGMENT_FRAMES))
            segments = padded.unfold(0, WARM_UP_FRAMES + SEGMENT_FRAMES, SEGMENT_FRAMES).permute(2, 0, 1)
            return gru(segments)[0][WARM_UP_FRAMES:].transpose(0, 1).flatten(0, 1)[: len(x)]
        y, hidden = gru(x[:, None], self._take(self._state, 1, 1, gru.hidden_size))
        self.kept.append(hidden.flatten())
        return y[:, 0]

    def _take(self, state: Tensor, *shape: int) -> Tensor:
        first = self._read
        self._read = first + math.prod(shape)  # a tensor while tracing, so += would change `first` too
        return state[first : self._read].reshape(shape)


class _Single(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Any:
        return self.network.single(*inputs)


def to_onnx(
    network: Any, inputs: Mapping[str, Tensor], outputs: Sequence[str], axes: Mapping[str, list[str]], **options: Any
) -> Any:
    """An ONNX model of `network.single`, made by tracing, which is what can export a GRU of any length.

    `axes` names each port's leading axes whose length may vary. If there is an input called "state", the network
    must return its next state last; the size of that is found by running it once.
    """
    import onnx

    from kwsdecode.runtime.onnx_graph import OPSET

    single = _Single(network).cpu().eval()
    examples = dict(inputs)
    if "state" in examples:
        with torch.no_grad():
            examples["state"] = single(*examples.values())[-1]
    options |= {"input_names": list(examples), "output_names": list(outputs)}
    options["dynamic_axes"] = {port: dict(enumerate(names)) for port, names in axes.items()}
    with warnings.catch_warnings(action="ignore"), io.BytesIO() as file:
        torch.onnx.export(single, tuple(examples.values()), file, opset_version=OPSET, dynamo=False, **options)  # type: ignore[arg-type]
        return onnx.load_from_string(file.getvalue())
