"""Whisper's encoder (Radford et al., 2022) with a CTC output layer, and a lower frame rate in its later layers."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio.whisper_mel import WHISPER_BINS
from kwsdecode.errors import require
from kwsdecode.runtime.second_pass import OUTPUT_STRIDE

HEAD_WIDTH = 64
DYNAMIC_RANGE = 8  # powers of ten below a window's loudest energy


@dataclass(frozen=True)
class EncoderShape:
    """The defaults are those of Whisper base."""

    layers: int = 6
    width: int = 512
    full_rate_layers: int = 1  # the rest take `pooling` frames as one, which saves most of the time
    pooling: int = 2

    def __post_init__(self) -> None:
        require(self.width > 0 and not self.width % HEAD_WIDTH, f"network.width must be a multiple of {HEAD_WIDTH}")
        require(0 <= self.full_rate_layers <= self.layers, "network.full_rate_layers must be from 0 to network.layers")
        require(self.pooling in (2, 3), "network.pooling must be 2 or 3")


class TransformerLayer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feedforward_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 4 * width)
        self.narrow = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.query_key_value(self.attention_norm(x)).unflatten(2, (3, -1, HEAD_WIDTH))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        # On a CPU in bf16, and for so few frames, this is faster than torch's fused attention.
        attended = (query * HEAD_WIDTH**-0.5 @ key.transpose(2, 3)).softmax(-1) @ value
        x = x + self.dropout(self.attention_output(attended.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.narrow(functional.gelu(self.widen(self.feedforward_norm(x)))))


class WindowEncoder(nn.Module):
    """Features [windows, frames, WHISPER_BINS] to log posteriors [windows, frames / OUTPUT_STRIDE, outputs]."""

    def __init__(self, shape: EncoderShape, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.first_convolution = nn.Linear(3 * WHISPER_BINS, shape.width)
        self.second_convolution = nn.Linear(3 * shape.width, shape.width)
        self.layers = nn.ModuleList(TransformerLayer(shape.width, dropout) for _ in range(shape.layers))
        self.pool = nn.Linear(shape.pooling * shape.width, shape.width)
        self.norm = nn.LayerNorm(shape.width)
        self.output = nn.Linear(shape.width, shape.pooling * outputs)
        with torch.no_grad():  # it starts as a mean, which pretrained layers take almost as they would the frames
            self.pool.weight.copy_(torch.eye(shape.width).repeat(1, shape.pooling) / shape.pooling)
            self.pool.bias.zero_()

    def forward(self, features: Tensor) -> Tensor:
        below_loudest = (features - features.amax((1, 2), keepdim=True)) / math.log(10)
        x = below_loudest.clamp(min=-DYNAMIC_RANGE) / 4 + 1.25  # Whisper's scale, at an ordinary level
        x = functional.gelu(self.first_convolution(_spliced(x, 1)))
        x = functional.gelu(self.second_convolution(_spliced(x, OUTPUT_STRIDE)))
        x = x + positions(x.shape[1], self.shape.width, x.device)
        for layer in self.layers[: self.shape.full_rate_layers]:
            x = layer(x)
        x = self.pool(x.reshape(len(x), -1, self.pool.in_features)).float()
        for layer in self.layers[self.shape.full_rate_layers :]:
            x = layer(x)
        logits = self.output(self.norm(x)).float()
        return logits.reshape(len(x), -1, self.output.out_features // self.shape.pooling).log_softmax(-1)

    def freeze(self, layers: int) -> None:
        """Keep so many of the first layers out of training, with the convolutions below them."""
        if layers:
            for part in (self.first_convolution, self.second_convolution, self.layers[:layers]):
                part.requires_grad_(False)

    def start_from_whisper(self, name: str) -> None:
        """Take the weights of a Whisper model, by its Hugging Face name or folder."""
        from transformers import WhisperModel

        whisper = WhisperModel.from_pretrained(name, dtype=torch.float32).encoder
        fits = whisper.config.d_model == self.shape.width and len(whisper.layers) >= self.shape.layers
        require(fits and whisper.num_mel_bins == WHISPER_BINS, f"{name} has another shape than the `network` settings")
        for ours, theirs in ((self.first_convolution, whisper.conv1), (self.second_convolution, whisper.conv2)):
            ours.load_state_dict({"weight": theirs.weight.transpose(1, 2).flatten(1), "bias": theirs.bias})
        for layer, pretrained in zip(self.layers, whisper.layers, strict=False):
            _copy_layer(pretrained, layer)
        self.norm.load_state_dict(whisper.layer_norm.state_dict())


def positions(frames: int, width: int, device: torch.device | None = None) -> Tensor:
    """Whisper's sinusoids [frames, width]."""
    angles = torch.arange(frames, device=device)[:, None] * 1e-4 ** torch.linspace(0, 1, width // 2, device=device)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _spliced(x: Tensor, stride: int) -> Tensor:
    """Every `stride`th frame beside its two neighbours, so that a convolution is a matrix product."""
    padded = functional.pad(x, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]], 2)


def _copy_layer(pretrained: Any, layer: Any) -> None:
    query, key, value = (getattr(pretrained.self_attn, f"{name}_proj") for name in "qkv")
    weight = torch.cat([query.weight, key.weight, value.weight])
    bias = torch.cat([query.bias, torch.zeros_like(query.bias), value.bias])  # a bias of the keys changes nothing
    layer.query_key_value.load_state_dict({"weight": weight, "bias": bias})
    layer.attention_norm.load_state_dict(pretrained.self_attn_layer_norm.state_dict())
    layer.attention_output.load_state_dict(pretrained.self_attn.out_proj.state_dict())
    layer.feedforward_norm.load_state_dict(pretrained.final_layer_norm.state_dict())
    layer.widen.load_state_dict(pretrained.fc1.state_dict())
    layer.narrow.load_state_dict(pretrained.fc2.state_dict())
