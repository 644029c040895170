"""A CNN, a CRNN and a Conformer, to compare with the TDNN. They stream through onnxruntime.

All begin with centred convolutions over time and frequency, which look as far ahead as a TDNN with the same
settings. `layers` causal layers of the chosen kind follow.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import MEL_BINS
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.train.acoustic import AcousticNetwork, normalised
from kwsdecode.train.settings import NetworkSettings
from kwsdecode.train.streaming import Memory

HALVINGS = 3  # of the frequency axis, by the first convolutions
ATTENTION_FRAMES = 12
ATTENTION_HEADS = 4
DEPTHWISE_FRAMES = 5


class NormedConvolution(nn.Module):
    """A 2-D convolution and batch normalisation. The weights are a matrix, which is what Muon takes.

    `options` are those of torch's conv2d.
    """

    def __init__(self, inputs: int, outputs: int, size: tuple[int, int], momentum: float, **options: Any) -> None:
        super().__init__()
        self.size = size
        self.options = options
        fan_in = inputs // options.get("groups", 1) * size[0] * size[1]
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=momentum)

    def kernel(self) -> Tensor:
        return self.weight.view(self.weight.shape[0], *self.size, -1).permute(0, 3, 1, 2)

    def convolve(self, image: Tensor) -> Tensor:
        return self.norm(functional.conv2d(image, self.kernel(), **self.options))


class StreamingConvolution(NormedConvolution):
    """3 x 3 on [frames, bins, channels]."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, residual: bool = False) -> None:
        super().__init__(inputs, outputs, (3, 3), 0.02, stride=(1, stride), padding=(0, 1), dilation=(dilation, 1))
        self.past_frames = 2 * dilation
        self.residual = residual

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        image = memory.with_past(x, self.past_frames)[None].permute(0, 3, 1, 2)
        y = self.convolve(image).relu().permute(0, 2, 3, 1)[0]
        return x + y if self.residual else y


class Projection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.BatchNorm1d(outputs, momentum=0.02))

    def forward(self, x: Tensor, _: Memory) -> Tensor:
        return self.layers(x.flatten(1))


class Recurrence(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width)

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        return x + memory.recur(self.gru, x)


class ConformerBlock(nn.Module):
    """Gulati et al. (2020), with attention over the last few frames and a learnt bias for each distance."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def linear(outputs: int, *after: nn.Module) -> nn.Module:
            return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs), *after)

        self.first, self.last = (linear(2 * width, nn.SiLU(), nn.Linear(2 * width, width)) for _ in range(2))
        self.attention = linear(3 * width)
        self.attended = nn.Linear(width, width)
        self.distance_bias = nn.Parameter(torch.zeros(ATTENTION_FRAMES, 1, ATTENTION_HEADS))
        self.gated = linear(2 * width, nn.GLU())
        self.depthwise = nn.Parameter(torch.randn(DEPTHWISE_FRAMES, 1, width) / DEPTHWISE_FRAMES**0.5)
        self.convolved = nn.Sequential(nn.BatchNorm1d(width, momentum=0.02), nn.SiLU(), nn.Linear(width, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        x = x + 0.5 * self.first(x)
        query, key, value = self.attention(x).unflatten(1, (3, ATTENTION_HEADS, -1)).unbind(1)
        likeness = torch.stack([(query * past).sum(-1) for past in _recent(key, ATTENTION_FRAMES, memory)])
        shares = (likeness / query.shape[-1] ** 0.5 + self.distance_bias).softmax(0).to(value.dtype)
        x = x + self.attended(_weighted(shares[..., None], _recent(value, ATTENTION_FRAMES, memory)).flatten(1))
        x = x + self.convolved(_weighted(self.depthwise, _recent(self.gated(x), DEPTHWISE_FRAMES, memory)))
        return self.norm(x + 0.5 * self.last(x))


def _recent(x: Tensor, count: int, memory: Memory) -> list[Tensor]:
    """x delayed by count - 1 frames, and so on down to none."""
    joined = memory.with_past(x, count - 1)
    return [joined[n : n + 1 - count or None] for n in range(count)]


def _weighted(weights: Tensor, terms: list[Tensor]) -> Tensor:
    products = [weight * term for weight, term in zip(weights.unbind(), terms, strict=True)]
    return sum(products[1:], products[0])


class ComparisonNetwork(AcousticNetwork):
    """`bottleneck` is the convolutions' number of channels."""

    def __init__(self, settings: NetworkSettings, num_pdfs: int, heads: int) -> None:
        channels = settings.bottleneck
        width = settings.width
        layers = range(settings.layers)
        front = settings.lookahead_layers + 1
        blocks: list[nn.Module] = [StreamingConvolution(SUBSAMPLING, channels, stride=2)]
        blocks += [StreamingConvolution(channels, channels, stride=2 if n < HALVINGS else 1) for n in range(1, front)]
        if settings.kind == "cnn":
            blocks += [StreamingConvolution(channels, channels, dilation=1 + n % 2, residual=True) for n in layers]
        blocks.append(Projection(channels * MEL_BINS >> min(front, HALVINGS), width))
        if settings.kind != "cnn":
            blocks += [Recurrence(width) if settings.kind == "crnn" else ConformerBlock(width) for _ in layers]
        blocks.append(Projection(width, settings.output_width))
        super().__init__(nn.ModuleList(blocks), settings.output_width, num_pdfs, heads)
        self.lookahead_frames = front

    def forward(self, features: Tensor) -> Tensor:
        return self.by_head(self.run_late(features, Memory()).roll(-self.lookahead_frames, 0))

    def run_late(self, features: Tensor, memory: Memory) -> Tensor:
        """Output n is that of frame n - lookahead_frames."""
        x = self.image(features)
        for block in self.blocks:
            x = block(x, memory)
        return self.output(x)

    def single(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        memory = Memory(state)
        return self.run_late(features, memory), torch.cat(memory.kept)

    @staticmethod
    def image(features: Tensor) -> Tensor:
        return normalised(features).unflatten(1, (SUBSAMPLING, MEL_BINS)).transpose(1, 2)
