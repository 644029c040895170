"""The bundled acoustic model as the first layers of a front end, which then need not learn phones from nothing."""

import numpy as np
import torch
from torch import Tensor, nn

from kwsdecode.audio import INT16_SCALE, fbank
from kwsdecode.lang.units import Units
from kwsdecode.runtime import PRETRAINED, SKIP_SCALE, WEIGHTS
from kwsdecode.train.acoustic import AcousticNetwork, normalised
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.onnx_networks import Memory
from kwsdecode.train.tdnn import SplicedLinear

WINDOW_SAMPLES = 2 * fbank.HOP_SAMPLES
ROUNDING_ENERGY = 10.0  # about what int16's rounding adds to a band


def bundled_network() -> AcousticNetwork:
    return TrainedModel.load(WEIGHTS / "english.npz", Units.load(PRETRAINED).names).network


def _ahead(part: SplicedLinear) -> int:
    return max(part.offsets)


def _spliced(part: SplicedLinear, x: Tensor, memory: Memory) -> Tensor:
    """As the part itself does, but on [frames, batch, channels], and late by as much as it looks ahead."""
    first, last = min(part.offsets), max(part.offsets)
    past = memory.with_past(x, last - first) if last > first else x
    y = part.linear(torch.cat([past[offset - first : offset - last or None] for offset in part.offsets], -1))
    return y if part.norm is None else part.norm(y.flatten(0, 1).relu()).view(-1, x.shape[1], part.linear.out_features)


class PhoneticLayers(nn.Module):
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        network = bundled_network()
        self.blocks, self.size = nn.ModuleList(network.blocks).train(), network.output.in_features
        self.lookahead = sum(_ahead(part) for part in self.modules() if isinstance(part, SplicedLinear))
        # Near enough to the filterbank, from the front end's own spectra, for training to close the gap.
        places = np.linspace(0, fbank.POINTS, WINDOW_SAMPLES // 2 + 1)
        emphasis = np.abs(1 - fbank.PREEMPHASIS * np.exp(1j * np.pi * places / fbank.POINTS)) ** 2
        triangles = np.array([np.interp(places, range(fbank.POINTS), band) for band in fbank.mel_matrix().T]).T
        self.register_buffer("bands", torch.tensor(triangles * emphasis[:, None], dtype=torch.float32))

    def forward(self, energies: Tensor, memory: Memory) -> Tensor:
        """From [frames, batch, SUBSAMPLING, bins]."""
        gain = (WINDOW_SAMPLES * INT16_SCALE) ** 2 * 2 * fbank.POINTS / WINDOW_SAMPLES
        features = ((energies @ self.bands).float() * gain + ROUNDING_ENERGY).log()
        x = normalised(features).view(-1, energies.shape[1], energies.shape[2] * self.bands.shape[1])
        for block in self.blocks:
            y, parts = x, [part for part in block.modules() if isinstance(part, SplicedLinear)]
            for part in parts:
                y = _spliced(part, y, memory)
            x = y + SKIP_SCALE * memory.delayed(x, sum(map(_ahead, parts))) if block.skip else y
        return x
