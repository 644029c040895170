"""The wake-word network, with the parts that domain-aware training adds (Wu et al., 2020)."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kwsdecode.recipes.wake_word.settings import WakeSettings
from kwsdecode.runtime.layers import Layer
from kwsdecode.runtime.stream import Network
from kwsdecode.runtime.tdnn import Int8Tdnn
from kwsdecode.train.acoustic import normalised
from kwsdecode.train.bundle.export import layers_of, streamed
from kwsdecode.train.onnx_networks import ComparisonNetwork
from kwsdecode.train.settings import NetworkSettings
from kwsdecode.train.streaming import Memory
from kwsdecode.train.tdnn import Block, SplicedLinear, Tdnn

DOMAINS = 3
DOMAIN_WIDTH = 16
# The pairs whose covariances CORAL draws together. A side is one domain, or several pooled.
CORAL_PAIRS = {"coral1": [([0], [1])], "coral2": [([0], [2])], "coral3": [([0], [1, 2])]}
CORAL_PAIRS["coral4"] = CORAL_PAIRS["coral1"] + CORAL_PAIRS["coral2"]
CORAL_PAIRS["coral5"] = CORAL_PAIRS["coral4"] + [([1], [2])]


def coral(features: Tensor, domains: Tensor, method: str) -> Tensor:
    """CORAL's loss: the mean of |Cs - Ct|^2 / 4d^2 over the method's pairs of domains."""

    def covariance(side: list[int]) -> Tensor:
        return features[torch.isin(domains, domains.new_tensor(side))].T.cov()

    gaps = [(covariance(source) - covariance(target)).square().sum() for source, target in CORAL_PAIRS[method]]
    return torch.stack(gaps).mean() / (4 * features.shape[1] ** 2)


def domain_classifier(shape: NetworkSettings) -> Tdnn:
    """A narrow TDNN with the offsets of the main one, so that the two can be exported as one."""
    return Tdnn(replace(shape, width=DOMAIN_WIDTH, bottleneck=DOMAIN_WIDTH, output_width=DOMAIN_WIDTH), DOMAINS, 1)


class WakeNetwork(Tdnn):
    """EMB2 joins a frozen domain classifier's embedding to the last convolution's output; EMB1 to the next one's."""

    def __init__(self, settings: WakeSettings, num_pdfs: int, heads: int) -> None:
        shape = settings.network
        super().__init__(shape, num_pdfs, heads)
        self.method = settings.domain_method
        if self.method.startswith("emb"):
            self.classifier = domain_classifier(shape).requires_grad_(False)
        if self.method == "emb2":
            self.blocks[-1] = Block(SplicedLinear(shape.width + DOMAIN_WIDTH, shape.output_width, (0,), activated=True))
        if self.method == "emb1":
            self.output = nn.Linear(shape.output_width + DOMAIN_WIDTH, heads * num_pdfs)
        if self.method == "mtl":
            self.domain_head = nn.Linear(shape.output_width, DOMAINS)

    def layers(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The last convolution's output, the penultimate layer's, and the network's."""
        x = normalised(features)
        convolved = self.blocks[:-1](x)
        if self.method == "emb2":
            penultimate = self.blocks[-1](torch.cat([convolved, self.classifier.eval().blocks[:-1](x)], 1))
        else:
            penultimate = self.blocks[-1](convolved)
        joined = torch.cat([penultimate, self.classifier.eval().blocks(x)], 1) if self.method == "emb1" else penultimate
        return convolved, penultimate, self.by_head(self.output(joined))

    def constrain(self) -> None:
        if not self.method.startswith("emb"):  # which would also move the frozen classifier's factors
            super().constrain()

    def exported(self) -> Int8Tdnn:
        layers = layers_of(self.cpu().eval())
        if self.method.startswith("emb"):
            beside = layers_of(self.classifier)[: -2 if self.method == "emb2" else -1]
            for n, other in enumerate(beside):
                layers[n] = _side_by_side(layers[n], other, shares_input=n == 0)
        return Int8Tdnn([layer.quantised() for layer in layers])


class WakeCnn(ComparisonNetwork):
    """Convolutions over frequency too, which need fewer speakers to learn from. It streams through onnxruntime."""

    def layers(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self.image(features)
        memory = Memory()
        for block in list(self.blocks)[:-1]:
            x = block(x, memory)
        convolved = x.roll(-self.lookahead_frames, 0)
        penultimate = self.blocks[-1](convolved, memory)
        return convolved, penultimate, self.by_head(self.output(penultimate))

    def exported(self) -> Network:
        return streamed(self)


def _side_by_side(first: Layer, second: Layer, shares_input: bool) -> Layer:
    """One layer that computes both, so that the runtime needs no second network."""
    pads: Any = [(0, 0), (0, 0)] if shares_input else [(0, second.weights.shape[2]), (first.weights.shape[2], 0)]
    weights = [np.pad(layer.weights, ((0, 0), (0, 0), pad)) for layer, pad in zip((first, second), pads, strict=True)]
    return replace(first, weights=np.concatenate(weights), floats=np.hstack([first.floats, second.floats]))
