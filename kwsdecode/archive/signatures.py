"""Telling whether two files hold the same audio, whatever their names, tags or containers.

A signature has one number for each eighth of a second: the samples' projection on a fixed pattern of signs. It
survives rounding, but not a change of level, a shift or added noise. All of this is part of the stored formats.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.files import read_blocks
from kwsdecode.audio.samples import checked_blocks
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError

STEP_SAMPLES = SAMPLE_RATE // 8
OPENING_STEPS = 480  # in which the first sound is sought
UNSURE_STEPS = 2  # at the end, where a file may be cut in the middle of a frame
QUIETEST_SOUND = 1e-4
TOLERANCE = 6e-5  # about two steps of a 16-bit sample
SILENT = "00000000"  # the opening of audio that has no sound in its first minute
_BITS = np.unpackbits(np.frombuffer(hashlib.shake_128(b"kwsdecode").digest(4 * STEP_SAMPLES), np.uint8))
PATTERNS = ((_BITS.reshape(32, STEP_SAMPLES) * 2.0 - 1) / STEP_SAMPLES**0.5).astype(np.float32)

HEADER_BYTES = 4096
PROBES = 32
PROBE_BYTES = 1024


def blocks_of(source: Source) -> Iterator[np.ndarray]:
    return checked_blocks(read_blocks(source), source.name)


def blocks_until_error(source: Source, errors: list[InputError]) -> Iterator[np.ndarray]:
    """The blocks up to the end or to an error, which is added to `errors`."""
    try:
        yield from filter(len, blocks_of(source))
    except InputError as error:
        errors.append(InputError(str(error)))  # its traceback would keep the reader alive


class Signer:
    """Takes a recording's samples, block by block, and gives its signature and its opening."""

    def __init__(self) -> None:
        self.samples = 0
        self.opening = SILENT  # a hash of the first step with any sound, by which a recording is looked up
        self._rest = np.zeros(0, np.float32)
        self._values = [np.zeros(0, np.float32)]

    @property
    def steps(self) -> int:
        return self.samples // STEP_SAMPLES

    @property
    def knows_opening(self) -> bool:
        return self.opening != SILENT or self.steps >= OPENING_STEPS

    def add(self, samples: np.ndarray) -> None:
        joined = np.concatenate([self._rest, as_floats(samples)])
        whole = len(joined) // STEP_SAMPLES * STEP_SAMPLES
        steps = joined[:whole].reshape(-1, STEP_SAMPLES)
        self._rest = joined[whole:]
        if not self.knows_opening:
            sounds = np.flatnonzero(np.abs(steps[: OPENING_STEPS - self.steps]).max(axis=1) > QUIETEST_SOUND)
            if len(sounds):
                self.opening = np.packbits(PATTERNS @ steps[sounds[0]] > 0).tobytes().hex()
        self._values.append(steps @ PATTERNS[0])
        self.samples += len(samples)

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Add each block on its way to another reader."""
        for block in blocks:
            self.add(block)
            yield block

    def take(self) -> np.ndarray:
        """The part of the signature that has not been taken yet. The last steps are always held back."""
        values = np.concatenate(self._values, dtype="<f4")
        self._values = [values[-UNSURE_STEPS:]]
        return values[:-UNSURE_STEPS]


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two signatures are of the same audio, as far as the shorter one goes."""
    steps = min(len(first), len(second))
    return np.allclose(first[:steps], second[:steps], rtol=0, atol=TOLERANCE)


class FileState(NamedTuple):
    """What the file system knows of a file. It changes when the file is written, renamed, replaced or made readable."""

    size: int
    modified: int  # nanoseconds
    changed: int
    inode: int


def file_state(file: Path) -> FileState:
    try:
        status = file.stat()
    except OSError:
        return FileState(-1, -1, -1, -1)
    return FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def is_there(file: Path) -> bool:
    """Unlike Path.exists, this does not fail in a folder that may not be read."""
    return file_state(file).size >= 0


def is_absent(path: Path) -> bool:
    """A broken link is not absent, and neither is a file in a folder that may not be read."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def byte_digest(file: Path, size: int) -> str:
    """A quick hash of probes into a file's first `size` bytes. It leaves out the header, which a recorder rewrites."""
    digest = hashlib.sha256()
    with suppress(OSError), file.open("rb", buffering=0) as stream:
        for probe in range(PROBES + 1 if size > HEADER_BYTES + PROBE_BYTES else 0):
            stream.seek(HEADER_BYTES + (size - HEADER_BYTES - PROBE_BYTES) * probe // PROBES)
            digest.update(stream.read(PROBE_BYTES))
    return digest.hexdigest()[:16]
