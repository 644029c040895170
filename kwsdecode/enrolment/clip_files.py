"""What enrolling a keyword and a voice share: reading a user's clips, and keeping them in one file."""

import json
import math
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE, as_floats
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.samples import checked_samples
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require
from kwsdecode.lang.keyword import MOST_CHARACTERS
from kwsdecode.storage import damage_reported, replacing

MOST_CLIPS = 50
MOST_HEADER_BYTES = 1 << 20
KINDS = {"keyword": "an enrolled keyword", "voice": "an enrolled voice"}

Clip = str | Path | np.ndarray


def require_name(name: str) -> None:
    require(name.isprintable() and 0 < len(name.strip()) <= MOST_CHARACTERS, f"{name[:30]!r} cannot be a name")


def clips_of(
    clips: Iterable[Clip], most_seconds: int, trim: Callable[[np.ndarray], np.ndarray]
) -> tuple[list[str], list[np.ndarray]]:
    """Read and trim a user's clips. Returns a label for each, to use in messages, and its float samples."""
    listed = [clips] if isinstance(clips, str | Path) else list(clips)
    require(0 < len(listed) <= MOST_CLIPS, f"enrolment takes from 1 to {MOST_CLIPS} clips, not {len(listed)}")
    labels = [f"clip {n}" if isinstance(clip, np.ndarray) else str(clip) for n, clip in enumerate(listed, 1)]
    kept = []
    for clip, label in zip(listed, labels, strict=True):
        is_file = isinstance(clip, str | Path)
        samples = read_audio(replace(Source.of(label), duration=most_seconds + 1)) if is_file else np.asarray(clip)
        try:
            require(samples.size <= most_seconds * SAMPLE_RATE, f"it lasts over {most_seconds} s")
            kept.append(trim(as_floats(checked_samples(samples))))
        except InputError as error:
            raise InputError(f"{label}: {error}") from error
    return labels, kept


def as_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples * INT16_SCALE).astype(np.int16)


def save_clips(path: Path, header: dict[str, Any], clips: Sequence[np.ndarray]) -> None:
    arrays: dict = {f"clip{n}": clip for n, clip in enumerate(clips)}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.array(json.dumps(header | {"clips": len(clips)})), **arrays)


def load_clips(
    path: Path, kind: str, version: int, most_seconds: int, is_whole: Callable[[np.ndarray], Any]
) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The header and the int16 clips that `save_clips` wrote. Each clip must fit `most_seconds` and `is_whole`."""
    require(path.is_file(), f"{path}: no such file")
    with damage_reported(path, KINDS[kind]), zipfile.ZipFile(path) as archive:
        header = json.loads(str(_read_array(archive, "header", MOST_HEADER_BYTES)))
        found = header["kind"] if "kind" in header else "keyword"  # noqa: SIM401 (a header may be no mapping)
        require(found == kind, f"{path} is {KINDS[found]}, not {KINDS[kind]}")
        require(header["format_version"] <= version, f"{path}: this format needs a newer kwsdecode")
        most_bytes = most_seconds * SAMPLE_RATE * np.dtype(np.int16).itemsize
        clips = [_read_array(archive, f"clip{n}", most_bytes) for n in range(min(header["clips"], MOST_CLIPS))]
        if not (clips and all(clip.dtype == np.int16 and clip.ndim == 1 and is_whole(clip) for clip in clips)):
            raise ValueError("its clips are not as `enroll` writes them")
        if not isinstance(header.get("text"), str | None):
            raise ValueError("its text is not a string")
        return header | {"name": str(header["name"])}, clips


def _read_array(archive: zipfile.ZipFile, name: str, most_bytes: int) -> np.ndarray:
    """One array of an .npz file. Its stated size is checked first, as NumPy would allocate whatever a file claims."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if not 0 <= math.prod(shape) * dtype.itemsize <= most_bytes:
            raise ValueError(f"its {name} is longer than any that `enroll` writes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
