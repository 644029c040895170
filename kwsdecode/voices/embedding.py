"""Speech to a voice embedding. Each frame gives a vector, and the embedding of any stretch is their normalised sum."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.errors import require
from kwsdecode.runtime.projection import unit_length
from kwsdecode.voices import PRETRAINED
from kwsdecode.voices.model_file import VOICE_MODEL, ModelFile

VOICE_FILE = "voice.onnx"
# Twice the detector's bands and a longer window, so that the harmonics of the voice show.
BANDS = 80
WINDOW_SAMPLES = 512
HOP_SAMPLES = 240
STACKED = 2  # hops in each frame of the network
FRAME_SAMPLES = STACKED * HOP_SAMPLES
FLOOR = 1e-5  # of the mean energy, so that digital silence looks like a quiet room


def _bands() -> np.ndarray:
    """Triangles [FFT bins, BANDS], evenly spaced in mels, that also lift the high frequencies."""
    hertz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    mels = np.log1p(hertz / 1000)
    places = np.interp(mels, [np.log1p(0.05), np.log1p(7.6)], [0, BANDS + 1])
    triangles = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(1, BANDS + 1)))
    return (triangles * (1 + hertz[:, None] / 1000)).astype(np.float32)


WINDOW = np.hanning(WINDOW_SAMPLES).astype(np.float32)
TO_BANDS = _bands()


def band_energies(samples: np.ndarray) -> np.ndarray:
    """[..., samples] to [..., STACKED * frames, BANDS]. Frame n is centred on the nth FRAME_SAMPLES."""
    edge = (WINDOW_SAMPLES - HOP_SAMPLES) // 2
    rest = -samples.shape[-1] % FRAME_SAMPLES if samples.shape[-1] else FRAME_SAMPLES
    padded = np.pad(as_floats(samples), [(0, 0)] * (samples.ndim - 1) + [(edge, edge + rest)])
    spectra = np.fft.rfft(sliding_window_view(padded, WINDOW_SAMPLES, -1)[..., ::HOP_SAMPLES, :] * WINDOW)
    return (np.square(spectra.real) + np.square(spectra.imag)) @ TO_BANDS


def voice_features(energies: np.ndarray) -> np.ndarray:
    """Band energies to the network's input [..., frames, STACKED * BANDS], which does not depend on their level."""
    relative = energies / (energies.mean(axis=(-2, -1), keepdims=True) + np.float32(1e-12))
    return (np.log(relative + np.float32(FLOOR)) / 4 + 1).reshape(*energies.shape[:-2], -1, STACKED * BANDS)


class Embedder:
    """Runs the voice model at `path`, or by default the bundled one."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.file = ModelFile.load(path or PRETRAINED / VOICE_FILE, VOICE_MODEL)
        self.threshold: float = self.file.facts["threshold"]  # the cosine at the equal error rate
        self.size: int = self.file.output_shapes["vectors"][1]

    @classmethod
    def of(cls, network: ModelFile) -> "Embedder":
        """The voice model that another network was trained with, which lies beside it or is the bundled one."""
        beside = network.path.with_name(VOICE_FILE)
        embedder = cls(beside if beside.exists() else None)
        fits = embedder.file.digest == network.facts["voice_model"]
        require(fits, f"{network.path} needs the {VOICE_FILE} that it was trained with, in the same folder")
        return embedder

    def frames(self, features: np.ndarray) -> np.ndarray:
        """A vector for each frame of `voice_features`."""
        return self.file.run(features=features)[0]

    def embed(self, clips: Iterable[np.ndarray]) -> np.ndarray:
        """One unit vector for all these clips of samples together."""
        sums = [self.frames(voice_features(band_energies(clip))).sum(axis=0) for clip in clips]
        return unit_length(np.sum(sums, axis=0))
