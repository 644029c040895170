"""Samples to scored hypotheses, before any threshold. The Spotter, the recipes and calibration all run this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import NamedTuple, TypeVar

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.guards import shortfall
from kwsdecode.decode.search.evidence import SUMMARY_COLUMNS
from kwsdecode.decode.search.viterbi import HYPOTHESIS, MOST_WAIT_FRAMES, Search, SearchPlan
from kwsdecode.decode.second_pass.rescorer import Candidate, Rescorer, WindowRescorer
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.verifier import Inputs, verify
from kwsdecode.errors import require
from kwsdecode.graph.keywords import KeywordFiller
from kwsdecode.kernels.int8 import BLOCK_FRAMES
from kwsdecode.kernels.stopwatch import Stopwatch, lap, laps_for, start_laps
from kwsdecode.lang.keyword import Keyword
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.segments import in_pieces, outputs_in_parallel, read_ahead_seconds
from kwsdecode.runtime.stream import FRAME_SAMPLES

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
        self._rescorer: Rescorer | None = None
        if model.second_pass and keywords and settings.score == "verifier":
            self._rescorer = WindowRescorer(model.second_pass, keywords, model.units, settings.doubtful_scores)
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
        self._laps = laps_for(watch, ["verifier", "second pass"] if self._rescorer else ["verifier"])
        self._rescorer = self._rescorer and self._rescorer.clone()
        self.rescoring_seconds = self._rescorer.memory_samples / SAMPLE_RATE if self._rescorer else 0.0
        self._forget_audio()

    def _forget_audio(self, read_ahead_seconds: float = 0.0) -> None:
        unsearched_seconds = (BLOCK_FRAMES + 1) * FRAME_SECONDS
        self._audio = RecentAudio(self.rescoring_seconds + unsearched_seconds + read_ahead_seconds)

    def seconds(self, frames: Frames) -> Frames:
        """When a search frame's audio began."""
        return (frames - self._model.network.lookahead_frames) * FRAME_SECONDS

    def reset(self) -> None:
        self._network.reset()
        self.search.reset()
        self._forget_audio()
        if self._rescorer:
            self._rescorer.reset()

    def feed(self, samples: np.ndarray) -> Iterator[Batch]:
        """Yield the hypotheses that these samples settle. Each batch is valid until the next is asked for."""
        for outputs in self._network.feed(self._remembered(samples)):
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
            self._forget_audio(read_ahead_seconds(jobs))
            pieces = map(self._remembered, in_pieces(blocks))
            yield from map(self._search, outputs_in_parallel(self._model.network, pieces, jobs))

    def candidates(self, hypotheses: np.ndarray, scores: np.ndarray) -> list[Candidate]:
        """The hypotheses as a second pass takes them."""
        late = self._model.network.lookahead_frames
        return [
            Candidate(
                keyword,
                (start - late) * FRAME_SAMPLES,
                (end + 1 - late) * FRAME_SAMPLES,
                (reported + 1) * FRAME_SAMPLES,
                score,
            )
            for (keyword, start, end, reported, *_), score in zip(hypotheses.tolist(), scores.tolist(), strict=True)
        ]

    def _remembered(self, samples: np.ndarray) -> np.ndarray:
        if self._rescorer:
            self._audio.add(samples.copy())  # the caller may use its array again
        return samples

    def _search(self, outputs: np.ndarray) -> Iterator[Batch]:
        for tap in self.taps:
            tap(outputs)
        return starmap(self._scored, self.search.feed(outputs))

    def _scored(self, hypotheses: np.ndarray, evidence: np.ndarray) -> Batch:
        if self._laps is not None:
            start_laps(self._laps)
        scores = self._first_pass_scores(hypotheses, evidence)
        if self._settings.shortfall_weight:
            self._weigh_shortfalls(hypotheses, evidence, scores)
        if self._laps is not None:
            lap(self._laps, 0)
        if self._rescorer:
            scores = np.array(
                [self._rescorer.rescore(each, self._audio) for each in self.candidates(hypotheses, scores)]
            )
            if self._laps is not None:
                lap(self._laps, 1)
        return Batch(hypotheses, evidence, scores)

    def _weigh_shortfalls(self, hypotheses: np.ndarray, evidence: np.ndarray, scores: np.ndarray) -> None:
        """Most scores are too low for it to matter, and are left as they are."""
        settings = self._settings
        for n in np.flatnonzero(scores >= settings.doubtful_scores[0]):
            hypothesis = hypotheses[n]
            rows = evidence[hypothesis["row"] :][: hypothesis["units"]]
            lost = (settings.shortfall_weight or 0) * shortfall(
                rows, self._keywords[hypothesis["keyword"]].spellings, settings
            )
            scores[n] -= lost

    def _first_pass_scores(self, hypotheses: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        score = self._settings.score
        if score == "verifier":
            return verify(self._model.verifier, hypotheses, evidence)
        llr = hypotheses["llr"]
        confidence = self._settings.confidence_weight * np.log(hypotheses["confidence"] + 1e-9)
        return {"llr": llr.copy(), "confidence": confidence, "sum": llr + confidence}[score]


def closing_silence(model: Model, settings: DecodeSettings) -> np.ndarray:
    """Enough silence, after the end of the audio, for every pending hypothesis to be reported."""
    return model.network.silence(_most_delay_frames(model, settings))


def _most_delay_frames(model: Model, settings: DecodeSettings) -> int:
    return model.network.lookahead_frames + BLOCK_FRAMES + settings.hold_frames + MOST_WAIT_FRAMES
