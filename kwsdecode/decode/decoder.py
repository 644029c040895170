"""Samples to scored hypotheses, before any threshold. The Spotter, the recipes and calibration all run this."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from kwsdecode.decode.evidence import POSTERIORS
from kwsdecode.decode.search import HYPOTHESIS, MOST_WAIT_FRAMES, Search
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.verifier import Inputs, verify
from kwsdecode.graph.keywords import KeywordFiller
from kwsdecode.lang.keyword import Keyword
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.int8 import BLOCK_FRAMES
from kwsdecode.runtime.stream import FRAME_SAMPLES, NetworkStream
from kwsdecode.settings import require

Frames = TypeVar("Frames", float, np.ndarray)


class Batch(NamedTuple):
    hypotheses: np.ndarray  # of search.HYPOTHESIS
    evidence: np.ndarray
    raw_scores: np.ndarray


def keyword_filler(model: Model, keywords: Sequence[Keyword], settings: DecodeSettings) -> KeywordFiller:
    return KeywordFiller(keywords, model.topology, model.filler, settings.filler_scale, settings.backend)


class Decoder:
    def __init__(self, model: Model, keywords: Sequence[Keyword], settings: DecodeSettings) -> None:
        require(
            settings.score != "verifier" or bool(model.verifier), "this model has no verifier; choose another score"
        )
        self._model, self._settings = model, settings
        self._network = NetworkStream(model.packed)
        self._search = Search(keyword_filler(model, keywords, settings), settings)
        self.remembered_frames = self._search.remembered_frames
        # Load or compile the remaining kernels now, not in the middle of a live stream.
        list(self._search.feed(np.zeros((0, 1), np.float32)))
        Inputs(np.zeros(0, HYPOTHESIS), np.zeros((0, POSTERIORS), np.float32))

    @property
    def frames(self) -> int:
        return self._search.frames

    def seconds(self, frames: Frames) -> Frames:
        """When a search frame's audio began."""
        return (frames - self._model.lookahead_frames) * FRAME_SECONDS

    def reset(self) -> None:
        self._network.reset()
        self._search.reset()

    def feed(self, samples: np.ndarray) -> Iterator[Batch]:
        """Each batch is valid until the next is asked for."""
        for outputs in self._network.feed(samples):
            for hypotheses, evidence in self._search.feed(outputs):
                yield Batch(hypotheses, evidence, self._score(hypotheses, evidence))

    def finish(self) -> Iterator[Batch]:
        """Feed enough silence to bring out every hypothesis."""
        frames = self._model.lookahead_frames + BLOCK_FRAMES + self._settings.hold_frames + MOST_WAIT_FRAMES
        return self.feed(np.zeros(frames * FRAME_SAMPLES, np.int16))

    def decode(self, samples: np.ndarray) -> Iterator[Batch]:
        """A whole recording."""
        self.reset()
        yield from self.feed(samples)
        yield from self.finish()

    def _score(self, hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        settings = self._settings
        if settings.score == "verifier":
            return verify(self._model.verifier, hypotheses, evidence)
        llr = hypotheses["llr"] * (settings.score != "confidence")
        return llr + settings.confidence_weight * np.log(hypotheses["confidence"] + 1e-9) * (settings.score != "llr")
