"""SEND (Du et al., 2021): speech and voices are encoded, compared, and turned into power-set scores by a post-net.

The post-net is the same for every voice, so one network takes any number of them.
Tensors are [frames, batch, voices, ...].
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.recipes.target_speaker.layers import Tcn
from kwsdecode.recipes.target_speaker.settings import DiariserSettings, TcnSettings
from kwsdecode.voices.diariser import POOLED, WORD_CODES
from kwsdecode.voices.embedding import BANDS, STACKED

SPANS = ((0, 0), (1, 1), (3, 3), (8, 8), (7, 0), (0, 7))  # frames before and after, over which speech is encoded
REACH = 8
POST_NET = TcnSettings(48, 24, (1, 2, 4))
CONTEXT_SIZE = 16
TEXT_SIZE = 32


def similarity(speech: Tensor, voices: Tensor, kind: str) -> Tensor:
    """[..., spans, size] and [..., voices, size] to [..., voices, spans], about 1 for vectors that are alike."""
    if kind == "cosine":
        return functional.normalize(voices, dim=-1) @ functional.normalize(speech, dim=-1).transpose(-1, -2)
    if kind == "sigma-dot":
        speech, voices = 1.5 * speech.tanh(), 1.5 * voices.tanh()
    return voices @ speech.transpose(-1, -2) / voices.shape[-1]


def _beside_the_best(x: Tensor) -> Tensor:
    """Each voice's values, joined with how far they fall below the highest of any voice."""
    return torch.cat([x, x - x.max(2, keepdim=True)[0]], -1)


def _for_each_voice(shared: Tensor, own: Tensor) -> Tensor:
    return torch.cat([own, shared[:, :, None] + torch.zeros_like(own[..., :1])], -1)


class WordReader(nn.Module):
    """Each word's text attends to the frames that it spans. A GRU then reads along the words, for each voice."""

    def __init__(self, speech_size: int) -> None:
        super().__init__()
        self.codes = nn.Embedding(WORD_CODES, TEXT_SIZE)
        self.facts = nn.Linear(5, TEXT_SIZE)
        nn.init.normal_(self.codes.weight, std=0.1)
        self.keys, self.query = nn.Linear(speech_size, TEXT_SIZE), nn.Linear(TEXT_SIZE, TEXT_SIZE)
        self.context = nn.GRU(2 * POST_NET.width + TEXT_SIZE, POST_NET.width, bidirectional=True)
        self.output = nn.Linear(4 * POST_NET.width, 1)

    def forward(self, speech: Tensor, by_voice: Tensor, codes: Tensor, facts: Tensor) -> Tensor:
        """[words, batch, voices]: scores against 0 for anyone else."""
        first, last = facts[..., :1], facts[..., 1:2]
        gap = (first - last.roll(1, 0)).clamp(-5, 5) / 3
        text = self.codes(codes) + self.facts(torch.cat([facts[..., 2:], gap, (last - first).clamp(max=12) / 4], -1))
        centres = torch.arange(speech.shape[0], device=speech.device) + 0.5
        outside = torch.maximum(first - centres, centres - last).relu()
        fit = torch.einsum("wbc,tbc->wbt", self.query(text), self.keys(speech)) / TEXT_SIZE - 2 * outside
        heard = torch.einsum("wbt,tbvc->wbvc", fit.softmax(-1), by_voice)
        x = _for_each_voice(text, _beside_the_best(heard))
        read = self.context(x.flatten(1, 2))[0].view(x.shape[0], x.shape[1], x.shape[2], 2 * POST_NET.width)
        return self.output(_beside_the_best(read))[..., 0]


class DiariserNetwork(nn.Module):
    def __init__(self, settings: DiariserSettings, size: int) -> None:
        super().__init__()
        self.kind = settings.similarity
        width = settings.network.width
        speech = Tcn(POOLED * STACKED * BANDS + size, settings.network)
        first, second = Tcn(2 * len(SPANS) + CONTEXT_SIZE, POST_NET), Tcn(2 * POST_NET.width, POST_NET)
        self.blocks = nn.ModuleList([speech, first, second])
        self.speech_change, self.voice_change = nn.Linear(width, size), nn.Linear(size, size)
        for parameter in (*self.speech_change.parameters(), *self.voice_change.parameters()):
            nn.init.zeros_(parameter)  # both encoders begin as the voice model
        self.context = nn.Linear(width, CONTEXT_SIZE)
        self.output = nn.Linear(POST_NET.width, 2)
        self.reader = WordReader(width) if settings.text else None

    def forward(self, features: Tensor, vectors: Tensor, voices: Tensor, *words: Tensor) -> tuple[Tensor, ...]:
        """Scores [frames, batch, voices, 2] for speaking alone and with another; and with text, each word's."""
        speech_encoder, first_post_net, second_post_net = self.blocks
        vectors = vectors * (vectors.square().mean((0, 2), keepdim=True) + 1e-9).rsqrt()
        x = speech_encoder(torch.cat([features, vectors], -1))
        sums = functional.pad(vectors + 0.3 * self.speech_change(x), (0, 0, 0, 0, REACH + 1, REACH)).cumsum(0)
        means = [
            (sums[REACH + 1 + after : after - REACH or None] - sums[REACH - before : -REACH - 1 - before])
            / (before + after + 1)
            for before, after in SPANS
        ]
        voices = voices * self.voice_change.in_features**0.5
        alike = 4 * similarity(torch.stack(means, 2), voices + 0.1 * self.voice_change(voices), self.kind)
        by_voice = first_post_net(_for_each_voice(self.context(x), _beside_the_best(alike)))
        by_voice = second_post_net(_beside_the_best(by_voice))
        return self.output(by_voice), *([self.reader(x, by_voice, *words)] if self.reader else [])

    def single(self, features: Tensor, vectors: Tensor, voices: Tensor, *words: Tensor) -> tuple[Tensor, ...]:
        outputs = self(features[:, None], vectors[:, None], voices[None], *(part[:, None] for part in words))
        return tuple(output[:, 0] for output in outputs)


def power_set_logits(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The logits of nobody, of each voice and of each pair; and a row of 0s and 1s for the voices of each."""
    alone = scores[..., 0]
    paired = scores[..., 1]
    one = torch.eye(scores.shape[-2], device=scores.device)
    first, second = torch.triu_indices(len(one), len(one), 1)
    logits = torch.cat([torch.zeros_like(alone[..., :1]), alone, paired[..., first] + paired[..., second]], -1)
    return logits, torch.cat([torch.zeros_like(one[:1]), one, one[first] + one[second]])
