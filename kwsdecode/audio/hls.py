"""HTTP Live Streaming (RFC 8216): a playlist of short segments, which grows for as long as the broadcast lasts."""

import base64
import io
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import NamedTuple
from urllib.parse import urljoin

from kwsdecode.audio import media
from kwsdecode.audio.blocks import Blocks
from kwsdecode.audio.urls import public_url
from kwsdecode.audio.web import Download, Session
from kwsdecode.errors import InputError, require

MAX_PLAYLIST_BYTES = 1 << 24
MAX_SEGMENT_BYTES = 1 << 28
LIVE_START_SEGMENTS = 3  # from the end of a live playlist, as the standard advises
STALLED_SEGMENTS = 3  # a live playlist that gains nothing for this many segments' time has dropped
ATTRIBUTE = re.compile(r'([A-Z0-9-]+)=(?:"([^"]*)"|([^,]*))')
AUDIO_CODEC = re.compile(r"mp4a|mp3|ac-[34]|ec-3|opus|flac|alac", re.IGNORECASE)
log = logging.getLogger(__name__)


class Resource(NamedTuple):
    url: str
    start: int = 0  # bytes
    length: int | None = None
    key_url: str | None = None  # if it is encrypted
    iv: str | None = None  # in hexadecimal


@dataclass(frozen=True)
class Segment:
    number: int = 0
    content: Resource = Resource("")
    header: Resource | None = None  # that fragmented MP4 needs first
    breaks: int = 0  # discontinuities before it, across which the encoding may change


@dataclass
class MediaPlaylist:
    segments: list[Segment] = field(default_factory=list)
    segment_seconds: float = 10.0
    has_ended: bool = False


def playlist_text(download: Download) -> str:
    return download.read_whole(MAX_PLAYLIST_BYTES).decode("utf-8-sig", "replace")


def is_hls(text: str) -> bool:
    return re.search(r"^#EXT-X-(TARGETDURATION|STREAM-INF|MEDIA-SEQUENCE)", text, re.MULTILINE) is not None


def hls_blocks(session: Session, url: str, text: str) -> Blocks:
    """The audio of the playlist `text`, which came from `url`."""
    name = public_url(url) if url else "the playlist"
    if variant := _audio_variant(text, name):
        url = urljoin(url, variant)
        playlist = _fetch_playlist(session, url)
    else:
        playlist = _parse(url, text)
    fetcher = _Fetcher(session)
    for (header, _), run in groupby(_segments(session, url, playlist), lambda each: (each.header, each.breaks)):
        resources = chain([header] if header else [], (segment.content for segment in run))
        yield from media.download_blocks(_Joined(map(fetcher.fetch, resources)), name)


def _tags(text: str) -> Iterator[tuple[str, str]]:
    """Each line as a tag's name and its value. A URL has no name."""
    for line in filter(None, map(str.strip, text.splitlines())):
        name, _, value = line.partition(":")
        yield (name.removeprefix("#EXT-X-"), value) if line.startswith("#") else ("", line)


def _attributes(value: str) -> dict[str, str]:
    return {name: quoted or bare.strip() for name, quoted, bare in ATTRIBUTE.findall(value)}


def _audio_variant(text: str, stream_name: str) -> str | None:
    """Of a master playlist, the one variant to download: the best that is sound alone, or else the smallest video."""
    variants: list[dict[str, str]] = []
    renditions = []
    for name, value in _tags(text):
        if name == "STREAM-INF":
            variants.append(_attributes(value))
        elif name == "MEDIA" and _attributes(value).get("TYPE") == "AUDIO":
            renditions.append(_attributes(value))
        elif not name and variants:
            variants[-1].setdefault("URI", value)
    if not variants:
        return None
    best = max(variants, key=_preference)
    group = [each for each in renditions if each.get("GROUP-ID") == best.get("AUDIO")]
    rendition = max(group, key=lambda each: each.get("DEFAULT") == "YES", default={})
    if len(group) > 1:
        chosen = rendition.get("NAME", "default")
        log.warning("%s: of its %d sound tracks, only %a is read", stream_name, len(group), chosen)
    return rendition.get("URI") or best.get("URI")


def _preference(variant: dict[str, str]) -> tuple[bool, bool, int]:
    codecs = [codec for codec in variant.get("CODECS", "").split(",") if codec]
    sound = [codec for codec in codecs if AUDIO_CODEC.search(codec)]
    has_sound = bool(sound) or not codecs or "AUDIO" in variant
    is_sound_alone = sound == codecs and "RESOLUTION" not in variant
    bandwidth = int(variant["BANDWIDTH"]) if variant.get("BANDWIDTH", "").isdecimal() else 0
    return has_sound, is_sound_alone, bandwidth if is_sound_alone and codecs else -bandwidth


def _fetch_playlist(session: Session, url: str) -> MediaPlaylist:
    with Download(session, url) as download:
        text = playlist_text(download)
    require(is_hls(text) and not _audio_variant(text, public_url(url)), "its HLS variant is not a playlist of segments")
    return _parse(download.url, text)


def _parse(url: str, text: str) -> MediaPlaylist:
    playlist = MediaPlaylist()
    upcoming = Segment()
    key: dict[str, str] = {}
    byte_range = ""
    try:
        for name, value in _tags(text):
            if name == "TARGETDURATION":
                playlist.segment_seconds = min(max(1.0, float(value)), 60.0)
            elif name == "ENDLIST":
                playlist.has_ended = True
            elif name == "MEDIA-SEQUENCE":
                upcoming = replace(upcoming, number=int(value))
            elif name == "DISCONTINUITY":
                upcoming = replace(upcoming, breaks=upcoming.breaks + 1)
            elif name == "KEY":
                key = _attributes(value)
            elif name == "BYTERANGE":
                byte_range = value
            elif name == "MAP":
                header = _attributes(value)
                resource = _resource(url, header["URI"], header.get("BYTERANGE", ""), key, Segment())
                upcoming = replace(upcoming, header=resource)
            elif not name:
                segment = replace(upcoming, content=_resource(url, value, byte_range, key, upcoming))
                playlist.segments.append(segment)
                upcoming = replace(segment, number=segment.number + 1)
                byte_range = ""
    except InputError:
        raise
    except (KeyError, ValueError):
        raise InputError("its HLS playlist is damaged") from None
    return playlist


def _resource(playlist_url: str, uri: str, byte_range: str, key: dict[str, str], upcoming: Segment) -> Resource:
    """`upcoming` has this segment's number, and still the content of the segment before."""
    resource = Resource(urljoin(playlist_url, uri))
    if byte_range:
        length, _, start = byte_range.partition("@")
        previous_end = upcoming.content.start + (upcoming.content.length or 0)
        resource = resource._replace(start=int(start or previous_end), length=int(length))
    if key.get("METHOD", "NONE") == "NONE":
        return resource
    require(key["METHOD"] == "AES-128", "it is protected by a kind of encryption other than AES-128")
    iv = int(key["IV"], 16) if "IV" in key else upcoming.number
    return resource._replace(key_url=urljoin(playlist_url, key["URI"]), iv=f"{iv:032x}")


def _segments(session: Session, url: str, playlist: MediaPlaylist) -> Iterator[Segment]:
    """Each segment once, as it appears. Discontinuities are counted from the first, whatever the playlist drops."""
    new = playlist.segments if playlist.has_ended else playlist.segments[-LIVE_START_SEGMENTS:]
    last_number = -1
    breaks = 0
    last_news = time.monotonic()
    while True:
        breaks_at = {segment.number: segment.breaks for segment in playlist.segments}
        for segment in new:
            breaks += segment.breaks != breaks_at.get(segment.number - 1)
            yield replace(segment, breaks=breaks)
            last_number = segment.number
            last_news = time.monotonic()
        if playlist.has_ended:
            return
        patience = max(media.NETWORK_SECONDS, STALLED_SEGMENTS * playlist.segment_seconds)
        require(time.monotonic() - last_news < patience, f"its playlist has gained nothing for {patience:.0f} s")
        if not new:
            time.sleep(playlist.segment_seconds / 2)
        playlist = _fetch_playlist(session, url)
        new = [segment for segment in playlist.segments if segment.number > last_number]


class _Fetcher:
    """Downloads segments, and decrypts them with the key that the playlist names."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._keys: dict[str, bytes] = {}

    def fetch(self, resource: Resource) -> bytes:
        end = None if resource.length is None else resource.start + resource.length
        with Download(self._session, resource.url, None if end is None else f"{resource.start}-{end - 1}") as download:
            content = download.read_whole(MAX_SEGMENT_BYTES)
        if not download.is_partial:
            content = content[resource.start : end]
        if resource.key_url is None:
            return content
        if resource.key_url not in self._keys:
            self._keys = {resource.key_url: self.fetch(Resource(resource.key_url))}
        return _decrypted(content, self._keys[resource.key_url], resource.iv or "")


def _decrypted(content: bytes, key: bytes, iv: str) -> bytes:
    """FFmpeg's `crypto` protocol does AES, and its `data` format hands back the bytes unparsed."""
    import av

    location = "crypto:data:application/octet-stream;base64," + base64.b64encode(content).decode()
    options = {"key": key.hex(), "iv": iv, "protocol_whitelist": "crypto,data"}
    try:
        with av.open(location, format="data", options=options) as container:
            return b"".join(bytes(packet) for packet in container.demux() if packet.size)
    except av.FFmpegError:
        raise InputError("a segment of it cannot be decrypted with its key") from None


class _Joined(io.RawIOBase):
    """Segments end to end, as one file that cannot seek."""

    def __init__(self, contents: Iterator[bytes]) -> None:
        self._contents = contents
        self._current = io.BytesIO()

    def read(self, count: int = -1) -> bytes:
        while not (data := self._current.read(count)):
            content = next(self._contents, None)
            if content is None:
                break
            self._current = io.BytesIO(content)
        return data
