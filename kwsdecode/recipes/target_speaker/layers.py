"""Temporal convolution blocks on [frames, ..., channels]. Each is two matrix products, which a CPU does fastest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.recipes.target_speaker.settings import TcnSettings
from kwsdecode.train.streaming import Memory


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs, momentum=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x.flatten(0, -2)).relu()).view(*x.shape[:-1], self.norm.num_features)


class TcnBlock(nn.Module):
    """An anchor scales and shifts its input.

    Without a Memory it is centred. With one it streams: a block that looks ahead is then `dilation` frames late.
    """

    def __init__(self, width: int, bottleneck: int, dilation: int, anchor_size: int, looks_ahead: bool) -> None:
        super().__init__()
        self.looks_ahead = looks_ahead
        self.dilation = dilation
        self.narrow = nn.Linear(width, bottleneck, bias=False)
        self.widen = Dense(3 * bottleneck, width)
        self.steer = nn.Linear(anchor_size, 2 * bottleneck) if anchor_size else None
        nn.init.constant_(self.widen.norm.weight, 0.4)

    def forward(self, x: Tensor, memory: Memory | None, anchor: Tensor | None) -> Tensor:
        y = self.narrow(x)
        step = self.dilation
        if self.steer:
            gain, shift = self.steer(anchor).to(y.dtype).chunk(2, -1)
            y = torch.addcmul(shift, y, 1 + gain)
        y = memory.with_past(y, 2 * step) if memory else functional.pad(y, (0, 0) * (y.ndim - 1) + (step, step))
        x = memory.delayed(x, step) if memory and self.looks_ahead else x
        return x + self.widen(torch.cat([y[: -2 * step], y[step:-step], y[2 * step :]], -1))


class Tcn(nn.Module):
    def __init__(self, inputs: int, shape: TcnSettings, anchor_size: int = 0, lookahead_blocks: int = 0) -> None:
        super().__init__()
        self.first = Dense(inputs, shape.width)
        self.rest = nn.ModuleList(
            TcnBlock(shape.width, shape.bottleneck, dilation, anchor_size, n < lookahead_blocks)
            for n, dilation in enumerate(shape.dilations)
        )

    def forward(self, x: Tensor, memory: Memory | None = None, anchor: Tensor | None = None) -> Tensor:
        x = self.first(x)
        for block in self.rest:
            x = block(x, memory, anchor)
        return x
