"""A network that keeps one voice, or only the keywords, of a stream. Its output never depends on how that was cut."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.samples import checked_samples
from kwsdecode.errors import require
from kwsdecode.voices import PRETRAINED
from kwsdecode.voices.embedding import Embedder
from kwsdecode.voices.model_file import FRONT_END, ModelFile
from kwsdecode.voices.voice import Voice

FRONT_END_FILE = "front_end.onnx"
LEAST_FRAMES, MOST_FRAMES = 4, 256  # in one call. onnxruntime rounds differently for a single one
MEMORY_SECONDS = 3.0  # more than any of the recipe's networks has


class FrontEnd:
    """Give one to VoiceSpotter(front_end=...), or call `enhance`.

    path: from recipes/target_speaker; by default the bundled SpEx, which extracts a voice.
    voice: the one to keep, for a network that needs one.
    """

    def __init__(self, path: str | Path | None = None, voice: Voice | None = None) -> None:
        self.file = ModelFile.load(path or PRETRAINED / FRONT_END_FILE, FRONT_END)
        facts, name = self.file.facts, path or "the bundled front end"
        self.frame_samples, self.delay_samples, self.keywords = facts["frame"], facts["delay"], facts["keywords"]
        self.needs_voice = bool(facts["voice_model"])
        require(voice is not None or not self.needs_voice, f"{name} extracts one voice; give exactly one")
        self.anchor = {"voice": Embedder.of(self.file).embed(voice.clips)} if voice and self.needs_voice else {}

    @property
    def most_delay_seconds(self) -> float:
        return (self.delay_samples + LEAST_FRAMES * self.frame_samples) / SAMPLE_RATE

    @property
    def memory_seconds(self) -> float:
        return MEMORY_SECONDS + self.most_delay_seconds

    def describe(self) -> list:
        return [self.file.digest, *(voice.round(3).tolist() for voice in self.anchor.values())]

    def enhance(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Blocks of samples at 16 kHz to as many float samples, in step with them."""
        stream = FrontEndStream(self)
        for block in blocks:
            yield from stream.feed(checked_samples(block))
        yield from stream.finish()


class FrontEndStream:
    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end, self._state = front_end, np.zeros(front_end.file.input_shapes["state"], np.float32)
        self._waiting, self._early = np.zeros(0, np.float32), front_end.delay_samples  # outputs from before the start

    def feed(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        own = self._front_end
        for first in range(0, len(samples), MOST_FRAMES * own.frame_samples):
            waiting = np.concatenate([self._waiting, as_floats(samples[first:][: MOST_FRAMES * own.frame_samples])])
            used = len(waiting) - len(waiting) % (LEAST_FRAMES * own.frame_samples)
            self._waiting = waiting[used:]
            if used:
                output, self._state = own.file.run(samples=waiting[:used], state=self._state, **own.anchor)
                output, self._early = output[self._early :], max(0, self._early - used)
                yield output

    def finish(self) -> Iterator[np.ndarray]:
        own = self._front_end
        owed = len(self._waiting) + own.delay_samples - self._early
        silence = np.zeros(own.delay_samples + LEAST_FRAMES * own.frame_samples, np.float32)
        yield np.concatenate(list(self.feed(silence)))[:owed]
