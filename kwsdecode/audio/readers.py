"""A source's samples as they are stored: its rate and blocks [samples, channels], from `source.start` on."""

import os
import signal
import subprocess
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE, media
from kwsdecode.audio.pcm import SAMPLE_BYTES, Pcm, PcmDecoder
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError

BLOCK_SAMPLES, BLOCK_BYTES = 1 << 17, 1 << 18
LIVE_BLOCK_SECONDS = 0.06
TAG_BYTES = 1 << 13  # may follow the audio of a whole file

Blocks = Iterator[tuple[int, np.ndarray]]


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which breaks an MP3's bit reservoir."""
        return False


def decode(source: Source) -> Blocks:
    if source.kind == "file":
        return _from_file(source)
    if source.kind == "url":
        return _after(source.start, media.decode_media(source.location, is_url=True))
    if source.kind == "command":
        return _after(source.start, _from_command(source.location))
    if os.isatty(0):
        raise InputError("standard input is a terminal; pipe audio into it")
    return _from_pipe(0, source.raw)


def _from_file(source: Source) -> Blocks:
    path = Path(source.location)
    if not path.exists():
        raise InputError("no such file")
    with path.open("rb", buffering=0) as file:
        if source.raw or not file.seekable():
            yield from _after(source.start, _from_pipe(file.fileno(), source.raw))
            return
        try:
            audio = _Sequential(os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            if not media.is_installed():
                cause = f"{error.error_string.rstrip('.')}; M4A or video {media.NEEDS_EXTRA}"
                raise InputError(f"cannot be read as audio ({cause})") from error
            yield from _after(source.start, media.decode_media(source.location, is_url=False))
            return
        with audio:
            first = min(round(source.start * audio.samplerate), audio.frames)
            if first:
                audio.seek(first)
            seconds = (yield from _declared(audio, first, BLOCK_SAMPLES)) / audio.samplerate
            size, late = os.fstat(file.fileno()).st_size, max(0, source.start - seconds)
            # libsndfile believes the first header, which knows nothing of a crashed recorder or of joined files.
            if _is_plain_wav(audio) and size - int.from_bytes(os.pread(file.fileno(), 4, 4), "little") > TAG_BYTES:
                yield from _after(late, _from_raw(file.fileno(), _form_of(audio)))
            elif audio.format in ("MP3", "OGG") and size - file.tell() > TAG_BYTES:
                if not media.is_installed():
                    raise InputError(f"it goes on past its header's {seconds:.0f} s, and the rest {media.NEEDS_EXTRA}")
                yield from _after(seconds + late, media.decode_media(source.location, is_url=False))


def _from_pipe(descriptor: int, raw: Pcm | None = None) -> Blocks:
    if raw:
        yield from _from_raw(descriptor, raw)
        return
    try:
        audio = _Sequential(os.dup(descriptor))
    except soundfile.LibsndfileError as error:
        raise InputError("it does not begin with a WAV header; for bare samples, give --raw") from error
    with audio:
        if _is_plain_wav(audio):  # to the very end, as a program that writes to a pipe cannot know the length
            yield from _from_raw(descriptor, _form_of(audio))
        else:
            yield from _declared(audio, 0, int(audio.samplerate * LIVE_BLOCK_SECONDS))


def _from_command(command: str) -> Blocks:
    with subprocess.Popen(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout
        try:
            yield from _from_pipe(process.stdout.fileno())
            process.communicate()
        except InputError as error:
            raise InputError("its command gave no WAV audio") from error
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise InputError(f"its command failed with status {process.returncode}")


def _declared(audio: soundfile.SoundFile, position: int, block_samples: int) -> Generator[tuple, None, int]:
    """Up to the length that the header gives. Returns where that is."""
    ready = (audio.samplerate, audio.channels, audio.subtype) == (SAMPLE_RATE, 1, "PCM_16")
    while count := min(block_samples, audio.frames - position):
        try:
            block = audio.read(count, "int16" if ready else "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"cannot be read as audio after {position / audio.samplerate:.0f} s ({cause})") from error
        if not len(block):
            break
        position += len(block)
        yield audio.samplerate, block
    return position


def _is_plain_wav(audio: soundfile.SoundFile) -> bool:
    return audio.format in ("WAV", "WAVEX") and audio.subtype in SAMPLE_BYTES and audio.endian != "BIG"


def _form_of(audio: soundfile.SoundFile) -> Pcm:
    return Pcm(audio.samplerate, audio.channels, audio.subtype)


def _from_raw(descriptor: int, form: Pcm) -> Blocks:
    """Each block is whatever has arrived, so a live source is heard at once."""
    decoder = PcmDecoder(form)
    while data := os.read(descriptor, BLOCK_BYTES):
        yield form.rate, decoder.decode(data)


def _after(seconds: float, blocks: Blocks) -> Blocks:
    passed = 0
    for rate, block in blocks:
        yield rate, block[max(0, round(seconds * rate) - passed) :]
        passed += len(block)
