"""Speech, music or silence, from outputs that the detector computes anyway.

In speech of any language the phone posteriors are sharp and keep changing; in music and noise they are neither.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import FRAME_SAMPLES

SPAN_FRAMES = 50
SPAN_SAMPLES = SPAN_FRAMES * FRAME_SAMPLES
LEAST_SPEECH_CHANGE = 0.055  # the mean squared change of the posteriors from one frame to the next
LOUDEST_SILENCE = 10 ** (-55 / 20)  # RMS

Kind = Literal["speech", "music", "silence"]  # any other sound counts as music


class Span(NamedTuple):
    first: int  # samples
    end: int
    kind: Kind


class Activity:
    """Takes a stream's samples and the network's outputs for them, and labels each 1.5 s."""

    def __init__(self, model: Model, position: int = 0) -> None:
        self._topology = model.topology
        self._position = position
        self._late_frames = model.network.lookahead_frames
        self._posteriors = [np.zeros((0, model.topology.num_units), np.float32)]
        self._samples = [np.zeros(0, np.float32)]
        self._frames = 0

    def hear(self, samples: np.ndarray) -> None:
        self._samples.append(samples)

    def see(self, outputs: np.ndarray) -> None:
        topology = self._topology
        late = min(self._late_frames, len(outputs))
        self._late_frames -= late
        logits = outputs[late:, (topology.heads - 1) * topology.num_pdfs : topology.heads * topology.num_pdfs]
        self._posteriors.append(posteriors_of(logits, topology))
        self._frames += len(logits)

    def spans(self, to_the_end: bool = False) -> Iterator[Span]:
        if self._frames < SPAN_FRAMES and not to_the_end:
            return
        posteriors = np.concatenate(self._posteriors)
        samples = np.concatenate(self._samples)
        while len(samples) and (to_the_end or len(posteriors) >= SPAN_FRAMES):
            sound, samples = samples[:SPAN_SAMPLES], samples[SPAN_SAMPLES:]
            phones, posteriors = posteriors[:SPAN_FRAMES][: len(sound) // FRAME_SAMPLES + 2], posteriors[SPAN_FRAMES:]
            self._position += len(sound)
            yield Span(self._position - len(sound), self._position, _kind(sound, phones))
        self._posteriors = [posteriors]
        self._samples = [samples]
        self._frames = len(posteriors)


def _kind(samples: np.ndarray, posteriors: np.ndarray) -> Kind:
    changes = np.diff(posteriors[:, SILENCE + 1 :], axis=0).ravel()
    if changes @ changes >= LEAST_SPEECH_CHANGE * max(len(posteriors) - 1, 1):
        return "speech"
    return "music" if samples.std() > LOUDEST_SILENCE else "silence"
