"""Finding where files, of one format or of several, were joined end to end.

A recording ends at the length that its header declares if another begins there. Otherwise it ends at the next header.
"""

import os
import re
import threading
from collections import OrderedDict
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np

from kwsdecode.audio.parts import WAV_HEADER, Part, declared_wav_bytes, read_at

# How a file of each format begins. None of these occurs in samples by chance.
HEADERS = {
    "WAV": WAV_HEADER.pattern,
    "FLAC": rb"fLaC[\x00\x80]\x00\x00\x22",
    "AIFF": rb"FORM....AIF[FC]",
    "RF64": rb"RF64....WAVE",
    "W64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
    "AU": rb"\.snd\x00\x00\x00",
    "CAF": rb"caff\x00\x01\x00\x00",
    "NIST": rb"NIST_1A\n",
    "OGG": rb"OggS\x00\x02\x00{8}",
    "MP4": rb"\x00\x00..ftyp[\w ]{4}",
    "MATROSKA": rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86]",
    "ASF": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "AVI": rb"RIFF....AVI ",
    "AMR": rb"#!AMR(?:-WB)?\n",
}
HEADER = re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), each) for name, each in HEADERS.items()), re.DOTALL)
HEADER_BYTES = 32
MARKERS = (
    *b"RIFF fLaC FORM RF64 riff .snd caff NIST OggS ftyp #!AM \x1a\x45\xdf\xa3 \x30\x26\xb2\x75".split(),
    *(b"ID3\2", b"ID3\3", b"ID3\4"),
)
ID3_TAG = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.DOTALL)
MOST_TAGS_IN_A_ROW = 4
MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
FOREIGN_BLOCKS = (b"riff", b"aiff", b"w64 ")  # in which a FLAC file keeps the header of the file that it was made from
OWN_HEADER_BYTES = {"OGG": 512, "MATROSKA": 8192}  # in which the header of a track looks like that of a file
UNSCANNED = (None, "ASF", "AVI")

# MP3 and bare AAC have no header, and are known by a row of frames. Only compressed audio never has one by chance.
SYNC_WORDS = {
    "MP3": tuple(bytes([0xFF, each]) for each in b"\xe2\xe3\xf2\xf3\xfa\xfb"),
    "AAC": (b"\xff\xf1", b"\xff\xf9"),
}
COMPRESSED = ("FLAC", "OGG", "MP3", "AAC", "AMR")
FRAMES_IN_A_ROW = 5
MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
MPEG1_RATES = (44100, 48000, 32000, 0)

SCAN_BYTES = 1 << 16
PROOF_BYTES = 1 << 10
RESCANNED_BYTES = 1 << 14  # of a file that has grown, as a header or a row of frames may have been incomplete
REMEMBERED_FILES = 256


class _Scan(NamedTuple):
    starts: tuple[int, ...]
    end: int
    proof: list[bytes]  # if the file still has these bytes, it has only grown


_scans: OrderedDict[tuple[int, int], _Scan] = OrderedDict()
_scans_lock = threading.Lock()


def joined_parts(file: BinaryIO) -> list[Part]:
    """The recordings that were joined end to end to make this file. The list is empty for an ordinary file.

    Scans are remembered, as a long file is opened again for each of its segments, or each time that it grows.
    """
    status = os.fstat(file.fileno())
    identity = status.st_dev, status.st_ino
    with _scans_lock:
        earlier = _scans.pop(identity, None)
    starts = [0]
    scanned = 0
    if earlier and earlier.proof == _proof(file, earlier.starts, earlier.end):
        starts = list(earlier.starts)
        scanned = earlier.end - RESCANNED_BYTES
    while start := _next_start(file, starts[-1], scanned, status.st_size):
        starts.append(start)
    scan = _Scan(tuple(starts), status.st_size, _proof(file, tuple(starts), status.st_size))
    with _scans_lock:
        _scans[identity] = scan
        if len(_scans) > REMEMBERED_FILES:
            _scans.popitem(last=False)
    return [Part(file, start, end) for start, end in pairwise([*starts, status.st_size])] if len(starts) > 1 else []


def _proof(file: BinaryIO, starts: tuple[int, ...], end: int) -> list[bytes]:
    """A recorder rewrites the length that follows a header's first four bytes."""
    last_bytes = read_at(file, max(0, end - PROOF_BYTES), min(end, PROOF_BYTES))
    return [*(read_at(file, start, 4) for start in starts), last_bytes]


def _next_start(file: BinaryIO, start: int, scanned: int, size: int) -> int | None:
    """Where the recording after the one at `start` begins. No header lies between `start` and `scanned`."""
    start = _past_tags(file, start)
    own_format = _format_at(file, start)
    end = _declared_end(file, start, own_format, size)
    if end == size:
        return None
    if start < end < size and _format_at(file, end):
        return end
    if own_format in UNSCANNED:
        return None
    if own_format == "MP4" or (own_format == "MATROSKA" and start < end < size):  # which may enclose other formats
        scanned = max(scanned, end)
    markers = MARKERS
    if own_format in COMPRESSED:
        markers += tuple(word for name, words in SYNC_WORDS.items() if name != own_format for word in words)
    for first in range(max(scanned, start + OWN_HEADER_BYTES.get(own_format or "", 1)), size, SCAN_BYTES):
        for offset in _marker_offsets(file, first, markers):
            if offset > start and _begins_recording(file, offset, own_format):
                return offset
    return None


def _marker_offsets(file: BinaryIO, first: int, markers: tuple[bytes, ...]) -> list[int]:
    """Looking each pair of bytes up in a table finds all the markers in the time that a search for two would take."""
    data = read_at(file, first, SCAN_BYTES + HEADER_BYTES)
    may_begin = np.zeros(1 << 16, bool)
    may_begin[[int.from_bytes(marker[:2], "little") for marker in markers]] = True
    pairs: np.ndarray = np.ndarray(max(0, len(data) - 1), "<u2", data, strides=(1,))
    found = [at for at in np.flatnonzero(may_begin.take(pairs)).tolist() if data.startswith(markers, at)]
    return [first + at - (4 if data.startswith(b"ftyp", at) else 0) for at in found]  # an MP4 box's length comes first


def _begins_recording(file: BinaryIO, offset: int, own_format: str | None) -> bool:
    """MP3 files that were joined are decoded as one, and so are AAC files."""
    found = _format_at(file, offset)
    if not found or (found == own_format and found in SYNC_WORDS):
        return False
    return own_format != "FLAC" or read_at(file, max(0, offset - 4), 4) not in FOREIGN_BLOCKS


def _past_tags(file: BinaryIO, offset: int) -> int:
    """An ID3 tag's header is ten bytes, of which the last four hold seven bits each of the length that follows."""
    for _ in range(MOST_TAGS_IN_A_ROW):
        if not (tag := ID3_TAG.match(read_at(file, offset, 10))):
            break
        offset += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[0][6:])))
    return offset


def _format_at(file: BinaryIO, offset: int) -> str | None:
    offset = _past_tags(file, offset)
    if header := HEADER.match(read_at(file, offset, HEADER_BYTES)):
        return header.lastgroup
    sync = read_at(file, offset, 2)
    for _ in range(FRAMES_IN_A_ROW):
        frame = read_at(file, offset, 6).ljust(6, b"\0")
        length = _frame_bytes(frame)
        if not length or frame[0] != sync[0] or frame[1] | 1 != sync[1] | 1:  # the last bit says if it has a checksum
            return None
        offset += length
    return "MP3" if sync in SYNC_WORDS["MP3"] else "AAC"


def _frame_bytes(frame: bytes) -> int:
    """The length of the MP3 or ADTS frame that begins with these bytes, or zero if none does."""
    if frame[:2] in SYNC_WORDS["AAC"]:
        return int.from_bytes(frame[3:6]) >> 5 & 0x1FFF
    if frame[:2] not in SYNC_WORDS["MP3"]:
        return 0
    slowing = {3: 1, 2: 2, 0: 4}[frame[1] >> 3 & 3]  # of MPEG 1's sample rates, in MPEG 1, 2 and 2.5
    rate = MPEG1_RATES[frame[2] >> 2 & 3] // slowing
    kilobits = (MPEG1_KILOBITS if slowing == 1 else MPEG2_KILOBITS)[frame[2] >> 4]
    samples = 1152 if slowing == 1 else 576
    padding = frame[2] >> 1 & 1
    return samples * kilobits * 125 // rate + padding if rate and kilobits else 0


def _declared_end(file: BinaryIO, start: int, audio_format: str | None, size: int) -> int:
    """Where the recording says that it ends, which may be wrong, or `start` if it does not say."""
    header = read_at(file, start, HEADER_BYTES)
    match audio_format:
        case "WAV" | "AVI":
            return start + declared_wav_bytes(file, start)
        case "AIFF":
            return start + 8 + int.from_bytes(header[4:8])
        case "AU":
            return start + int.from_bytes(header[4:8]) + int.from_bytes(header[8:12])
        case "W64":
            return start + int.from_bytes(header[16:24], "little")
        case "RF64":
            return start + 8 + int.from_bytes(header[20:28], "little")
        case "MP4":
            return _mp4_end(file, start, size)
        case "MATROSKA":
            return _matroska_end(file, start)
    return start


def _mp4_end(file: BinaryIO, offset: int, size: int) -> int:
    """An MP4 or M4A file is a row of boxes, each of which begins with its length and its name."""
    while True:
        header = read_at(file, offset, 16)
        length = int.from_bytes(header[:4])
        if length == 1:  # a longer length follows the name
            length = int.from_bytes(header[8:])
        offset += length if length >= 8 else size
        if offset >= size or _format_at(file, offset):
            return min(offset, size)


def _matroska_end(file: BinaryIO, start: int) -> int:
    """All but its header is one segment. The first bit that is set in the segment's length says how wide that is."""
    before, _, rest = read_at(file, start, 128).partition(MATROSKA_SEGMENT)
    if not rest:
        return start
    width = 9 - rest[0].bit_length()
    length = int.from_bytes(rest[:width]) & ((1 << 7 * width) - 1)
    return start + len(before) + len(MATROSKA_SEGMENT) + width + length
