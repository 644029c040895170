"""Files that hold several recordings, each with its own header: files joined end to end, and Kaldi's archives."""

import io
import os
import re
from typing import Any, BinaryIO

from kwsdecode.errors import require

WAV_HEADER = re.compile(rb"RIFF....WAVE", re.DOTALL)
MEMBER_HEADER_BYTES = 16


class Part(io.RawIOBase):
    """The bytes of a file from `start` up to `end`, as a file of their own."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file = file
        self._start = start
        self.size = end - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = read_at(self._file, self._start + self._position, min(len(buffer), max(0, self.size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def read_at(file: Any, offset: int, count: int) -> bytes:
    """Leaves the file's position as it was, because libsndfile shares it."""
    position = file.tell()
    file.seek(offset)
    data = file.read(count)
    file.seek(position)
    return data


def declared_wav_bytes(file: Any, start: int = 0) -> int:
    """The size that the WAV header at `start` gives for its whole file."""
    return int.from_bytes(read_at(file, start + 4, 4), "little") + 8


def archive_member(file: BinaryIO, offset: int) -> Part:
    """The recording that a wav.scp calls FILE.ark:OFFSET: a WAV from Kaldi, or any format from kaldiio."""
    header = read_at(file, offset, MEMBER_HEADER_BYTES)
    if WAV_HEADER.match(header):
        return Part(file, offset, offset + declared_wav_bytes(file, offset))
    require(header.startswith(b"AUDIO") and len(header) > 5, f"its archive holds no audio at byte {offset}")
    header_bytes = 6 + header[5]  # the word, how many bytes the length has, and the length
    start = offset + header_bytes
    return Part(file, start, start + int.from_bytes(header[6:header_bytes], "little"))
