"""How differently the bundled detector hears a front end's output and the clean target, in a form with gradients."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import INT16_SCALE, fbank
from kwsdecode.recipes.target_speaker.phonetic import ROUNDING_ENERGY, bundled_network
from kwsdecode.runtime import SUBSAMPLING


class DetectorLoss(nn.Module):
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
            return ((spectra[..., 0] ** 2 + spectra[..., 1] ** 2) @ self.bands + ROUNDING_ENERGY).log()

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """The divergence of the posteriors, for each frame. Examples lie end to end."""
        heard, wanted = (self._log_posteriors(samples.flatten()) for samples in (output, target))
        return functional.kl_div(heard, wanted, reduction="batchmean", log_target=True)

    def _log_posteriors(self, samples: Tensor) -> Tensor:
        features = self.features(samples)
        return self.network(features[: len(features) // SUBSAMPLING * SUBSAMPLING])[:, -1].log_softmax(-1)
