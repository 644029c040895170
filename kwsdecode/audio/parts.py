"""Files that hold several recordings, each with its own header: files joined end to end, and Kaldi's archives."""

import io
import os
import re
import threading
from collections import OrderedDict
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

from kwsdecode.errors import require

WAV_HEADER = re.compile(rb"RIFF....WAVE", re.DOTALL)
WAV_OR_FLAC = WAV_HEADER, re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
AIFF_HEADER = re.compile(rb"FORM....AIF[FC]", re.DOTALL)
# By libsndfile's name for a file's format, how a further recording in it may begin. None occurs in samples by chance.
HEADERS = {
    "FLAC": WAV_OR_FLAC,
    "AIFF": (AIFF_HEADER,),
    "RF64": (re.compile(rb"RF64....WAVE", re.DOTALL),),
    "W64": (re.compile(rb"riff\x2e\x91\xcf\x11\xa5\xd6"),),
    "AU": (re.compile(rb"\.snd\x00\x00\x00"),),
    "CAF": (re.compile(rb"caff\x00\x01\x00\x00"),),
    "NIST": (re.compile(rb"NIST_1A\n"),),
    "OGG": (re.compile(rb"OggS\x00\x02\x00{8}"),),
}
MP4_FIRST_BOX = b"ftyp"
LONGEST_HEADER_BYTES = 16
SCAN_BYTES, PROOF_BYTES = 1 << 20, 1 << 10
REMEMBERED_FILES = 256


Headers = tuple[re.Pattern[bytes], ...]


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
    header = read_at(file, offset, LONGEST_HEADER_BYTES)
    if WAV_HEADER.match(header):
        return Part(file, offset, offset + declared_wav_bytes(file, offset))
    require(header.startswith(b"AUDIO") and len(header) > 5, f"its archive holds no audio at byte {offset}")
    header_bytes = 6 + header[5]  # the word, how many bytes the length has, and the length
    start = offset + header_bytes
    return Part(file, start, start + int.from_bytes(header[6:header_bytes], "little"))


def joined_parts(file: BinaryIO, audio_format: str | None) -> list[Part]:
    """The recordings that were joined end to end to make this file. The list is empty for an ordinary file.

    `audio_format` is None if libsndfile refused the file, as it does some joined WAV and AIFF files.
    """
    size = os.fstat(file.fileno()).st_size
    first_bytes = read_at(file, 0, LONGEST_HEADER_BYTES)
    if first_bytes[4:8] == MP4_FIRST_BOX:
        return _cut_at(file, _later_mp4_offsets(file, size), size)
    if WAV_HEADER.match(first_bytes):
        headers: Headers = () if declared_wav_bytes(file) == size else WAV_OR_FLAC
    else:
        headers = HEADERS.get("AIFF" if AIFF_HEADER.match(first_bytes) else audio_format or "", ())
    if not headers:
        return []
    # A FLAC file can keep the header of the WAV that it was made from, in a block named "riff".
    later = [offset for offset in _header_offsets(file, headers)[1:] if read_at(file, offset - 4, 4) != b"riff"]
    return _cut_at(file, later, size)


def _cut_at(file: BinaryIO, offsets: list[int], size: int) -> list[Part]:
    return [Part(file, start, end) for start, end in pairwise([0, *offsets, size])] if offsets else []


def _later_mp4_offsets(file: BinaryIO, size: int) -> list[int]:
    """An MP4 or M4A file is a row of boxes, each of which begins with its length and its name."""
    offsets = []
    offset = 0
    while offset < size:
        header = read_at(file, offset, 16)
        if offset and header[4:8] == MP4_FIRST_BOX:
            offsets.append(offset)
        length = int.from_bytes(header[:4])
        if length == 1:  # a longer length follows the name
            length = int.from_bytes(header[8:])
        offset += length if length >= 8 else size
    return offsets


class _Scan(NamedTuple):
    offsets: tuple[int, ...]
    end: int
    last_bytes: bytes  # if the file still has these before `end`, it has only grown


_scans: OrderedDict[tuple[int, int], _Scan] = OrderedDict()
_scans_lock = threading.Lock()


def _header_offsets(file: BinaryIO, headers: Headers) -> tuple[int, ...]:
    """Scans are remembered, as a long file is opened again for each of its segments, or each time that it grows."""
    status = os.fstat(file.fileno())
    identity = status.st_dev, status.st_ino
    with _scans_lock:
        earlier = _scans.pop(identity, None)
    offsets: set[int] = set()
    scanned = 0
    if earlier and _still_holds(earlier, file, headers):
        offsets.update(earlier.offsets)
        scanned = max(0, earlier.end - LONGEST_HEADER_BYTES)
    for start in range(scanned, status.st_size, SCAN_BYTES):
        data = read_at(file, start, SCAN_BYTES + LONGEST_HEADER_BYTES)
        offsets.update(start + found.start() for header in headers for found in header.finditer(data))
    scan = _Scan(tuple(sorted(offsets)), status.st_size, _bytes_before(file, status.st_size))
    with _scans_lock:
        _scans[identity] = scan
        if len(_scans) > REMEMBERED_FILES:
            _scans.popitem(last=False)
    return scan.offsets


def _still_holds(scan: _Scan, file: BinaryIO, headers: Headers) -> bool:
    starts = (read_at(file, offset, LONGEST_HEADER_BYTES) for offset in scan.offsets)
    headers_remain = all(any(header.match(start) for header in headers) for start in starts)
    return headers_remain and _bytes_before(file, scan.end) == scan.last_bytes


def _bytes_before(file: BinaryIO, end: int) -> bytes:
    return read_at(file, max(0, end - PROOF_BYTES), min(end, PROOF_BYTES))
