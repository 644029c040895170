"""Samples to scored hypotheses, before any threshold. The Spotter, the recipes and calibration all run this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import NamedTuple, TypeVar

import numpy as np

from kwsdecode.decode.search.evidence import SUMMARY_COLUMNS
from kwsdecode.decode.search.viterbi import HYPOTHESIS, MOST_WAIT_FRAMES, Search, SearchPlan
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.verifier import Inputs, verify
from kwsdecode.errors import require
from kwsdecode.graph.keywords import KeywordFiller
from kwsdecode.kernels.int8 import BLOCK_FRAMES
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.lang.keyword import Keyword
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.segments import outputs_in_parallel

Frames = TypeVar("Frames", float, np.ndarray)


class Batch(NamedTuple):
    hypotheses: np.ndarray  # records of viterbi.HYPOTHESIS
    evidence: np.ndarray  # the rows that those point to, as search/evidence.py describes
    raw_scores: np.ndarray  # for each hypothesis, before calibration


def keyword_filler(model: Model, keywords: Sequence[Keyword], settings: DecodeSettings) -> KeywordFiller:
    return KeywordFiller(keywords, model.topology, model.filler, settings.filler_scale, settings.backend)


class Decoder:
    def __init__(self, model: Model, keywords: Sequence[Keyword], settings: DecodeSettings) -> None:
        can_score = settings.score != "verifier" or bool(model.verifier)
        require(can_score, "this model has no verifier; choose another score")
        self._model = model
        self._keywords = keywords
        self._settings = settings
        self.plan = SearchPlan(keyword_filler(model, keywords, settings), settings)
        self.most_delay_frames = _most_delay_frames(model, settings)
        self._open_stream(None)
        Inputs(np.zeros(0, HYPOTHESIS), np.zeros((0, SUMMARY_COLUMNS), np.float32))  # loads or compiles its kernel

    def __reduce__(self) -> tuple:
        """Another process gets the same decoder, at the start of a stream."""
        return Decoder, (self._model, self._keywords, self._settings)

    def clone(self, watch: Stopwatch | None = None) -> "Decoder":
        """A decoder for another stream, sharing the weights and graphs."""
        twin = object.__new__(Decoder)
        vars(twin).update(vars(self))
        twin._open_stream(watch)
        return twin

    def _open_stream(self, watch: Stopwatch | None) -> None:
        network = self._model.network
        self._network = network.stream(watch)
        self.search = Search(self.plan, watch, network.is_described)
        self.taps: list[Callable[[np.ndarray], None]] = []  # are shown the network's outputs
        self._laps = laps_for(watch, ["verifier"])

    def seconds(self, frames: Frames) -> Frames:
        """When a search frame's audio began."""
        return (frames - self._model.network.lookahead_frames) * FRAME_SECONDS

    def reset(self) -> None:
        self._network.reset()
        self.search.reset()

    def feed(self, samples: np.ndarray) -> Iterator[Batch]:
        """Yield the hypotheses that these samples settle. Each batch is valid until the next is asked for."""
        for outputs in self._network.feed(samples):
            yield from self._search(outputs)
        if self.search.eager:  # a keyword seems to be ending, so its report should not wait for a whole block
            for outputs in self._network.catch_up():
                yield from self._search(outputs)

    def finish(self) -> Iterator[Batch]:
        return self.feed(closing_silence(self._model, self._settings))

    def decode(self, blocks: Iterable[np.ndarray], jobs: int = 1) -> Iterator[Batch]:
        """Reset, then decode a whole recording, with the network on `jobs` threads."""
        return chain.from_iterable(self.decode_in_steps(blocks, jobs))

    def decode_in_steps(self, blocks: Iterable[np.ndarray], jobs: int = 1) -> Iterator[Iterator[Batch]]:
        """The batches of `decode`, grouped by stretch of audio, so that the caller can act even where there are none.

        Each group must be exhausted before the next is asked for.
        """
        self.reset()
        blocks = chain(blocks, [closing_silence(self._model, self._settings)])
        if jobs == 1 or self._model.network.context_frames is None:
            yield from map(self.feed, blocks)
        else:
            yield from map(self._search, outputs_in_parallel(self._model.network, blocks, jobs))

    def _search(self, outputs: np.ndarray) -> Iterator[Batch]:
        for tap in self.taps:
            tap(outputs)
        return starmap(self._scored, self.search.feed(outputs))

    def _scored(self, hypotheses: np.ndarray, evidence: np.ndarray) -> Batch:
        if self._laps is None:
            return Batch(hypotheses, evidence, self._raw_scores(hypotheses, evidence))
        start_laps(self._laps)
        raw_scores = self._raw_scores(hypotheses, evidence)
        lap(self._laps, 0)
        return Batch(hypotheses, evidence, raw_scores)

    def _raw_scores(self, hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        score = self._settings.score
        if score == "verifier":
            return verify(self._model.verifier, hypotheses, evidence)
        llr = hypotheses["llr"]
        confidence = self._settings.confidence_weight * np.log(hypotheses["confidence"] + 1e-9)
        return {"llr": llr, "confidence": confidence, "sum": llr + confidence}[score]


def closing_silence(model: Model, settings: DecodeSettings) -> np.ndarray:
    """Enough silence, after the end of the audio, for every pending hypothesis to be reported."""
    return model.network.silence(_most_delay_frames(model, settings))


def _most_delay_frames(model: Model, settings: DecodeSettings) -> int:
    return model.network.lookahead_frames + BLOCK_FRAMES + settings.hold_frames + MOST_WAIT_FRAMES
