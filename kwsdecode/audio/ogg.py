"""Finding damage in an Ogg file (RFC 3533). libsndfile drops bad pages silently, which would make later times early."""

import zlib
from typing import Any

from kwsdecode.audio.parts import read_at

PAGE_START = b"OggS"
HEADER_BYTES = 27  # the last is the length of the table of segment sizes that follows
CHECKSUM = slice(22, 26)
END_OF_STREAM = 4  # a flag in the header's sixth byte
MAX_PAGE_BYTES = HEADER_BYTES + 255 + 255 * 255
READ_BYTES = 1 << 20
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def has_damaged_page(file: Any) -> bool:
    """A last page that is merely cut short does not count, and neither does a tag after the end."""
    offset = 0
    while data := read_at(file, offset, READ_BYTES + MAX_PAGE_BYTES):
        start = 0
        while start < READ_BYTES:
            table_start = start + HEADER_BYTES
            if table_start > len(data):
                return False
            table_end = table_start + data[table_start - 1]
            end = table_end + sum(data[table_start:table_end])
            if not data.startswith(PAGE_START, start):
                return True
            if end > len(data):
                return False
            if not _checksum_holds(data[start:end]):
                return True
            if data[start + 5] & END_OF_STREAM:
                return False
            start = end
        offset += start
    return False


def _checksum_holds(page: bytes) -> bool:
    """Ogg's CRC is zlib's with the bits of every byte reversed, and without zlib's inversions at the start and end."""
    blanked = page[: CHECKSUM.start] + bytes(4) + page[CHECKSUM.stop :]
    checksum = zlib.crc32(blanked.translate(REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(REVERSED_BITS) == page[CHECKSUM]
