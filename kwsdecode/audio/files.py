"""Finding recordings, and reading them whole or block by block."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.blocks import after
from kwsdecode.audio.convert import Converter
from kwsdecode.audio.mixtures import mixture_blocks
from kwsdecode.audio.pcm import TELEPHONE_FORMS
from kwsdecode.audio.readers import decode
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require
from kwsdecode.storage import files_below, first_bytes

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".mka", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".flv", ".f4v"}
VIDEO_SUFFIXES |= {".ogv", ".ts", ".m2ts", ".mts", ".mxf", ".asf", ".vob", ".3gp", ".3g2", ".rm"}
AUDIO_SUFFIXES = VIDEO_SUFFIXES.union(
    TELEPHONE_FORMS,
    ".wav .wave .bwf .rf64 .w64 .flac .mp3 .mp2 .mpga .ogg .oga .opus .spx .aif .aiff .aifc .au .snd .caf".split(),
    ".sph .nist .m4a .m4b .aac .wma .amr .awb .3ga .ac3 .eac3 .dts .weba .wv .ape .tta .shn .mpc .oma .ra".split(),
    ".gsm .g722 .dss .voc".split(),
)
AUDIO_START = re.compile(
    rb"RIFF....WAVE|FORM....AIF|fLaC|OggS|ID3[\2-\4]|#!AMR|NIST_1A|....ftyp(M4A|mp4|isom)", re.DOTALL
)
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
    """The audio files below a folder, in order, and any subfolders that cannot be listed."""
    return files_below(folder, lambda path: is_audio(path, suffixes))


def is_audio(path: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> bool:
    """A file is known by its suffix or, if it is named like `voicemail` or `call.wav.1`, by its first bytes."""
    if path.name.startswith("."):
        return False
    if any(map(str.isalpha, path.suffix)):
        return path.suffix.lower() in suffixes
    return AUDIO_START.match(first_bytes(path, 12)) is not None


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
