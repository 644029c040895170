"""Streams that wrap a keyword search: one enhances its audio, and one names the speaker of each detection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.stream import Detection, Stream
from kwsdecode.voices.embedding import Embedder
from kwsdecode.voices.front_end import FrontEnd, FrontEndStream
from kwsdecode.voices.voice import MARGIN_SAMPLES, Voice, require_distinct


class Recogniser:
    """Says which of some enrolled voices, if any, a stretch of speech belongs to. Any number of streams share one."""

    def __init__(self, voices: Sequence[Voice], voice_model: str | Path | None, least_similarity: float | None) -> None:
        self.names = require_distinct([voice.name for voice in voices])
        self._embedder = Embedder(voice_model)
        self.embeddings = np.array([self._embedder.embed(voice.clips) for voice in voices])
        self.least_similarity = self._embedder.threshold if least_similarity is None else least_similarity

    def identify(self, samples: np.ndarray) -> tuple[str | None, float]:
        """The nearest voice's name, or None if it is not near enough, and the cosine with that voice."""
        cosines = self.embeddings @ self._embedder.embed([samples])
        name = self.names[cosines.argmax()] if cosines.max() >= self.least_similarity else None
        return name, float(cosines.max())


class NamingStream(Stream):
    """Gives each detection its speaker. With `only_voices`, it drops those that no enrolled voice said."""

    def __init__(
        self, inner: Stream, recogniser: Recogniser, only_voices: bool, kept_seconds: float, lookahead_samples: int
    ) -> None:
        self._inner = inner
        self._recogniser = recogniser
        self._only_voices = only_voices
        self._kept_seconds = kept_seconds
        # Only the network's look-ahead is sure to have arrived after a detection's end, however the audio was cut.
        self._samples_after = min(MARGIN_SAMPLES, lookahead_samples)

    def restart(self, origin_seconds: float) -> None:
        self._inner.restart(origin_seconds)
        self._origin_seconds = origin_seconds
        self._recent = RecentAudio(self._kept_seconds)

    def feed(self, samples: np.ndarray) -> list[Detection]:
        self._recent.add(samples.copy())  # the caller may use its buffer again
        return self._named(self._inner.feed(samples))

    def finish(self) -> list[Detection]:
        return self._named(self._inner.finish())

    def _named(self, found: list[Detection]) -> list[Detection]:
        named = map(self._with_speaker, found)
        return [detection for detection in named if detection.speaker is not None or not self._only_voices]

    def _with_speaker(self, detection: Detection) -> Detection:
        first = self._position(detection.start) - MARGIN_SAMPLES
        end = self._position(detection.end) + self._samples_after
        speaker, similarity = self._recogniser.identify(self._recent.between(first, end))
        return replace(detection, speaker=speaker, similarity=similarity)

    def _position(self, seconds: float) -> int:
        return round((seconds - self._origin_seconds) * SAMPLE_RATE)


class EnhancedStream(Stream):
    """Passes the audio through a front end before the inner stream hears it."""

    def __init__(self, inner: Stream, front_end: FrontEnd) -> None:
        self._inner = inner
        self._front_end = front_end

    def restart(self, origin_seconds: float) -> None:
        self._inner.restart(origin_seconds)
        self._enhancer = FrontEndStream(self._front_end)

    def feed(self, samples: np.ndarray) -> list[Detection]:
        return self._pass_on(self._enhancer.feed(samples))

    def finish(self) -> list[Detection]:
        return self._pass_on(self._enhancer.finish()) + self._inner.finish()

    def _pass_on(self, blocks: Iterable[np.ndarray]) -> list[Detection]:
        return [detection for block in blocks for detection in self._inner.feed(block)]
