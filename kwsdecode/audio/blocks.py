"""Samples as they are stored, block by block, through libsndfile. The readers of files and of pipes share these."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.pcm import SAMPLE_BYTES, Pcm, PcmDecoder
from kwsdecode.errors import InputError

BLOCK_SAMPLES, BLOCK_BYTES = 1 << 17, 1 << 18
TAG_BYTES = 1 << 13  # may follow the audio of a whole file

Block = tuple[int, np.ndarray]  # a sample rate, and [samples, channels]
Blocks = Iterator[Block]
TimedBlocks = Generator[Block, None, float]  # returns the time, in seconds, at which the audio ended


class Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which breaks an MP3's bit reservoir."""
        return False


class Damage(InputError):
    """libsndfile could not go on after `seconds`."""

    def __init__(self, message: str, seconds: float = 0.0) -> None:
        super().__init__(message)
        self.seconds = seconds


def declared_blocks(audio: soundfile.SoundFile, start: float = 0.0, block_samples: int = BLOCK_SAMPLES) -> TimedBlocks:
    """From `start` seconds up to the length that the header gives."""
    rate = audio.samplerate
    is_ready = (rate, audio.channels, audio.subtype) == (SAMPLE_RATE, 1, "PCM_16")
    first = min(round(start * rate), audio.frames)
    try:
        position = audio.seek(first) if first else 0
    except soundfile.LibsndfileError as error:
        raise Damage(error.error_string.rstrip(".")) from error
    while count := min(block_samples, audio.frames - position):
        block = np.empty((count, audio.channels), np.int16 if is_ready else np.float32)
        try:
            block = audio.read(out=block)
        except soundfile.LibsndfileError as error:
            end = audio.tell()  # the block is filled up to the damage
            yield rate, block[: end - position]
            raise Damage(error.error_string.rstrip("."), end / rate) from error
        if not len(block):
            break
        position += len(block)
        yield rate, block
    return position / rate


def raw_blocks(file: Any, form: Pcm) -> Blocks:
    """Bare samples from an unbuffered file. Each block is whatever has arrived, so a live source is heard at once."""
    decoder = PcmDecoder(form)
    while data := file.read(BLOCK_BYTES):
        yield form.rate, decoder.decode(data)


def plain_form(audio: soundfile.SoundFile) -> Pcm | None:
    """The form of a WAV's samples, if they can be read without its header."""
    is_plain = audio.format in ("WAV", "WAVEX") and audio.subtype in SAMPLE_BYTES and audio.endian != "BIG"
    return Pcm(audio.samplerate, audio.channels, audio.subtype) if is_plain else None


def after(seconds: float, blocks: Iterable[Block]) -> TimedBlocks:
    """The blocks without their first `seconds`."""
    passed = 0.0
    for rate, block in blocks:
        yield rate, block[max(0, round((seconds - passed) * rate)) :]
        passed += len(block) / rate
    return passed
