"""The part of a bundle that listens again to doubtful hypotheses: an encoder, a filler of words, and their weights."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import INT16_SCALE
from kwsdecode.audio.whisper_mel import whisper_mel
from kwsdecode.graph.word_graph import WordGraph, output_count
from kwsdecode.runtime.onnx_network import open_session
from kwsdecode.storage import damage_reported

ENCODER_FILE = "second_pass.onnx"
WORDS_FILE = "second_pass.npz"
MAX_WINDOW_FRAMES = 384  # of features; the encoder is trained on none longer
OUTPUT_STRIDE = 2  # feature frames to each output frame


class WindowListener:
    """The encoder and what it knows of words. Read-only, so any number of threads may use it."""

    def __init__(self, encoder: bytes, filler: WordGraph, variations: np.ndarray) -> None:
        self.encoder = encoder
        self.filler = filler
        self.variations = variations  # [unit as listed, unit as said]
        self._session = open_session(encoder)
        outputs = output_count(len(variations))
        if self._session.get_outputs()[0].shape[1] != outputs or not filler.is_sound(outputs):
            raise ValueError("its encoder and its words do not match")

    def __reduce__(self) -> tuple:
        return WindowListener, (self.encoder, self.filler, self.variations)

    def log_posteriors(self, samples: np.ndarray) -> np.ndarray:
        """[frames, outputs] for one window of floats in [-1, 1]."""
        return self._session.run(None, {"features": whisper_mel(samples * np.float32(INT16_SCALE))})[0]


@dataclass(frozen=True)
class SecondPass:
    source: Path | WindowListener  # a bundle's folder is read only when the second pass is used
    weights: tuple[float, ...] = ()  # that join its evidence to the first pass's score
    calibration: dict[str, Any] = field(default_factory=dict)  # of the joined scores

    @cached_property
    def listener(self) -> WindowListener:
        if isinstance(self.source, WindowListener):
            return self.source
        with damage_reported(self.source, "a model bundle"):
            with np.load(self.source / WORDS_FILE, allow_pickle=False) as arrays:
                filler = WordGraph(*(arrays[name] for name in WordGraph._fields))
                variations = arrays["variations"]
            return WindowListener((self.source / ENCODER_FILE).read_bytes(), filler, variations)

    @property
    def digest(self) -> str:
        """Of the weights, which are fitted to one encoder and one filler and so tell those apart too."""
        return hashlib.sha256(np.array(self.weights).tobytes()).hexdigest()[:8]

    def save(self, directory: Path) -> dict[str, Any]:
        """Write its files, and return its part of the bundle's header."""
        (directory / ENCODER_FILE).write_bytes(self.listener.encoder)
        arrays: dict[str, Any] = self.listener.filler._asdict()
        np.savez(directory / WORDS_FILE, variations=self.listener.variations, **arrays)
        return {"weights": self.weights, "calibration": self.calibration}
