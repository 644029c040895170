"""Samples without a header."""

import io
from dataclasses import dataclass
from numbers import Real

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATES
from kwsdecode.errors import require

MOST_CHANNELS = 64
RAW_SUFFIXES = (".raw", ".pcm")
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}


def require_sample_rate(rate: object, name: str) -> None:
    in_range = isinstance(rate, Real) and SAMPLE_RATES[0] <= float(rate) <= SAMPLE_RATES[1]
    require(in_range, f"{name} must be from {SAMPLE_RATES[0]} to {SAMPLE_RATES[1]} Hz, not {rate!r}")


@dataclass(frozen=True)
class Pcm:
    rate: int
    channels: int
    subtype: str  # as libsndfile names it; little-endian

    def __post_init__(self) -> None:
        require_sample_rate(self.rate, "the sample rate")
        require(self.channels in range(1, MOST_CHANNELS + 1), f"there must be from 1 to {MOST_CHANNELS} channels")

    @property
    def frame_bytes(self) -> int:
        """The size of one sample of every channel."""
        return self.channels * SAMPLE_BYTES[self.subtype]


# Telephone exchanges, such as Asterisk, say by a file's suffix what its bare samples are.
TELEPHONE_FORMS = {
    ".ulaw": Pcm(8000, 1, "ULAW"),
    ".ul": Pcm(8000, 1, "ULAW"),
    ".alaw": Pcm(8000, 1, "ALAW"),
    ".al": Pcm(8000, 1, "ALAW"),
    ".sln": Pcm(8000, 1, "PCM_16"),
    ".sln16": Pcm(16000, 1, "PCM_16"),
}


class PcmDecoder:
    """Bytes, cut anywhere, to blocks [samples, channels]."""

    def __init__(self, form: Pcm) -> None:
        self.form = form
        self._rest = b""

    def decode(self, data: bytes) -> np.ndarray:
        form = self.form
        data = self._rest + data
        whole = len(data) - len(data) % form.frame_bytes
        data, self._rest = data[:whole], data[whole:]
        if form.subtype == "PCM_16":
            return np.frombuffer(data, "<i2").reshape(-1, form.channels)
        layout = {"samplerate": form.rate, "channels": form.channels, "subtype": form.subtype, "endian": "LITTLE"}
        return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", **layout)[0]
