"""Finding recordings, and reading them whole or block by block."""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.blocks import after
from kwsdecode.audio.convert import Converter
from kwsdecode.audio.mixtures import mixture_blocks
from kwsdecode.audio.readers import decode
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".sph", ".w64"}
AUDIO_SUFFIXES |= {".m4a", ".m4b", ".aac", ".wma", ".amr", ".3gp", ".mp2", ".ac3", ".mka"}
AUDIO_SUFFIXES |= {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".flv", ".ogv", ".ts"}
AUDIO_SUFFIXES |= {".wave", ".bwf", ".rf64", ".aifc", ".snd", ".nist", ".wv", ".ape", ".spx", ".mpga", ".weba", ".eac3"}
AUDIO_SUFFIXES |= {".awb", ".3ga", ".3g2", ".m2ts", ".mts", ".mxf", ".asf", ".vob"}
SYSTEM_FOLDERS = {"lost+found", "System Volume Information", ".Trashes", ".Spotlight-V100", ".fseventsd"}  # on disks
LEAST_RATE = 2000  # a lower one is a broken header, and would swell into hours of nothing


def read_channels(location: str | Path | Source, apart: bool = True) -> Iterator[np.ndarray]:
    """Blocks [samples, channels] at SAMPLE_RATE, in constant memory: int16 if it is that already, else float32."""
    source = Source.of(location)
    left = None if source.duration is None else round(source.duration * SAMPLE_RATE)
    try:
        for block in _converted(source, apart):
            yield block[:left]
            if left is not None and (left := left - len(block)) <= 0:
                return
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error
    except OSError as error:
        raise InputError(f"{source.name}: {(error.strerror or 'cannot be read').lower()}") from error


def _converted(source: Source, apart: bool) -> Iterator[np.ndarray]:
    stored = after(source.start, mixture_blocks(source, read_blocks)) if source.kind == "mixture" else decode(source)
    for (rate, channels), pairs in groupby(stored, lambda pair: (pair[0], pair[1].shape[1])):
        require(rate >= LEAST_RATE, f"its sample rate is only {rate} Hz")
        picked = source.picked_channels(channels)
        require(max(picked) < channels, f"it has {channels} channels, fewer than its list says")
        converter = Converter(rate, len(picked), apart and not source.is_mono)
        for _, block in pairs:
            yield converter.convert(block if picked == list(range(channels)) else block[:, picked])
        yield converter.finish()


def read_blocks(location: str | Path | Source) -> Iterator[np.ndarray]:
    """Blocks of samples at SAMPLE_RATE, mixed to one channel, in constant memory."""
    return (block[:, 0] for block in read_channels(location, apart=False))


def read_audio(location: str | Path | Source) -> np.ndarray:
    """A whole recording, as floats."""
    return np.concatenate([*map(as_floats, chain([np.zeros(0, np.float32)], read_blocks(location)))])


def audio_files_in(folder: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> list[Path]:
    """The audio files below a folder, in order. Links to folders are followed, and each folder is searched once.

    A subfolder that cannot be listed, or a link that leads nowhere, is listed in its files' place. Whatever tries to
    read it then reports it like any other unreadable file.
    """
    found = []
    searched = {_identity(parent) for parent in folder.resolve().parents}  # a link upwards would take in everything
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        try:
            if (identity := _identity(current)) in searched:
                continue
            searched.add(identity)
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError:
            if current.name not in SYSTEM_FOLDERS and (current != folder or folder.is_dir()):
                found.append(current)
            continue
        for entry in entries:
            path = current / entry.name
            is_hidden = entry.name.startswith(".")
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and _may_lead_to_folder(path):
                waiting.append(path)  # last, so that a folder which is also reached directly keeps its own name
            elif path.suffix.lower() in suffixes and not is_hidden:
                found.append(path)
    return sorted(found)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _may_lead_to_folder(link: Path) -> bool:
    """A broken link with no suffix probably leads to a disk that is not mounted."""
    try:
        return stat.S_ISDIR(link.stat().st_mode)
    except OSError:
        return not link.suffix and not link.name.startswith(".")


def find_audio(paths: Iterable[Path], suffixes: Collection[str] = AUDIO_SUFFIXES) -> list[Path]:
    """The given files, and the audio files below the given folders."""
    found = []
    for path in paths:
        inside = audio_files_in(path, suffixes) if path.is_dir() else [path]
        require(bool(inside), f"{path}: no audio files in this folder")
        found += inside
    return found


def speech_span(samples: np.ndarray, margin_seconds: float) -> slice:
    """Where a clip comes within 30 dB of its loudest for 60 ms or more, so that clicks do not count."""
    frame = SAMPLE_RATE // 50
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame).astype(np.float32)
    if len(frames) < 3:
        return slice(0, len(samples))
    energy = frames.var(axis=1)
    sustained = np.minimum(np.minimum(energy[:-2], energy[1:-1]), energy[2:])
    loud = np.flatnonzero(sustained >= sustained.max() / 1000)
    margin = int(margin_seconds * SAMPLE_RATE)
    return slice(max(0, int(loud[0]) * frame - margin), min(len(samples), (int(loud[-1]) + 3) * frame + margin))
