"""One stream of samples at SAMPLE_RATE to detections. Files and live audio take the same path."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.decoder import Batch, Decoder
from kwsdecode.decode.events import is_mostly_covered
from kwsdecode.decode.judge import Judge, Verdict
from kwsdecode.decode.settings import DecodeSettings


@dataclass(frozen=True)
class Detection:
    keyword: str  # as typed, or an enrolled keyword's name
    start: float  # seconds since the stream began
    end: float
    score: float  # -log10 of the false alarms per hour that are expected to score as high
    llr: float  # log likelihood ratio against the filler
    confidence: float  # geometric mean of the smoothed posteriors, from 0 to 1
    speaker: str | None = None  # from a VoiceSpotter: the enrolled voice that said it, if any did
    similarity: float | None = None  # and its cosine with the nearest voice

    def is_same_event(self, start: float, end: float) -> bool:
        """Whether this detection and the given span, in seconds, share at least half of the shorter one."""
        own = self.start, self.end
        return is_mostly_covered(own, (start, end)) or is_mostly_covered((start, end), own)


class Stream(ABC):
    """Takes checked samples and gives detections. One stream may wrap another, to filter its audio or its results."""

    @abstractmethod
    def restart(self, origin_seconds: float) -> None:
        """Forget all audio. The next sample's time is `origin_seconds`."""

    @abstractmethod
    def feed(self, samples: np.ndarray) -> list[Detection]:
        """Return the detections that these samples settle."""

    @abstractmethod
    def finish(self) -> list[Detection]:
        """Return the detections that are still pending. More audio needs a restart first."""

    def feed_recording(self, blocks: Iterable[np.ndarray], jobs: int) -> Iterator[Detection]:
        """Feed every block and finish, on up to `jobs` threads. Yields each detection once it is settled."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()


class KeywordStream(Stream):
    """Passes the decoder's hypotheses to the judge, and gives its verdicts their names and times."""

    def __init__(
        self, decoder: Decoder, judge: Judge, names: Sequence[str], settings: DecodeSettings, samples_per_input: int
    ) -> None:
        self._decoder = decoder
        self._judge = judge
        self._names = names
        self._settings = settings
        self._samples_per_input = samples_per_input
        self._origin_seconds = 0.0
        self._samples = 0  # since the origin
        if judge.enrolled:
            decoder.taps.append(judge.enrolled.feed)

    @property
    def end_seconds(self) -> float:
        """The time at which the audio so far ends."""
        return self._origin_seconds + self._samples / SAMPLE_RATE

    def restart(self, origin_seconds: float) -> None:
        self._decoder.reset()
        self._judge.reset()
        self._origin_seconds = origin_seconds
        self._samples = 0

    def feed(self, samples: np.ndarray) -> list[Detection]:
        self._samples += len(samples) * self._samples_per_input
        return self._settle(self._decoder.feed(samples))

    def finish(self) -> list[Detection]:
        return self._settle(self._decoder.finish()) + self._release(math.inf)

    def feed_recording(self, blocks: Iterable[np.ndarray], jobs: int) -> Iterator[Detection]:
        for batches in self._decoder.decode_in_steps(self._counted(blocks), jobs):
            yield from self._settle(batches)
        yield from self._release(math.inf)

    def _counted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            self._samples += len(block) * self._samples_per_input
            yield block

    def _settle(self, batches: Iterable[Batch]) -> list[Detection]:
        """Judge the batches, and return every detection that is due by the last frame searched."""
        found = []
        for batch in batches:
            self._judge.collect(batch, self._settings)
            found += self._release(batch.hypotheses["reported"][-1])  # now, so that a long chunk leaves no long queue
        if self._judge.waiting or self._judge.enrolled:
            found += self._release(self._decoder.search.frames)
        return found

    def _release(self, frames: float) -> list[Detection]:
        verdicts = self._judge.release(frames, self._decoder.plan.ring) + self._judge.matched()
        return list(map(self._detection, verdicts))

    def _detection(self, verdict: Verdict) -> Detection:
        start = self._seconds(verdict.start)
        end = self._seconds(verdict.end + 1)
        return Detection(self._names[verdict.keyword], start, end, verdict.score, verdict.llr, verdict.confidence)

    def _seconds(self, frame: int) -> float:
        """When a search frame began. The search also runs over silence that was added at both ends of the audio."""
        within_audio = min(max(self._decoder.seconds(float(frame)), 0), self._samples / SAMPLE_RATE)
        return round(self._origin_seconds + within_audio, 3)
