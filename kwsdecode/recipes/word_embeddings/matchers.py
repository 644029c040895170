"""How each kind of embedding is matched: a few examples of a word make a query, which scores clips or a stream."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from kwsdecode.audio import MEL_BINS
from kwsdecode.audio.mfcc import mfcc
from kwsdecode.decode.dtw import Dtw
from kwsdecode.enrolment.averaging import average
from kwsdecode.recipes.word_embeddings.corpus import CLIP_FRAMES, CLIP_SAMPLES
from kwsdecode.recipes.word_embeddings.encoder import input_frames, pooled_windows
from kwsdecode.recipes.word_embeddings.objectives import EmbeddingNetwork
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import unit_length
from kwsdecode.train.task import Task, load_state

PIECE_SAMPLES = 240 * CLIP_SAMPLES
STREAM_HOP = 2


class Example(NamedTuple):
    frames: np.ndarray  # of a whole clip
    word: slice


class Matcher(ABC):
    def __init__(self, settings: EmbeddingSettings, model: Model, trained: Path) -> None:
        self.settings = settings
        self._model = model
        self.network = EmbeddingNetwork(settings, model)
        if settings.objective != "downsample":
            load_state(self.network, trained)

    def frames(self, samples: np.ndarray) -> np.ndarray:
        pieces = (samples[first : first + PIECE_SAMPLES] for first in range(0, len(samples), PIECE_SAMPLES))
        return np.concatenate([self._encode(input_frames(self.settings, self._model, piece)) for piece in pieces])

    def _encode(self, inputs: np.ndarray) -> np.ndarray:
        if self.settings.objective == "downsample":
            return mfcc(inputs.reshape(-1, SUBSAMPLING, MEL_BINS).mean(axis=1))[:, 1:]
        with Task.autocast():
            hidden = self.network(torch.from_numpy(inputs))[1]
        return (self.network.head(hidden) if self.settings.is_framewise else hidden.float()).numpy()

    @abstractmethod
    def clip_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> np.ndarray:
        """[clips, queries], for clips laid end to end."""

    @abstractmethod
    def stream_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[places, queries], and the frame in the middle of each."""


class DtwMatcher(Matcher):
    def clip_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> np.ndarray:
        return self.stream_scores(queries, frames)[0].reshape(-1, CLIP_FRAMES, len(queries)).max(axis=1)

    def stream_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, spans = Dtw([average([x.frames[x.word] for x in examples]) for examples in queries]).feed(frames)
        return scores, np.arange(len(frames), dtype=np.float32)[:, None] - spans / 2


class CosineMatcher(Matcher):
    """A query is the mean of its examples' embeddings."""

    def embeddings(self, frames: np.ndarray, hop: int = CLIP_FRAMES) -> np.ndarray:
        if self.settings.objective != "downsample":
            return unit_length(self.network.windows(torch.from_numpy(frames), hop).numpy())
        segments = pooled_windows(torch.from_numpy(frames), hop, 10, 2)
        return unit_length((segments - segments.mean(1, keepdim=True)).flatten(1).numpy())

    def clip_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> np.ndarray:
        return self._scores(queries, self.embeddings(frames))

    def stream_scores(self, queries: Sequence[Sequence[Example]], frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(queries, self.embeddings(frames, STREAM_HOP))
        return scores, np.broadcast_to(np.arange(len(scores))[:, None] * STREAM_HOP + CLIP_FRAMES / 2, scores.shape)

    def _shots(self, examples: Sequence[Example]) -> np.ndarray:
        return self.embeddings(np.concatenate([example.frames for example in examples]))

    def _scores(self, queries: Sequence[Sequence[Example]], embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ unit_length(np.array([self._shots(examples).mean(axis=0) for examples in queries])).T


class HeadMatcher(CosineMatcher):
    """With several examples, a softmax over target, unknown and background is fitted to them (Mazumder et al.)."""

    def set_others(self, unknown: np.ndarray, background: np.ndarray) -> None:
        self._others = [self.embeddings(self.frames(samples)) for samples in (unknown, background)]

    def _scores(self, queries: Sequence[Sequence[Example]], embeddings: np.ndarray) -> np.ndarray:
        if len(queries[0]) == 1:
            return super()._scores(queries, embeddings)
        columns = []
        for examples in queries:
            classes = self._shots(examples), *self._others
            labels = np.repeat(range(3), list(map(len, classes)))
            head = LogisticRegression(class_weight="balanced", tol=1e-3).fit(np.concatenate(classes), labels)
            logits = embeddings @ head.coef_.T + head.intercept_
            columns.append(logits[:, 0] - np.logaddexp(logits[:, 1], logits[:, 2]))
        return np.array(columns).T
