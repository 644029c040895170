"""Classifiers of one second: [clips, frames, bands] of log energies to [clips, classes]."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from kwsdecode.audio import MEL_BINS
from kwsdecode.audio.mfcc import CEPSTRA, mfcc
from kwsdecode.train.onnx_networks import NormedConvolution

Features = Literal["spectrogram", "mel", "mfcc"]
Kind = Literal["cnn", "ds-cnn", "bc-resnet"]
BANDS = {"spectrogram": 128, "mel": MEL_BINS, "mfcc": CEPSTRA}
DYNAMIC_RANGE = 11.0  # nats below a clip's loudest energy; anything fainter is mostly the microphone's own


class Convolution(NormedConvolution):
    """Centred, on [clips, channels, frames, bands]."""

    def __init__(
        self, inputs: int, outputs: int, size: tuple[int, int], dilation: int = 1, relu: bool = True, **options: Any
    ) -> None:
        padding = (size[0] // 2 * dilation, size[1] // 2)
        super().__init__(inputs, outputs, size, 0.1, padding=padding, dilation=(dilation, 1), **options)
        self.activation = nn.ReLU() if relu else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.convolve(x))

    def folded(self) -> nn.Module:
        """A plain convolution with the normalisation in its weights, which is what the quantiser takes."""
        kernel = self.kernel().detach().contiguous()
        inputs = kernel.shape[1] * self.options.get("groups", 1)
        plain = nn.Conv2d(inputs, len(kernel), self.size, bias=False, **self.options)
        plain.weight.data = kernel
        return nn.Sequential(nn.utils.fuse_conv_bn_eval(plain.eval(), self.norm), self.activation)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class BandsAsChannels(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(2)[:, :, None].permute(0, 3, 1, 2)


class BroadcastBlock(nn.Module):
    """Kim et al. (2021): a convolution over bands, and one over time on their mean, broadcast back and added."""

    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.widen = Convolution(inputs, outputs, (1, 1)) if inputs != outputs else None
        self.bands = Convolution(outputs, outputs, (1, 3), stride=(1, stride), groups=outputs, relu=False)
        self.time = Convolution(outputs, outputs, (3, 1), dilation=dilation, groups=outputs, relu=False)
        self.mix = nn.Sequential(nn.SiLU(), nn.Conv2d(outputs, outputs, 1, bias=False), nn.Dropout2d(0.1))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bands(self.widen(x) if self.widen else x)
        y = y + self.mix(self.time(y.mean(3, keepdim=True)))
        return (y if self.widen else x + y).relu()


def _tiny_cnn(width: int, bands: int) -> list[nn.Module]:
    """Three convolutions over time and frequency, then separable ones over time alone."""
    strides = [(2, 2 if bands <= MEL_BINS else 4), (2, 2 if bands > CEPSTRA else 1), (1, 2 if bands <= MEL_BINS else 3)]
    left = bands
    for _, stride in strides:
        left = -(-left // stride)
    sizes = (1, width // 3, width // 2, width // 2)
    front = [Convolution(sizes[n], sizes[n + 1], (3, 3), stride=stride) for n, stride in enumerate(strides)]
    later = (
        Residual(Convolution(width, width, (7, 1), groups=width, relu=False), Convolution(width, width, (1, 1)))
        for _ in range(4)
    )
    return [*front, BandsAsChannels(), Convolution(sizes[-1] * left, width, (1, 1)), *later]


def _ds_cnn(width: int, bands: int) -> list[nn.Module]:
    """Zhang et al. (2017)."""
    layers: list[nn.Module] = [Convolution(1, width, (9, 5), stride=(4, max(2, bands // 10)))]
    for _ in range(4):
        layers += [Convolution(width, width, (3, 3), groups=width), Convolution(width, width, (1, 1))]
    return layers


def _bc_resnet(width: int, bands: int) -> list[nn.Module]:
    """With plain batch normalisation in place of the paper's sub-spectral one, and half its frame rate."""
    channels = [width * share // 8 for share in (4, 2, 3, 4, 5)]
    blocks: list[nn.Module] = [Convolution(1, channels[0], (5, 5), stride=(2, max(1, bands // 20)))]
    for stage, (count, stride) in enumerate(((2, 1), (2, 2), (4, 2), (4, 1))):
        narrow, wide = channels[stage : stage + 2]
        dilation = 2 ** max(0, stage - 1)
        blocks.append(BroadcastBlock(narrow, wide, stride, dilation))
        blocks += [BroadcastBlock(wide, wide, 1, dilation) for _ in range(count - 1)]
    return [*blocks, Convolution(wide, wide, (5, 5), groups=wide, relu=False), Convolution(wide, width, (1, 1))]


class Classifier(nn.Module):
    transform: Tensor

    def __init__(self, kind: Kind, features: Features, width: int, classes: int) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("transform", torch.from_numpy(mfcc(np.eye(MEL_BINS, dtype=np.float32)) / 8))
        layers = {"cnn": _tiny_cnn, "ds-cnn": _ds_cnn, "bc-resnet": _bc_resnet}[kind]
        self.blocks = nn.Sequential(*layers(width, BANDS[features]))
        self.output = nn.Linear(width, classes)

    def inputs(self, energies: Tensor) -> Tensor:
        """Relative to the clip's loudest, so that its level does not matter."""
        x = (energies - energies.amax((1, 2), keepdim=True)).clamp(min=-DYNAMIC_RANGE) / 3 + 2
        return x @ self.transform if self.features == "mfcc" else x

    def forward(self, energies: Tensor) -> Tensor:
        return self.output(self.blocks(self.inputs(energies)[..., None].permute(0, 3, 1, 2)).mean((2, 3))).float()
