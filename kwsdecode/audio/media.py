"""M4A, video and network streams, through PyAV."""

import errno
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.urls import hide_secrets
from kwsdecode.errors import InputError

NEEDS_EXTRA = "needs kwsdecode's [media] extra"
NETWORK_SECONDS = 15  # without an answer, after which a stream counts as dropped
BLOCK_SAMPLES, LIVE_BLOCK_SAMPLES = 1 << 15, 1920
# A playlist names further files or URLs. So a file may not reach the network, nor a stream the disk.
URL_OPTIONS = {"protocol_whitelist": "http,https,httpproxy,tcp,tls,udp,rtp,rtsp,rtmp,rtmps,crypto"}
URL_OPTIONS |= {"probesize": "32768", "analyzeduration": "500000"}  # what is probed is heard late
CONTAINERS = "mov,matroska,avi,asf,mpeg,mpegts,flv,ogg,mp3,aac,ac3,eac3,amr,wav,w64,flac,aiff,caf,au,wv,ape,mxf"
FILE_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS + ",nistsphere"}


def is_installed() -> bool:
    return find_spec("av") is not None


def decode_media(location: str, is_url: bool) -> Iterator[tuple[int, np.ndarray]]:
    """The first sound track, as its rate and blocks [samples, channels]."""
    if not is_installed():
        raise InputError(f"reading it {NEEDS_EXTRA}")
    import av

    opened, options = (location, URL_OPTIONS) if is_url else (f"file:{location}", FILE_OPTIONS)
    try:
        with av.open(opened, options=options, timeout=NETWORK_SECONDS if is_url else None) as container:
            if not container.streams.audio:
                raise InputError("it has no sound track")
            for frame in _resampled(_frames(container), LIVE_BLOCK_SAMPLES if is_url else BLOCK_SAMPLES):
                yield SAMPLE_RATE, frame.to_ndarray().reshape(frame.samples, -1)
    except av.FFmpegError as error:
        cause = f"no answer for {NETWORK_SECONDS} s" if isinstance(error, av.ExitError) else error.strerror
        # PyAV's own error quotes the whole URL, so a traceback must not show it.
        raise InputError(f"cannot be read as audio ({hide_secrets(str(cause))})") from None


def _frames(container: Any) -> Iterator[Any]:
    import av

    decoded = damaged = 0
    try:
        for packet in container.demux(audio=0):
            try:
                yield from packet.decode()
                decoded += 1
            except av.InvalidDataError:  # a broadcast has the odd bad packet, and joined files have tags between them
                damaged += 1
    except OSError as error:
        if error.errno != errno.EIO or (container.size or 0) > 0:  # a server that names no length ends by hanging up
            raise
    if damaged > decoded:
        raise InputError("cannot be read as audio (most of it is damaged)")


def _resampled(frames: Iterator[Any], block_samples: int) -> Iterator[Any]:
    """A broadcast can change its rate and channels between programmes."""
    import av

    resampler, form, layout = None, None, None
    try:
        for frame in frames:
            frame.pts, layout = None, layout or frame.layout
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)) or not resampler:
                yield from resampler.resample(None) if resampler else ()
                resampler = av.AudioResampler("flt", layout, SAMPLE_RATE, block_samples)
            yield from resampler.resample(frame)
    except av.FFmpegError:
        yield from resampler.resample(None) if resampler else ()  # what came before the break is not lost
        raise
    yield from resampler.resample(None) if resampler else ()
