"""The one encoder: frames, and a fixed-length embedding of each second of them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import INT16_SCALE
from kwsdecode.recipes.query_by_example.features import whole_frame_fbank
from kwsdecode.recipes.word_embeddings.corpus import CLIP_FRAMES
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime import STACKED_BINS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import principal_components
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.train.acoustic import normalised
from kwsdecode.train.tdnn import Block, SplicedLinear

SEGMENTS, SEGMENT_FRAMES = 4, 8  # of a window, each pooled apart, which keeps the order of the sounds
LAYER_OFFSETS = ((-1, 0, 1), (-1, 1), (-2, 2), (-3, 3))
LOWER_LAYERS = 2


def filterbank_frames(samples: np.ndarray) -> np.ndarray:
    return normalised(torch.from_numpy(whole_frame_fbank(samples * INT16_SCALE))).numpy()


def input_frames(settings: EmbeddingSettings, model: Model, samples: np.ndarray) -> np.ndarray:
    """[frames, columns], every 30 ms."""
    if settings.input == "filterbank":
        return filterbank_frames(samples)
    return model.outputs(samples)[: len(samples) // FRAME_SAMPLES].reshape(len(samples) // FRAME_SAMPLES, -1)


class FrameHead(nn.Module):
    """Embeds each frame. It starts as a bundle's encoder, which gives principal components, and learns a correction."""

    mean: Tensor
    components: Tensor

    def __init__(self, inputs: int, width: int, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("components", torch.eye(inputs))
        self.input = nn.Parameter(torch.randn(inputs, width) / inputs**0.5)
        self.output = nn.Parameter(torch.zeros(width, dimensions))
        self.direct = nn.Parameter(torch.eye(inputs, dimensions))
        self.input_bias = nn.Parameter(torch.zeros(width))

    def start_from(self, frames: np.ndarray) -> None:
        self.mean[:], self.components[:] = map(torch.from_numpy, principal_components(frames))

    def forward(self, frames: Tensor) -> Tensor:
        components = (frames.float() - self.mean) @ self.components
        correction = (components @ self.input + self.input_bias).relu() @ self.output
        return functional.normalize(components @ self.direct + correction)


class WordEncoder(nn.Module):
    def __init__(self, settings: EmbeddingSettings, model: Model) -> None:
        super().__init__()
        inputs = STACKED_BINS if settings.input == "filterbank" else model.network.outputs
        is_head_alone = settings.is_framewise and settings.input == "model"
        widths = [inputs] + [settings.width] * (0 if is_head_alone else len(LAYER_OFFSETS))
        shapes = zip(widths, widths[1:], LAYER_OFFSETS, strict=False)
        self.blocks = nn.Sequential(*(Block(SplicedLinear(a, b, taps, True), skip=a == b) for a, b, taps in shapes))
        if settings.is_framewise:
            self.head = FrameHead(widths[-1], settings.width, settings.dimensions)
        else:
            self.pool = nn.Linear(SEGMENTS * settings.width, settings.dimensions)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The lower layers' frames, and the last one's."""
        lower = self.blocks[:LOWER_LAYERS](frames)
        return lower, self.blocks[LOWER_LAYERS:](lower)

    def windows(self, hidden: Tensor, hop: int = CLIP_FRAMES) -> Tensor:
        """An embedding for the CLIP_FRAMES that start at every `hop`th frame."""
        return self.pool(pooled_windows(hidden, hop, SEGMENTS, SEGMENT_FRAMES).flatten(1)).float()


def pooled_windows(frames: Tensor, hop: int, segments: int, length: int) -> Tensor:
    """[windows, segments, columns]: the means of equal segments in the middle of each window."""
    means = functional.avg_pool1d(frames.T[None], length, 1)[0].T if hop < length else None
    starts = torch.arange(0, len(frames) - CLIP_FRAMES + 1, hop) + (CLIP_FRAMES - segments * length) // 2
    firsts = starts[:, None] + length * torch.arange(segments)
    return frames[firsts[..., None] + torch.arange(length)].mean(2) if means is None else means[firsts]


class TextEncoder(nn.Module):
    """The other view: a word's romanised letters."""

    def __init__(self, width: int, dimensions: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(27, 32)
        self.output = nn.Linear(2 * width, dimensions)
        self.reader = nn.GRU(32, width, batch_first=True, bidirectional=True)

    def forward(self, spellings: list[str]) -> Tensor:
        codes = [torch.tensor([ord(letter) - 96 for letter in text] or [0]) for text in spellings]
        letters = self.letters(nn.utils.rnn.pad_sequence(codes, batch_first=True).to(self.output.weight.device))
        packed = nn.utils.rnn.pack_padded_sequence(letters, torch.tensor(list(map(len, codes))), True, False)
        return self.output(self.reader(packed)[1].transpose(0, 1).flatten(1))
