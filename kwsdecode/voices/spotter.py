"""A Spotter that listens through a front end, or says who spoke each keyword, or both."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.enrolled import Template
from kwsdecode.decode.spotter import Detection, Keywords, Spotter
from kwsdecode.errors import InputError, require
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.voices.embedding import Embedder
from kwsdecode.voices.front_end import FrontEnd, FrontEndStream
from kwsdecode.voices.voice import MARGIN_SAMPLES, Voice, require_distinct


class VoiceSpotter(Spotter):
    """Takes all that a Spotter takes. It personalises; it does not authenticate, as a recording of a voice fools it.

    voices: each detection's `speaker` is the name of the one that said it, or None.
    only_voices: drop the detections that none of them said.
    least_similarity: the cosine at which a voice is recognised; by default, where both errors are equally likely.
    voice_model: an ONNX file from recipes/target_speaker; by default the bundled one.
    front_end: the audio goes through this first.
    """

    def __init__(
        self,
        *arguments: Any,
        voices: Iterable[Voice] = (),
        only_voices: bool = False,
        least_similarity: float | None = None,
        voice_model: str | Path | None = None,
        front_end: FrontEnd | None = None,
        **options: Any,
    ) -> None:
        self.front_end, self._only_voices, voices = front_end, only_voices, list(voices)
        require(all(isinstance(voice, Voice) for voice in voices), "`voices` takes a list of Voice.load(path)")
        require(bool(voices) or not only_voices, "to ignore everyone else, give at least one voice")
        fits = least_similarity is None or (isinstance(least_similarity, Real) and -1 <= least_similarity <= 1)
        require(fits, f"the least similarity is a cosine, from -1 to 1, not {least_similarity!r}")
        self.speakers = require_distinct([voice.name for voice in voices])
        if voices:
            self._embedder = Embedder(voice_model)
            self._voices = np.array([self._embedder.embed(voice.clips) for voice in voices])
            self._least = self._embedder.threshold if least_similarity is None else least_similarity
        super().__init__(*arguments, **options)

    def _listen_for(self, keywords: Keywords, templates: list[Template], rejected: list[str]) -> None:
        super()._listen_for(keywords, templates, rejected)
        kept = self.front_end.keywords if self.front_end else []
        heard = {tuple(self.units.words(text)) for text in kept}
        for keyword in (keyword for keyword in self.keywords if kept and keyword.words not in heard):
            raise InputError(f"the front end would silence '{keyword.text}'; it keeps only: {', '.join(kept)}")

    @property
    def most_delay_seconds(self) -> float:
        return super().most_delay_seconds + (self.front_end.most_delay_seconds if self.front_end else 0)

    @property
    def memory_seconds(self) -> float:
        return super().memory_seconds + (self.front_end.memory_seconds if self.front_end else 0)

    def describe(self) -> dict[str, Any]:
        voices = [self._voices.round(3).tolist(), self._only_voices, self._least] if self.speakers else None
        return super().describe() | {"voices": voices, "front_end": self.front_end and self.front_end.describe()}

    def reset(self) -> None:
        super().reset()
        self._stream = FrontEndStream(self.front_end) if self.front_end else None
        self._recent = RecentAudio(self.memory_seconds + self.most_delay_seconds + 1)

    def process_recording(self, blocks: Iterable[np.ndarray], jobs: int = 1) -> Iterator[Detection]:
        """On one thread, as each detection needs the audio that has just been heard."""
        self.reset()
        for block in blocks:
            yield from self._feed(block)
        yield from self._finish()
        self.reset()

    def _feed(self, samples: np.ndarray) -> list[Detection]:
        return self._hear(self._stream.feed(samples) if self._stream else [samples])

    def _finish(self) -> list[Detection]:
        return self._hear(self._stream.finish() if self._stream else []) + self._named(super()._finish())

    def _hear(self, blocks: Iterable[np.ndarray]) -> list[Detection]:
        found = []
        for block in blocks:
            if self.speakers:
                self._recent.add(block.copy())  # the caller may use its buffer again
            found += self._named(super()._feed(block))
        return found

    def _named(self, found: list[Detection]) -> list[Detection]:
        named = list(map(self._with_speaker, found)) if self.speakers else found
        return [detection for detection in named if detection.speaker is not None or not self._only_voices]

    def _with_speaker(self, detection: Detection) -> Detection:
        """It takes no more after the end than the network's look-ahead, which has arrived however the audio was cut."""
        first, end = (round((t - self._origin_seconds) * SAMPLE_RATE) for t in (detection.start, detection.end))
        after = min(MARGIN_SAMPLES, self.model.network.lookahead_frames * FRAME_SAMPLES)
        cosines = self._voices @ self._embedder.embed([self._recent.between(first - MARGIN_SAMPLES, end + after)])
        speaker = self.speakers[cosines.argmax()] if cosines.max() >= self._least else None
        return replace(detection, speaker=speaker, similarity=float(cosines.max()))
