"""Decoding through PyAV: M4A, video, network streams, and files that libsndfile cannot finish."""

import errno
import io
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.blocks import Blocks
from kwsdecode.audio.losses import Gaps, Losses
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
FIRST_TRACK_WARNING = "%s: only the first of its %d sound tracks is read"
log = logging.getLogger(__name__)


def is_installed() -> bool:
    return find_spec("av") is not None


def count_sound_tracks(path: Path) -> int:
    """Zero if the file cannot be opened, which whatever reads it will report."""
    import av

    with suppress(av.FFmpegError), av.open(f"file:{path}", "r", options=FILE_OPTIONS, **_lenient_tags()) as container:
        return len(container.streams.audio)
    return 0


def file_blocks(file: Any, ignore_length: bool = False, track: int = 0, name: str | None = None) -> Blocks:
    """An open file, or a part of one, from its start. With `ignore_length`, a WAV is read past its header's length.

    Damage is reported under `name`. A caller that reports it itself gives no name.
    """
    options = FILE_OPTIONS | ({"ignore_length": "1"} if ignore_length else {})
    if isinstance(file, io.FileIO):
        return media_blocks(f"file:{file.name}", options, name, track=track)
    file.seek(0)
    return media_blocks(file, options, name, track=track)


def download_blocks(download: Any, name: str) -> Blocks:
    """A binary file whose bytes arrive from the network, and are heard as they come."""
    return media_blocks(download, FILE_OPTIONS | LIVE_OPTIONS, name, is_live=True)


def media_blocks(
    opened: Any, options: dict[str, str], name: str | None, is_live: bool = False, track: int = 0
) -> Blocks:
    """One sound track at SAMPLE_RATE. `opened` is a location for FFmpeg to open, or a binary file."""
    import av

    callbacks = None if isinstance(opened, str) else _Callbacks(opened)
    timeout = NETWORK_SECONDS if is_live and not callbacks else None
    try:
        with av.open(callbacks or opened, "r", options=options, timeout=timeout, **_lenient_tags()) as container:
            require(track < len(container.streams.audio), "it has no sound track")
            if is_live and len(container.streams.audio) > 1:
                log.warning(FIRST_TRACK_WARNING, name, len(container.streams.audio))
            frames = _frames(container, container.streams.audio[track], is_live, None if is_live else name)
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


def _frames(container: Any, stream: Any, is_live: bool, name: str | None) -> Iterator[Any]:
    """Decoded frames and, as floats between them, the seconds that damage has taken out of a file."""
    import av

    decoded = damaged = 0
    gaps = None if is_live else Gaps(container.format.name, stream.codec_context.bit_rate)
    losses = Losses(container, stream, name) if name else None
    try:
        for packet in container.demux() if losses and losses.needs_other_tracks else container.demux(stream):
            if losses and packet.stream.index != stream.index:
                losses.note_other(packet)
                continue
            try:
                frames = packet.decode()
                decoded += 1
            except av.InvalidDataError:  # a broadcast has the odd bad packet, and joined files have tags between them
                frames = []
                damaged += 1
                if losses:
                    losses.note_undecodable(packet)
            seconds = gaps.before(packet, frames) if gaps else 0.0
            if losses and frames:
                losses.note_decoded(frames, seconds)
            if seconds:
                yield seconds
            yield from frames
    except OSError as error:
        if error.errno != errno.EIO or (container.size or 0) > 0:  # a server that names no length ends by hanging up
            raise
    require(damaged <= decoded, "cannot be read as audio (most of it is damaged)")
    if losses:
        losses.require_end()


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
    except (av.FFmpegError, InputError):
        yield from blocks(None)  # what came before the break is not lost
        raise
    yield from blocks(None)


def _silence(seconds: float, channels: int) -> Blocks:
    samples = round(seconds * SAMPLE_RATE)
    for first in range(0, samples, BLOCK_SAMPLES):
        yield SAMPLE_RATE, np.zeros((min(BLOCK_SAMPLES, samples - first), channels), np.float32)
