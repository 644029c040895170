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
    """A network that cleans audio before the detector. Give one to VoiceSpotter(front_end=...), or call `enhance`.

    path: from recipes/target_speaker; by default the bundled SpEx, which extracts a voice.
    voice: the one to keep, for a network that needs one.
    """

    def __init__(self, path: str | Path | None = None, voice: Voice | None = None) -> None:
        self.file = ModelFile.load(path or PRETRAINED / FRONT_END_FILE, FRONT_END)
        self.frame_samples = self.file.facts["frame"]
        self.delay_samples = self.file.facts["delay"]
        self.keywords = self.file.facts["keywords"]  # the only speech that it keeps, if it lists any
        self.needs_voice = bool(self.file.facts["voice_model"])
        name = path or "the bundled front end"
        require(voice is not None or not self.needs_voice, f"{name} extracts one voice; give exactly one")
        self.anchor = {"voice": Embedder.of(self.file).embed(voice.clips)} if voice and self.needs_voice else {}

    @property
    def most_delay_seconds(self) -> float:
        return (self.delay_samples + LEAST_FRAMES * self.frame_samples) / SAMPLE_RATE

    @property
    def memory_seconds(self) -> float:
        return MEMORY_SECONDS + self.most_delay_seconds

    def describe(self) -> list:
        """Everything that decides its output, in a form that JSON can hold."""
        return [self.file.digest, *(voice.round(3).tolist() for voice in self.anchor.values())]

    def enhance(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Take blocks of samples at 16 kHz, and yield as many float samples, with the network's delay taken out."""
        stream = FrontEndStream(self)
        for block in blocks:
            yield from stream.feed(checked_samples(block))
        yield from stream.finish()


class FrontEndStream:
    """One stream's way through a front end. Output sample n belongs to input sample n."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._state = np.zeros(front_end.file.input_shapes["state"], np.float32)
        self._waiting = np.zeros(0, np.float32)  # samples that do not yet fill a call
        self._to_drop = front_end.delay_samples  # the first outputs belong to the time before the stream began

    def feed(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        network = self._front_end
        most_samples = MOST_FRAMES * network.frame_samples
        for first in range(0, len(samples), most_samples):
            waiting = np.concatenate([self._waiting, as_floats(samples[first : first + most_samples])])
            used = len(waiting) - len(waiting) % (LEAST_FRAMES * network.frame_samples)
            self._waiting = waiting[used:]
            if used:
                output, self._state = network.file.run(samples=waiting[:used], state=self._state, **network.anchor)
                output = output[self._to_drop :]
                self._to_drop = max(0, self._to_drop - used)
                yield output

    def finish(self) -> Iterator[np.ndarray]:
        """Push out the last samples with silence."""
        network = self._front_end
        owed = len(self._waiting) + network.delay_samples - self._to_drop
        silence = np.zeros(network.delay_samples + LEAST_FRAMES * network.frame_samples, np.float32)
        yield np.concatenate(list(self.feed(silence)))[:owed]
