"""Silence wherever a text-dependent mask is not sure of a keyword.

A detector hears faint speech as well as loud, and the mask shapes whatever is a little like a keyword to be more so.
Turning such speech down is therefore no use: it has to be cut.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.train.streaming import Memory

SMOOTHING_FRAMES = 3
EARLY_FRAMES, LATE_FRAMES = 8, 14  # for which the gate is open before a sure frame, and after it
FALSE_ALARM_COST = 2  # against a miss


def keyword_scores(logits: Tensor, memory: Memory) -> Tensor:
    """[frames, batch, keywords]: smoothed log posteriors."""
    recent = memory.with_past(logits.log_softmax(-1)[..., 1:], SMOOTHING_FRAMES - 1)
    return functional.avg_pool1d(recent.permute(1, 2, 0), SMOOTHING_FRAMES, 1).permute(2, 0, 1)


def peak_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Each keyword's best score should be high where an example has it, and low everywhere in one that has not."""
    scores = keyword_scores(logits, Memory())
    keywords = torch.arange(1, logits.shape[-1], device=labels.device)
    is_said = labels[..., None] == keywords
    is_present = is_said.any(0)
    peaks = scores.masked_fill(is_present & ~is_said, -100).amax(0)
    return -torch.where(is_present, peaks, FALSE_ALARM_COST * (1e-6 - peaks.expm1()).log()).sum(-1).mean()


class Gate(nn.Module):
    thresholds: Tensor

    def __init__(self, keywords: int) -> None:
        super().__init__()
        self.register_buffer("thresholds", torch.linspace(-9, -8, keywords))

    def forward(self, samples: Tensor, logits: Tensor, memory: Memory) -> Tensor:
        """The samples, delayed by EARLY_FRAMES, with silence wherever no keyword is near."""
        is_sure = (keyword_scores(logits, memory) > self.thresholds).float().max(-1, keepdim=True)[0]
        recent = memory.with_past(is_sure, EARLY_FRAMES + LATE_FRAMES).permute(1, 2, 0)
        is_open = functional.max_pool1d(recent, EARLY_FRAMES + LATE_FRAMES + 1, 1).permute(2, 0, 1)
        return memory.delayed(samples, EARLY_FRAMES) * is_open
