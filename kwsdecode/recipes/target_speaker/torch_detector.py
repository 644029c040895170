"""The bundled detector in torch: as a front end's first layers, and as a loss on a front end's output."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import INT16_SCALE, fbank
from kwsdecode.lang.units import Units
from kwsdecode.runtime import PRETRAINED, SKIP_SCALE, SUBSAMPLING, WEIGHTS
from kwsdecode.train.acoustic import AcousticNetwork, normalised
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.streaming import Memory
from kwsdecode.train.tdnn import SplicedLinear

WINDOW_SAMPLES = 2 * fbank.HOP_SAMPLES  # of the front end's spectra
ROUNDING_ENERGY = 10.0  # about what int16's rounding adds to a band


def bundled_network() -> AcousticNetwork:
    return TrainedModel.load(WEIGHTS / "english.npz", Units.load(PRETRAINED).names).network


def log_mels(energies: Tensor, bands: Tensor, gain: float = 1.0) -> Tensor:
    return ((energies @ bands).float() * gain + ROUNDING_ENERGY).log()


class PhoneticLayers(nn.Module):
    """The acoustic model's layers, so that a front end need not learn phones from nothing."""

    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        network = bundled_network()
        self.blocks = nn.ModuleList(network.blocks).train()
        self.size = network.output.in_features
        self.lookahead = sum(max(part.offsets) for part in self.modules() if isinstance(part, SplicedLinear))
        # Near enough to the filterbank, from the front end's own spectra, for training to close the gap.
        places = np.linspace(0, fbank.POINTS, WINDOW_SAMPLES // 2 + 1)
        emphasis = np.abs(1 - fbank.PREEMPHASIS * np.exp(1j * np.pi * places / fbank.POINTS)) ** 2
        triangles = np.array([np.interp(places, range(fbank.POINTS), band) for band in fbank.mel_matrix().T]).T
        self.register_buffer("bands", torch.tensor(triangles * emphasis[:, None], dtype=torch.float32))

    def forward(self, energies: Tensor, memory: Memory) -> Tensor:
        """[frames, batch, size], from spectral energies [frames, batch, SUBSAMPLING, bins]."""
        gain = (WINDOW_SAMPLES * INT16_SCALE) ** 2 * 2 * fbank.POINTS / WINDOW_SAMPLES
        features = log_mels(energies, self.bands, gain)
        x = normalised(features).view(-1, energies.shape[1], energies.shape[2] * self.bands.shape[1])
        for block in self.blocks:
            y = x
            parts = [part for part in block.modules() if isinstance(part, SplicedLinear)]
            for part in parts:
                y = part.run_late(y, memory)
            x = y + SKIP_SCALE * memory.delayed(x, sum(max(part.offsets) for part in parts)) if block.skip else y
        return x


class DetectorLoss(nn.Module):
    """How far the detector's phone posteriors on an output are from those on the clean target."""

    window: Tensor
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.network = bundled_network().requires_grad_(False)
        self.register_buffer("window", torch.from_numpy(fbank.WINDOW * np.float32(INT16_SCALE)))
        self.register_buffer("bands", torch.from_numpy(fbank.mel_matrix()))

    def features(self, samples: Tensor) -> Tensor:
        """The detector's filterbank, to within its handling of each frame's DC offset."""
        emphasised = samples - fbank.PREEMPHASIS * samples.roll(1, 0)
        frames = emphasised.unfold(0, fbank.WINDOW_SAMPLES, fbank.HOP_SAMPLES) * self.window
        spectra = torch.view_as_real(torch.fft.rfft(frames, 2 * fbank.POINTS))[:, :-1]
        with torch.autocast(samples.device.type, enabled=False):
            return log_mels(spectra[..., 0] ** 2 + spectra[..., 1] ** 2, self.bands)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """The divergence of the posteriors, for each frame. Examples lie end to end."""
        heard, wanted = (self._log_posteriors(samples.flatten()) for samples in (output, target))
        return functional.kl_div(heard, wanted, reduction="batchmean", log_target=True)

    def _log_posteriors(self, samples: Tensor) -> Tensor:
        features = self.features(samples)
        return self.network(features[: len(features) // SUBSAMPLING * SUBSAMPLING])[:, -1].log_softmax(-1)
