"""Any rate and channel count to the 16 kHz that the detector takes."""

import numpy as np
import soxr

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE, as_floats

POLARITY_SECONDS = 1.0  # of recent audio, from which each channel's polarity is judged
POLARITY_RATE = 1000  # samples a second that suffice for that
CLEAR_CORRELATION = 0.5  # below this, channels are unrelated, like the sides of a call, and keep their polarity


class Converter:
    """Converts blocks [samples, channels] to SAMPLE_RATE, and mixes their channels unless they are wanted `apart`."""

    def __init__(self, rate: int, channels: int, apart: bool = False) -> None:
        self._mixer = None if apart or channels == 1 else Mixer(rate, channels)
        self._channels = channels if apart else 1
        self._resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, self._channels)

    def convert(self, block: np.ndarray) -> np.ndarray:
        if self._mixer:
            block = self._mixer.mix(block)
        return self._resampler.resample_chunk(np.ascontiguousarray(as_floats(block))) if self._resampler else block

    def finish(self) -> np.ndarray:
        nothing = np.zeros((0, self._channels), np.float32 if self._resampler else np.int16)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing


class Mixer:
    """Averages channels. One that is wired the wrong way round is inverted first, or it would cancel the others."""

    def __init__(self, rate: int, channels: int) -> None:
        self._piece_samples = round(rate * POLARITY_SECONDS)
        self._stride = max(1, rate // POLARITY_RATE)
        self._weights = np.full((channels, 1), 1 / channels, np.float32)
        self._covariance = np.zeros((channels, channels))

    def mix(self, block: np.ndarray) -> np.ndarray:
        """Takes int16 or floats [samples, channels], and gives floats [samples, 1]."""
        mixed = np.empty((len(block), 1), np.float32)
        scale = np.float32(1 if block.dtype.kind == "f" else 1 / INT16_SCALE)
        for first in range(0, len(block), self._piece_samples):
            piece = block[first : first + self._piece_samples].astype(np.float32, copy=False)
            self._follow_polarity(piece)
            np.matmul(piece, scale * self._weights, out=mixed[first : first + len(piece)])
        return mixed

    def _follow_polarity(self, piece: np.ndarray) -> None:
        thinned = piece[:: self._stride].T.astype(np.float64, order="C")
        with np.errstate(invalid="ignore"):
            changes = thinned[:, 1:] - thinned[:, :-1]  # a constant offset says nothing about polarity
            self._covariance *= 1 - len(piece) / self._piece_samples
            self._covariance += changes @ changes.T
        if self._covariance.min() >= 0 and self._weights.min() > 0:  # as is usual
            return
        np.nan_to_num(self._covariance, copy=False, posinf=0, neginf=0)
        energies = self._covariance.diagonal()
        loudest = energies.argmax()
        as_mixed = self._covariance[loudest] * np.sign(self._weights[:, 0] * self._weights[loudest])
        cancels = as_mixed < -CLEAR_CORRELATION * np.sqrt(energies * energies[loudest])
        self._weights[cancels] *= -1
