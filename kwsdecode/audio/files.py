"""Finding recordings, and reading them whole or block by block."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.convert import Converter
from kwsdecode.audio.readers import decode
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".sph", ".w64"}
AUDIO_SUFFIXES |= {".m4a", ".m4b", ".aac", ".wma", ".amr", ".3gp", ".mp2", ".ac3", ".mka"}
AUDIO_SUFFIXES |= {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".flv", ".ogv", ".ts"}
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
    for (rate, channels), pairs in groupby(decode(source), lambda pair: (pair[0], pair[1].shape[1])):
        require(rate >= LEAST_RATE, f"its sample rate is only {rate} Hz")
        picked = list(source.channels or range(channels))
        require(max(picked) < channels, f"it has {channels} channels, fewer than its manifest says")
        converter = Converter(rate, len(picked), apart)
        for _, block in pairs:
            yield converter.convert(block[:, picked] if source.channels else block)
        yield converter.finish()


def read_blocks(location: str | Path | Source) -> Iterator[np.ndarray]:
    """The same, mixed to one channel."""
    return (block[:, 0] for block in read_channels(location, apart=False))


def read_audio(location: str | Path | Source) -> np.ndarray:
    """A whole recording, as floats."""
    return np.concatenate([*map(as_floats, chain([np.zeros(0, np.float32)], read_blocks(location)))])


def audio_files_in(folder: Path) -> list[Path]:
    inside = (p for p in folder.rglob("*") if p.suffix.lower() in AUDIO_SUFFIXES and not p.name.startswith("."))
    return sorted(path for path in inside if not path.is_dir())


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """Return the given files, and the audio files below the given folders."""
    found = []
    for path in paths:
        if path.is_dir():
            if not (inside := audio_files_in(path)):
                raise InputError(f"{path}: no audio files in this folder")
            found += inside
        else:
            found.append(path)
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
