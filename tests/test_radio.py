"""Radio links, from servers on loopback."""

import hashlib
import io
import re
import shutil
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import av
import numpy as np
import pytest
from conftest import encoded

from kwsdecode import InputError
from kwsdecode.audio import hls
from kwsdecode.audio.files import read_audio, read_blocks

SECONDS = 4
needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")


@contextmanager
def site(pages, certificate=None):
    """Yields a server's URL and the paths that it is asked for. A page is its content, or a function of the request."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            page = pages.get(self.path)
            with suppress(OSError):
                page = page(self) if callable(page) else page
                if self.path not in pages:
                    self.answer(404)
                elif page is not None:
                    self.send_page(page.encode() if isinstance(page, str) else page)

        def send_page(self, page):
            if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                self.answer(206, page[int(wanted[1]) : int(wanted[2] or len(page)) + 1])
            else:
                self.answer(200, page, {"Accept-Ranges": "bytes"})

        def answer(self, status, content=b"", headers=()):
            self.send_response(status)
            for name, value in {**dict(headers), "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def clip(speech):
    return speech[: SECONDS * 16000]


@pytest.fixture(scope="module")
def mp3(clip):
    return encoded(clip, "MP3")


def write_aac(target, samples, container, **options):
    with av.open(target, "w", container, options=options) as file:
        sound = file.add_stream("aac", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = 16000
        frame.pts = 0
        file.mux(sound.encode(frame) + sound.encode(None))
    return target


@pytest.fixture(scope="module")
def broadcast(clip, tmp_path_factory):
    """Returns the pages of an HLS stream as FFmpeg writes it."""

    def broadcast(**options):
        folder = tmp_path_factory.mktemp("hls")
        write_aac(str(folder / "a.m3u8"), clip, "hls", hls_time="1", hls_list_size="0", **options)
        return {f"/{path.name}": path.read_bytes() for path in folder.iterdir()}

    return broadcast


def assert_heard(url, clip):
    """All of the clip, once, allowing for a codec's delay."""
    samples = read_audio(url)
    assert 0 <= len(samples) - len(clip) < 4000
    ending = clip[-24000:-8000].astype(float)
    assert np.correlate(samples[len(clip) - 24000 :], ending).max() * 32768 > 0.8 * ending @ ending


@needs_openssl
def test_https_needs_a_trusted_certificate_for_its_own_name(clip, mp3, broadcast, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), *names.split()], cwd=tmp_path, check=True, capture_output=True)
    with site(broadcast() | {"/a.mp3": mp3}, tmp_path / "cert.pem") as (url, _):
        with pytest.raises(InputError, match="certificate is not trusted"):
            read_audio(f"{url}/a.mp3")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert_heard(f"{url}/a.mp3", clip)
        assert_heard(f"{url}/a.m3u8", clip)
        with pytest.raises(InputError, match="certificate is not trusted"):
            read_audio(f"{url.replace('127.0.0.1', 'localhost')}/a.mp3")


@pytest.mark.parametrize(
    ("name", "playlist"),
    [
        ("a.m3u", "\ufeff#EXTM3U\r\n#EXTINF:-1,Radio\r\nURL/gone\r\nURL/live\r\nURL/mirror\r\n"),
        ("listen", "URL/live"),
        ("a.pls", "[playlist]\nNumberOfEntries=2\nFile1=URL/live\nTitle1=Radio\nLength1=-1\nFile2=URL/mirror\n"),
        ("b.pls", "[Playlist]\nfile1 = URL/inner.m3u\n"),
    ],
)
def test_a_playlist_plays_its_first_mirror_that_works(clip, mp3, tmp_path, name, playlist):
    pages = {"/live": mp3, "/mirror": mp3, "/inner.m3u": "live\n"}
    with site(pages) as (url, asked):
        pages[f"/{name}"] = playlist.replace("URL", url)
        assert_heard(f"{url}/{name}", clip)
        if "." in name:
            (tmp_path / name).write_text(pages[f"/{name}"], encoding="utf-8")
            assert_heard(tmp_path / name, clip)
    assert "/mirror" not in asked


def test_a_playlist_of_episodes_plays_them_all(clip, mp3):
    with site({"/a": mp3, "/b": mp3, "/all.m3u": "#EXTM3U\n#EXTINF:4,One\na\n#EXTINF:4,Two\nb\n"}) as (url, _):
        assert len(read_audio(f"{url}/all.m3u")) == pytest.approx(2 * len(clip), abs=4000)


def test_nothing_from_the_network_reaches_a_file(mp3, tmp_path):
    (path := tmp_path / "private.mp3").write_bytes(mp3)
    pages = {
        "/a.m3u": f"#EXTM3U\n{path.as_uri()}\nfile:{path}\nconcat:{path}\n",
        "/a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{path.as_uri()}\n#EXT-X-ENDLIST\n",
        "/moved": lambda request: request.answer(302, headers={"Location": path.as_uri()}),
        "/list": f"ffconcat version 1.0\nfile {path}\n",
        "/loop.m3u": "loop.m3u\n" * 50,
    }
    (tmp_path / "saved.m3u").write_text(f"{path}\nprivate.mp3\n")
    with site(pages) as (url, asked):
        for location in [*(url + page for page in pages), tmp_path / "saved.m3u"]:
            with pytest.raises(InputError):
                next(read_blocks(location))
    assert len(asked) < 30


def test_shoutcast_with_latin_1_names(clip, mp3):
    title = b"TIT2\0\0\0\5\0\0\3Caf\xe9"  # it claims to be UTF-8
    answer = b"ICY 200 OK\r\nicy-name:Radio Caf\xe9\r\n\r\n" + b"ID3\4\0\0\0\0\0" + bytes([len(title)]) + title + mp3
    with site({"/;": lambda request: request.wfile.write(answer) and None}) as (url, _):
        assert_heard(f"{url}/;", clip)


def test_an_m4a_with_its_index_at_the_end(speech):
    m4a = write_aac(io.BytesIO(), speech, "mp4").getvalue()
    assert m4a.index(b"moov") > 1 << 16
    with site({"/my%20talk.m4a": m4a}) as (url, _):
        assert_heard(f"{url}/my talk.m4a", speech)


def test_a_download_that_breaks_off_is_an_error_after_its_audio(mp3):
    def half(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(mp3) + mp3[: len(mp3) // 2])

    blocks = []
    with site({"/a.mp3": half}) as (url, _), pytest.raises(InputError, match="hung up"):
        blocks.extend(read_blocks(f"{url}/a.mp3"))
    assert sum(map(len, blocks)) > 16000


def test_passwords_are_sent_to_their_own_server_only(clip, mp3):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def basic(request):
        if request.headers["Authorization"] == "Basic " + b64encode(b"me:p@ss").decode():
            return mp3
        return request.answer(401, headers={"WWW-Authenticate": 'Basic realm="r"'})

    def digest(request):
        sent = parse_keqv_list(parse_http_list(request.headers.get("Authorization", "Digest a=b")[7:]))
        if sent.get("response") == md5(md5("me", "r", "p@ss"), "n", md5("GET", "/digest")):
            return mp3
        return request.answer(401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})

    pages = {"/basic": basic, "/digest": digest}
    with site(pages) as (url, _), site(pages) as (other_url, _):
        pages["/away"] = lambda request: request.answer(302, headers={"Location": f"{other_url}/basic"})
        for page in ("basic", "digest"):
            assert_heard(f"{url.replace('//', '//me:p%40ss@')}/{page}", clip)
        for refused in (f"{url.replace('//', '//me:p%40ss@')}/away", f"{url.replace('//', '//me:wrong@')}/basic"):
            with pytest.raises(InputError, match="401"):
                read_audio(refused)


@pytest.mark.parametrize("options", [{}, {"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}])
def test_hls_whose_segments_have_no_extension(clip, broadcast, options):
    pages = {re.sub(r"\.(ts|m4s|mp4)", "_", name): page for name, page in broadcast(**options).items()}
    pages["/live"] = re.sub(rb"\.(ts|m4s|mp4)", b"_", pages["/a.m3u8"])
    with site(pages) as (url, _):
        assert_heard(f"{url}/live", clip)


def test_encrypted_hls(clip, broadcast, tmp_path):
    (tmp_path / "key").write_bytes(key := bytes(range(16)))
    (tmp_path / "key_info").write_text(f"key\n{tmp_path / 'key'}\n{'ab' * 16}\n")
    pages = broadcast(hls_key_info_file=str(tmp_path / "key_info")) | {"/key": key}
    assert b"AES-128" in pages["/a.m3u8"]
    with site(pages) as (url, _):
        assert_heard(f"{url}/a.m3u8", clip)


@pytest.mark.parametrize(
    "variants",
    [
        '#EXT-X-STREAM-INF:BANDWIDTH=9,CODECS="avc1.4d,mp4a.40.2"\nno\n#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="mp4a.40.5"'
        '\nno\n#EXT-X-STREAM-INF:BANDWIDTH=2,CODECS="mp4a.40.2"\na.m3u8\n',
        '#EXT-X-STREAM-INF:BANDWIDTH=9\nno\n#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="avc1.4d"\nno\n'
        "#EXT-X-STREAM-INF:BANDWIDTH=2\na.m3u8\n",
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",URI="no"\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",DEFAULT=YES,URI="a.m3u8"\n'
        '#EXT-X-STREAM-INF:BANDWIDTH=9,RESOLUTION=64x36,AUDIO="g"\nno\n',
    ],
)
def test_only_one_variant_of_a_master_playlist_is_downloaded(clip, broadcast, variants):
    with site(broadcast() | {"/master.m3u8": "#EXTM3U\n" + variants}) as (url, asked):
        assert_heard(f"{url}/master.m3u8", clip)
    assert "/no" not in asked and len(asked) == len(set(asked))


def test_live_hls_is_followed_as_its_window_moves(clip, broadcast, monkeypatch):
    monkeypatch.setattr(hls.time, "sleep", lambda _: None)
    pages = broadcast()
    count = len(pages) - 1
    firsts = iter([0, 0, *range(1, count - 1)])

    def window(_):
        first = next(firsts)
        head = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{first}\n"
        segments = "".join(f"#EXTINF:1,\na{number}.ts\n" for number in (first, first + 1))
        return head + segments + ("#EXT-X-ENDLIST\n" if first + 2 == count else "")

    with site(pages | {"/live.m3u8": window}) as (url, _):
        assert_heard(f"{url}/live.m3u8", clip)


def test_hls_that_changes_its_encoding_at_a_discontinuity(clip, mp3):
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na\n#EXT-X-DISCONTINUITY\n#EXTINF:4,\nb\n#EXT-X-ENDLIST\n"
    with site({"/a": mp3, "/b": write_aac(io.BytesIO(), clip, "adts").getvalue(), "/live": playlist}) as (url, _):
        assert len(read_audio(f"{url}/live")) == pytest.approx(2 * len(clip), abs=6000)
