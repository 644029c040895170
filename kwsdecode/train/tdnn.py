"""Streaming TDNN and TDNN-F (Povey et al., 2018). Every layer is a plain matrix product."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.runtime import SKIP_SCALE, STACKED_BINS
from kwsdecode.train.acoustic import AcousticNetwork, normalised
from kwsdecode.train.settings import NetworkSettings
from kwsdecode.train.streaming import Memory


class SplicedLinear(nn.Module):
    """y[t] = W [x[t + offset] for each offset]. An activated one adds a bias, ReLU and batch normalisation."""

    def __init__(self, inputs: int, outputs: int, offsets: tuple[int, ...], activated: bool) -> None:
        super().__init__()
        self.offsets = offsets
        self.linear = nn.Linear(inputs * len(offsets), outputs, bias=activated)
        self.norm = nn.BatchNorm1d(outputs, affine=False, momentum=0.02) if activated else None

    def forward(self, x: Tensor) -> Tensor:
        taps, outputs = len(self.offsets), self.linear.out_features
        if self.norm is None and outputs < x.shape[1]:  # shifting the narrow outputs moves less memory
            weight = self.linear.weight.view(outputs, taps, -1).transpose(0, 1).reshape(taps * outputs, -1)
            parts = [
                _shift(y, by) for y, by in zip(functional.linear(x, weight).chunk(taps, 1), self.offsets, strict=True)
            ]
            return sum(parts[1:], parts[0])
        y = self.linear(torch.cat([_shift(x, offset) for offset in self.offsets], 1) if self.offsets != (0,) else x)
        return y if self.norm is None else self.norm(y.relu_())

    def run_late(self, x: Tensor, memory: Memory) -> Tensor:
        """`forward` for a stream: on [frames, batch, channels], and late by as many frames as it looks ahead."""
        first, last = min(self.offsets), max(self.offsets)
        past = memory.with_past(x, last - first) if last > first else x
        y = self.linear(torch.cat([past[offset - first : offset - last or None] for offset in self.offsets], -1))
        if self.norm is None:
            return y
        return self.norm(y.flatten(0, 1).relu()).view(-1, x.shape[1], self.linear.out_features)


def _shift(x: Tensor, offset: int) -> Tensor:
    """y[t] = x[t + offset]. The sequence wraps round, which gives its first example a neighbour like any other."""
    return x.roll(-offset, 0) if offset else x


class Block(nn.Module):
    def __init__(self, *parts: SplicedLinear, skip: bool = False) -> None:
        super().__init__()
        self.parts, self.skip = nn.Sequential(*parts), skip

    def forward(self, x: Tensor) -> Tensor:
        return self.parts(x).add(x, alpha=SKIP_SCALE) if self.skip else self.parts(x)


class Tdnn(AcousticNetwork):
    def __init__(self, settings: NetworkSettings, num_pdfs: int, heads: int) -> None:
        width = settings.width
        blocks = [Block(SplicedLinear(STACKED_BINS, width, (-1, 0, 1), activated=True))]
        looks_ahead = {
            layer * settings.layers // settings.lookahead_layers for layer in range(settings.lookahead_layers)
        }
        for layer in range(settings.layers):
            first, second = ((-1, 0), (0, 1)) if layer in looks_ahead else ((-1 if layer < 3 else -2, 0), (-1, 0))
            if settings.kind == "tdnnf":
                factor = SplicedLinear(width, settings.bottleneck, first, activated=False)
                blocks.append(
                    Block(factor, SplicedLinear(settings.bottleneck, width, second, activated=True), skip=True)
                )
            else:
                offsets = tuple(sorted({a + b for a in first for b in second}))
                blocks.append(Block(SplicedLinear(width, width, offsets, activated=True)))
        blocks.append(Block(SplicedLinear(width, settings.output_width, (0,), activated=True)))
        super().__init__(nn.Sequential(*blocks), settings.output_width, num_pdfs, heads)

    def forward(self, features: Tensor) -> Tensor:
        return self.by_head(self.output(self.blocks(normalised(features))))

    def factors(self) -> Iterator[Tensor]:
        return (part.linear.weight for part in self.modules() if isinstance(part, SplicedLinear) and part.norm is None)

    @torch.no_grad()
    def constrain(self) -> None:
        """Move each factor M towards M M' = c I, for whichever c it is nearest (the paper's floating case)."""
        for factor in self.factors():
            gram = factor @ factor.T
            scale = gram.square().sum() / gram.trace()
            unevenness = scale * len(gram) / gram.trace()  # 1 when semi-orthogonal; full steps diverge far from there
            rate = 0.5 if unevenness < 1.02 else 0.25 if unevenness < 1.1 else 0.125
            factor -= rate * (gram @ factor / scale - factor)
