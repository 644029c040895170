"""A streaming mask network from samples to samples.

With three learnt encoders and a voice it is SpEx (Xu et al., 2020), made causal. With one Fourier encoder it is
the usual spectral mask. Tensors are [frames, batch, ...], and in training each example wraps round.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.recipes.target_speaker.gate import Gate
from kwsdecode.recipes.target_speaker.layers import Tcn
from kwsdecode.recipes.target_speaker.settings import FrontEndSettings
from kwsdecode.recipes.target_speaker.torch_detector import PhoneticLayers
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.train.streaming import Memory

BASIS_GAIN = 20  # the bases are stored this much larger, so that training moves them slowly
LEVEL_FRAMES = 64
FLOOR = 1e-6


class Scale(nn.Module):
    """An encoder and its decoder, which begin as a short-time Fourier transform and its inverse."""

    def __init__(self, window: int, frame: int, learnt: bool) -> None:
        super().__init__()
        self.hop = window // 2
        self.hops = 2 * frame // window
        self.pairs = window // 2 + 1
        times, bins = torch.arange(window), torch.arange(self.pairs)
        angles = 2 * torch.pi * bins[:, None] * times / window
        taper = torch.sin(torch.pi * (times + 0.5) / window)
        basis = torch.cat([angles.cos(), angles.sin()]) * taper * BASIS_GAIN
        counts = 2 - (bins % self.hop == 0).float().repeat(2)  # all bins but the first and last have a mirror image
        self.encoder = nn.Parameter(basis, learnt)
        self.decoder = nn.Parameter((basis * counts[:, None]).T.contiguous(), learnt)

    def encode(self, two_frames: Tensor) -> Tensor:
        """[frames, batch, hops, 2, pairs], for the windows that begin in the earlier frame."""
        halves = two_frames.reshape(-1, two_frames.shape[1], 2 * self.hops, self.hop)
        windows = torch.cat([halves[:, :, : self.hops], halves[:, :, 1 : self.hops + 1]], -1)
        encoded = functional.linear(windows, self.encoder / (BASIS_GAIN * 2 * self.hop))
        return encoded.view(-1, two_frames.shape[1], self.hops, 2, self.pairs)

    def decode(self, encoded: Tensor, memory: Memory) -> Tensor:
        """[frames, batch, samples], by overlap-add."""
        windows = functional.linear(encoded.flatten(3), self.decoder / BASIS_GAIN).float()
        heads, tails = (half.flatten(2) for half in windows.split(self.hop, -1))
        last = memory.delayed(tails[..., -self.hop :], 1)
        return heads + (torch.cat([last, tails[..., : -self.hop]], -1) if self.hops > 1 else last)


class Outputs(NamedTuple):
    """Each of these is late by the network's `delay`."""

    samples: Tensor
    by_scale: list[Tensor]
    keywords: Tensor | None  # logits: of none, and of each


class FrontEndNetwork(nn.Module):
    def __init__(self, settings: FrontEndSettings, anchor_size: int, keywords: int = 0) -> None:
        super().__init__()
        self.frame = settings.windows[-1] // 2 * (SUBSAMPLING if settings.phonetic else 1)
        self.phonetic = PhoneticLayers() if settings.phonetic else None
        more_inputs, self.lookahead = (self.phonetic.size, self.phonetic.lookahead) if self.phonetic else (0, 0)
        self.lookahead += sum(settings.network.dilations[: settings.lookahead_blocks])
        self.delay = (self.lookahead + 1) * self.frame
        scales = [Scale(window, self.frame, settings.learnt_encoders) for window in settings.windows]
        self.scales = nn.ModuleList(scales)
        self.sizes = [scale.hops * scale.pairs for scale in scales]
        self.speaker_layer = nn.Linear(anchor_size, anchor_size) if anchor_size else None
        self.blocks = Tcn(sum(self.sizes) + more_inputs, settings.network, anchor_size, settings.lookahead_blocks)
        self.keywords = nn.Linear(settings.network.width, 1 + keywords) if keywords else None
        self.gate = Gate(keywords) if keywords else None
        self.masks = nn.Linear(settings.network.width, sum(self.sizes))
        nn.init.zeros_(self.masks.weight)
        self.fusion = nn.Parameter(torch.tensor(settings.windows) ** 2 / sum(w**2 for w in settings.windows))

    def speaker(self, voice: Tensor) -> Tensor | None:
        return self.speaker_layer(voice * voice.shape[-1] ** 0.5) if self.speaker_layer else None

    def forward(self, samples: Tensor, speaker: Tensor | None, memory: Memory) -> Outputs:
        two_frames = torch.cat([memory.delayed(samples, 1), samples], -1)
        with torch.autocast(samples.device.type, enabled=False):  # bf16 would drown the weak bands
            encoded = [scale.encode(two_frames) for scale in self.scales]  # type: ignore[operator]
        with torch.no_grad():  # the encoders learn from what is decoded, as a logarithm's gradient is mostly noise
            energies = [x[..., 0, :] ** 2 + x[..., 1, :] ** 2 for x in encoded]
            features = _levelled(torch.cat([x.flatten(2) for x in energies], -1), two_frames, memory)
        if self.phonetic:
            phones = self.phonetic(energies[-1], memory)
            features = torch.cat([memory.delayed(features.to(phones.dtype), self.phonetic.lookahead), phones], -1)
        hidden = self.blocks(features, memory, speaker)
        masks = self.masks(hidden).sigmoid()
        keywords = self.keywords(hidden).float() if self.keywords else None
        if keywords is not None:
            masks = masks * keywords.softmax(-1)[..., 1:].sum(-1, keepdim=True).to(masks.dtype)
        outputs = []
        for scale, x, mask in zip(self.scales, encoded, masks.split(self.sizes, -1), strict=True):
            earlier = memory.delayed(x.to(mask.dtype), self.lookahead)
            outputs.append(scale.decode(earlier * mask.reshape(-1, x.shape[1], scale.hops, 1, scale.pairs), memory))  # type: ignore[operator,arg-type]
        weighted = [weight * output for weight, output in zip(self.fusion.unbind(), outputs, strict=True)]
        return Outputs(sum(weighted[1:], weighted[0]), outputs, keywords)

    def single(self, samples: Tensor, state: Tensor, voice: Tensor | None = None) -> tuple[Tensor, Tensor]:
        speaker = None if voice is None else self.speaker(voice)
        memory = Memory(state)
        output, _, keywords = self(samples.view(-1, 1, self.frame), speaker, memory)
        output = self.gate(output, keywords, memory) if self.gate else output
        return output.flatten(), torch.cat(memory.kept)


def _levelled(energies: Tensor, samples: Tensor, memory: Memory) -> Tensor:
    """Log energies relative to the level of the last frames, so that the masks do not depend on the volume."""
    recent = memory.with_past(samples.square().mean(-1), LEVEL_FRAMES - 1)
    level = functional.avg_pool1d(recent.T[None], LEVEL_FRAMES, 1)[0].T[..., None] + 1e-10
    return (energies / level + FLOOR).log() / 4 + 2
