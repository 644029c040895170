"""Audio from a URL: a file or stream on the web, HLS, a radio station's playlist, or a camera."""

import html
import re
import ssl
from pathlib import Path
from urllib.parse import urljoin

from kwsdecode.audio import hls, media
from kwsdecode.audio.blocks import Blocks
from kwsdecode.audio.urls import URL, public_url
from kwsdecode.audio.web import WEB_SCHEMES, Download, Session
from kwsdecode.errors import InputError, require

FFMPEG_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps")
FFMPEG_OPTIONS = {"protocol_whitelist": "http,https,httpproxy,tcp,tls,udp,rtp,srtp,rtsp,rtmp,rtmps,crypto"}
PLAYLIST_START = re.compile(
    rb"(\xef\xbb\xbf)?\s*(#EXT|<asx|<playlist|\[playlist\]|(https?|rtsps?|rtmps?)://)", re.IGNORECASE
)
PLAYLIST_TYPE = re.compile(r"mpegurl|scpls|xspf|x-ms-asx")
XML_ENTRY = re.compile(r"<ref\s+href\s*=\s*[\"']([^\"']+)|<location>([^<]+)", re.IGNORECASE)
SNIFFED_BYTES = 32
MAX_PLAYLIST_DEPTH = 3  # a directory's link may name the station's playlist, which may name HLS
MAX_TRIED_URLS = 20


def url_blocks(url: str) -> Blocks:
    require(media.is_installed(), f"reading it {media.NEEDS_EXTRA}")
    return _Player().play(url)


def playlist_blocks(text: str) -> Blocks:
    """The audio of a playlist file that the user named."""
    require(media.is_installed(), f"reading it {media.NEEDS_EXTRA}")
    return _Player().play_list("", text, depth=1)


def playlist_entries(text: str) -> list[str]:
    """The locations in an M3U or PLS playlist, or in their XML counterparts, ASX and XSPF."""
    if text.lstrip().startswith("<"):
        return [html.unescape(asx or xspf).strip() for asx, xspf in XML_ENTRY.findall(text)]
    lines = [line.strip() for line in text.splitlines()]
    if "[playlist]" in map(str.lower, lines):
        return [found[1] for line in lines if (found := re.match(r"File\d+\s*=\s*(.+)", line, re.IGNORECASE))]
    return [line for line in lines if line and not line.startswith("#")]


class _Player:
    def __init__(self) -> None:
        self._session = Session()
        self._tried = 0

    def play(self, url: str, depth: int = 0) -> Blocks:
        self._tried += 1
        scheme, colon, rest = url.partition(":")
        scheme = scheme.lower()
        if scheme in FFMPEG_SCHEMES:
            require(scheme != "rtsps" or _checks_rtsps(), "rtsps needs PyAV 16 or later, to check its certificate")
            options = FFMPEG_OPTIONS | media.LIVE_OPTIONS | _certificate_options()
            yield from media.media_blocks(scheme + colon + rest, options, public_url(url), is_live=True)
            return
        require(scheme in WEB_SCHEMES, f"only {', '.join(WEB_SCHEMES + FFMPEG_SCHEMES)} URLs can be read")
        with Download(self._session, url) as download:
            if not _is_playlist(download):
                yield from media.download_blocks(download, public_url(url))
                return
            text = hls.playlist_text(download)
        yield from self.play_list(download.url, text, depth + 1)

    def play_list(self, url: str, text: str, depth: int) -> Blocks:
        """A station lists mirrors of one stream, so the first that gives audio is played.

        Entries that give their lengths are different recordings, and are played one after another.
        """
        if hls.is_hls(text):
            yield from hls.hls_blocks(self._session, url, text)
            return
        require(depth <= MAX_PLAYLIST_DEPTH, "its playlists only name further playlists")
        entries = [_absolute(url, entry) for entry in playlist_entries(text)]
        on_network = [entry for entry in entries if entry.partition("://")[0].lower() in WEB_SCHEMES + FFMPEG_SCHEMES]
        require(bool(on_network), "this playlist names no network URL, and files in a playlist are not opened")
        if re.search(r"^(#EXTINF:|Length\d+\s*=)\s*[1-9]", text, re.IGNORECASE | re.MULTILINE):
            for entry in on_network:
                yield from self.play(entry, depth)
            require(on_network == entries, "this playlist also names files, which are not opened")
        else:
            yield from self._play_first(on_network, depth)

    def _play_first(self, mirrors: list[str], depth: int) -> Blocks:
        for number, mirror in enumerate(mirrors, 1):
            has_begun = False
            try:
                for block in self.play(mirror, depth):
                    has_begun = True
                    yield block
            except InputError:
                if has_begun or number == len(mirrors) or self._tried >= MAX_TRIED_URLS:
                    raise
            if has_begun:
                return


def _absolute(playlist_url: str, entry: str) -> str:
    try:
        return entry if URL.match(entry) else urljoin(playlist_url, entry)
    except ValueError:
        return ""


def _is_playlist(download: Download) -> bool:
    has_name = re.search(r"\.(m3u8?|pls|asx|xspf)$", download.url.partition("?")[0], re.IGNORECASE)
    start = download.first_bytes(SNIFFED_BYTES)
    is_text = b"\0" not in start and b"\xff" not in start  # some servers stream audio under a playlist's name
    return bool(PLAYLIST_START.match(start) or (is_text and (has_name or PLAYLIST_TYPE.search(download.content_type))))


def _certificate_options() -> dict[str, str]:
    """FFmpeg makes the connections of rtsps and rtmps itself, and has to be shown the system's certificates."""
    bundle = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1"} | ({"ca_file": str(Path(bundle).absolute())} if bundle else {})


def _checks_rtsps() -> bool:
    """Before FFmpeg 8, its RTSP client accepted any certificate, whatever options it was given."""
    import av

    return av.library_versions["libavformat"][0] >= 62
