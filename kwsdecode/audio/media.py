"""Decoding through PyAV: M4A, video, network streams, and files that libsndfile cannot finish."""

import errno
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.blocks import Blocks
from kwsdecode.audio.urls import hide_secrets
from kwsdecode.errors import InputError, require

NEEDS_EXTRA = "needs kwsdecode's [media] extra"
NETWORK_SECONDS = 15  # without an answer, after which a stream counts as dropped
BLOCK_SAMPLES, LIVE_BLOCK_SAMPLES = 1 << 15, 1920
# Only formats that hold their own audio. FFmpeg's playlist formats would open whatever files or URLs they name.
CONTAINERS = (
    "mov,matroska,avi,asf,mpeg,mpegts,flv,ogg,mp3,aac,loas,ac3,eac3,dts,amr,wav,w64,flac,aiff,caf,au,wv,ape,mxf,"
    "nistsphere,nsv,rm,gsm,g722,dss,voc,tta,shn,mpc,mpc8,oma"
)
FILE_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
LIVE_OPTIONS = {"probesize": "32768", "analyzeduration": "500000"}  # what is probed is heard late
TIMED_CONTAINERS = ("flac", "ogg", "mov", "matroska", "mpegts")  # whose frames say where they belong
JITTER_SECONDS = 0.1  # by which time stamps other than FLAC's jump in a sound file
MAX_GAP_SECONDS = 3600  # a longer jump is a damaged time stamp, not lost audio


def is_installed() -> bool:
    return find_spec("av") is not None


def count_sound_tracks(path: Path) -> int:
    """Zero if the file cannot be opened, which whatever reads it will report."""
    import av

    with suppress(av.FFmpegError), av.open(f"file:{path}", "r", options=FILE_OPTIONS, **_lenient_tags()) as container:
        return len(container.streams.audio)
    return 0


def file_blocks(file: Any, ignore_length: bool = False, track: int = 0) -> Blocks:
    """An open file, or a part of one, from its start. With `ignore_length`, a WAV is read past its header's length."""
    options = FILE_OPTIONS | ({"ignore_length": "1"} if ignore_length else {})
    if isinstance(file, io.FileIO):
        return media_blocks(f"file:{file.name}", options, track=track)
    file.seek(0)
    return media_blocks(file, options, track=track)


def download_blocks(download: Any) -> Blocks:
    """A binary file whose bytes arrive from the network, and are heard as they come."""
    return media_blocks(download, FILE_OPTIONS | LIVE_OPTIONS, is_live=True)


def media_blocks(opened: Any, options: dict[str, str], is_live: bool = False, track: int = 0) -> Blocks:
    """One sound track at SAMPLE_RATE. `opened` is a location for FFmpeg to open, or a binary file."""
    import av

    callbacks = None if isinstance(opened, str) else _Callbacks(opened)
    timeout = NETWORK_SECONDS if is_live and not callbacks else None
    try:
        with av.open(callbacks or opened, "r", options=options, timeout=timeout, **_lenient_tags()) as container:
            require(track < len(container.streams.audio), "it has no sound track")
            frames = _frames(container, container.streams.audio[track], is_live)
            yield from _resampled(frames, LIVE_BLOCK_SAMPLES if is_live else BLOCK_SAMPLES)
    except av.FFmpegError as error:
        if not (callbacks and callbacks.failure):
            cause = f"no answer for {NETWORK_SECONDS} s" if isinstance(error, av.ExitError) else str(error.strerror)
            # PyAV's own error quotes the whole URL, so a traceback must not show it.
            raise InputError(f"cannot be read as audio ({hide_secrets(cause)})") from None
    if callbacks and callbacks.failure:
        raise callbacks.failure


def _lenient_tags() -> dict[str, Any]:
    """Older PyAV refuses a whole recording whose title is not UTF-8, unless it is given this argument."""
    import av

    return {"metadata_errors": "replace"} if "metadata_errors" in (av.open.__doc__ or "") else {}


class _Callbacks:
    """A file for FFmpeg to read. An exception cannot cross FFmpeg, so it ends the file and waits in `failure`."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.failure: BaseException | None = None

    def read(self, count: int) -> bytes:
        return self._guarded(lambda: self._file.read(count), b"")

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._guarded(lambda: self._file.seek(offset, whence), -1)

    def tell(self) -> int:
        return self._file.tell()

    def _guarded(self, call: Callable[[], Any], on_failure: Any) -> Any:
        if self.failure:
            return on_failure
        try:
            return call()
        except BaseException as error:  # Ctrl-C too
            self.failure = error
            return on_failure


def _frames(container: Any, stream: Any, is_live: bool) -> Iterator[Any]:
    """Decoded frames and, as floats between them, the seconds that damage has taken out of a file."""
    import av

    decoded = damaged = 0
    gaps = None if is_live else _Gaps(container.format.name, stream.codec_context.bit_rate)
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
                decoded += 1
            except av.InvalidDataError:  # a broadcast has the odd bad packet, and joined files have tags between them
                frames = []
                damaged += 1
            if gaps and (seconds := gaps.before(packet, frames)):
                yield seconds
            yield from frames
    except OSError as error:
        if error.errno != errno.EIO or (container.size or 0) > 0:  # a server that names no length ends by hanging up
            raise
    require(damaged <= decoded, "cannot be read as audio (most of it is damaged)")


class _Gaps:
    """Measures what damage has taken out of a file, so that later detections keep their times."""

    def __init__(self, format_names: str, bit_rate: int | None) -> None:
        self._format = format_names.partition(",")[0]
        self._bit_rate = bit_rate
        self._next_time = 0.0 if self._format == "flac" else None  # the others may begin in the middle of a broadcast

    def before(self, packet: Any, frames: list[Any]) -> float:
        seconds = 0.0
        if self._format in TIMED_CONTAINERS and frames:
            time = (self._next_time or 0.0) if frames[0].time is None else frames[0].time  # None next to damage
            seconds = 0.0 if self._next_time is None else time - self._next_time
            self._next_time = time + sum(frame.samples / frame.sample_rate for frame in frames)
            if self._format != "flac" and seconds < JITTER_SECONDS:
                return 0.0
        elif self._format == "mp3" and not frames and self._bit_rate:
            data = bytes(packet)
            is_tag = any(tag in data for tag in (b"ID3", b"TAG"))
            seconds = 0.0 if is_tag else 8 * len(data) / self._bit_rate
        return seconds if 1 / SAMPLE_RATE < seconds < MAX_GAP_SECONDS else 0.0


def _resampled(frames: Iterator[Any], block_samples: int) -> Blocks:
    """A broadcast can change its rate and channels between programmes. The first frame's channels are kept."""
    import av

    resampler: Any = None
    form = layout = None

    def blocks(frame: Any) -> Blocks:
        """What the resampler gives for a frame, or for None all that it still holds."""
        for ready in resampler.resample(frame) if resampler else []:
            yield SAMPLE_RATE, ready.to_ndarray().reshape(ready.samples, -1)

    try:
        for frame in frames:
            if isinstance(frame, float):
                yield from blocks(None)
                resampler = form = None
                yield from _silence(frame, len(layout.channels) if layout else 1)
                continue
            frame.pts = None
            layout = layout or frame.layout
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                yield from blocks(None)
                resampler = av.AudioResampler("flt", layout, SAMPLE_RATE, block_samples)
            yield from blocks(frame)
    except av.FFmpegError:
        yield from blocks(None)  # what came before the break is not lost
        raise
    yield from blocks(None)


def _silence(seconds: float, channels: int) -> Blocks:
    samples = round(seconds * SAMPLE_RATE)
    for first in range(0, samples, BLOCK_SAMPLES):
        yield SAMPLE_RATE, np.zeros((min(BLOCK_SAMPLES, samples - first), channels), np.float32)
