"""Audio from standard input, a named pipe or a shell command, which can be read only once and in order."""

import io
import os
import re
import signal
import subprocess
from contextlib import suppress
from typing import Any

import soundfile

from kwsdecode.audio.blocks import BLOCK_BYTES, TAG_BYTES, Blocks, Sequential, declared_blocks, plain_form, raw_blocks
from kwsdecode.audio.parts import WAV_HEADER
from kwsdecode.audio.pcm import Pcm, PcmDecoder
from kwsdecode.errors import InputError, require

LIVE_BLOCK_SECONDS = 0.06
SIGNATURE_BYTES = 12  # of a WAV header
MAX_HEADER_BYTES = 1 << 20


def pipe_blocks(descriptor: int, raw: Pcm | None = None) -> Blocks:
    with io.FileIO(descriptor, closefd=False) as pipe:
        if raw:
            yield from raw_blocks(pipe, raw)
            return
        try:
            audio = Sequential(os.dup(descriptor))
        except soundfile.LibsndfileError as error:
            raise InputError("it does not begin with a WAV header; for bare samples, give --raw") from error
        with audio:
            if form := plain_form(audio):
                yield from _wav_blocks(pipe, form)
                return
            yield from declared_blocks(audio, 0, int(audio.samplerate * LIVE_BLOCK_SECONDS))
            rest = io.BufferedReader(pipe).read(TAG_BYTES)
            require(len(rest) < TAG_BYTES, "it goes on past the length in its header; pipe plain WAV, or give a file")


def command_blocks(command: str) -> Blocks:
    with subprocess.Popen(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout
        try:
            yield from pipe_blocks(process.stdout.fileno())
            process.communicate()
        except InputError as error:
            raise InputError("its command gave no WAV audio") from error
        finally:
            if process.poll() is None:
                _stop(process)
    if process.returncode:
        raise InputError(f"its command failed with status {process.returncode}")


def _stop(process: subprocess.Popen) -> None:
    """Ends the shell and, where the system has process groups, all that it started."""
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()


def _wav_blocks(pipe: Any, form: Pcm) -> Blocks:
    """Reads to the very end, as a program that writes to a pipe cannot know the length. Further WAVs may follow."""
    decoder = PcmDecoder(form)
    held = b""
    while data := pipe.read(BLOCK_BYTES):
        held += data
        while header := WAV_HEADER.search(held):
            yield form.rate, decoder.decode(held[: header.start()])
            form, held = _read_header(pipe, held[header.start() :])
            decoder = PcmDecoder(form)
        ready = _before_partial_header(held)
        yield form.rate, decoder.decode(held[:ready])
        held = held[ready:]
    yield form.rate, decoder.decode(held)


def _before_partial_header(data: bytes) -> int:
    """How many bytes are surely samples. The last few may be the start of a header that has not all arrived."""
    for start in range(max(0, len(data) - SIGNATURE_BYTES), len(data)):
        if b"RIFF".startswith(data[start : start + 4]):
            return start
    return len(data)


def _read_header(pipe: Any, data: bytes) -> tuple[Pcm, bytes]:
    """The form of the WAV that `data` begins, and the samples that were read along with its header."""
    while len(data) < MAX_HEADER_BYTES:
        for chunk in re.finditer(rb"data....", data, re.DOTALL):  # the name and size that the samples follow
            with suppress(soundfile.LibsndfileError), Sequential(io.BytesIO(data[: chunk.end()])) as audio:
                if form := plain_form(audio):
                    return form, data[chunk.end() :]
        if not (more := pipe.read(BLOCK_BYTES)):
            break
        data += more
    raise InputError("a later WAV in it cannot be read from a pipe")
