"""HTTP and HTTPS downloads as files for PyAV to read.

Python makes the connections, because the FFmpeg inside PyAV differs from release to release: some find no
certificates, some check none, and none accepts Shoutcast's status line.
"""

import base64
import io
import os
import ssl
import string
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from kwsdecode.audio import media
from kwsdecode.errors import InputError, require

WEB_SCHEMES = ("http", "https")
USER_AGENT = "kwsdecode"  # Shoutcast sends a browser its home page, and many servers refuse Python's own name


class Session:
    """The cookies and passwords of one stream. A password goes only to the server whose URL held it."""

    def __init__(self) -> None:
        self._passwords = _Passwords()
        self._opener = urllib.request.OpenerDirector()  # bare, so that no redirect can reach a file or FTP
        for handler in (
            urllib.request.ProxyHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPCookieProcessor(),
            _Redirects(),
            _Connections(self._passwords),
            _Digest(self._passwords),
        ):
            self._opener.add_handler(handler)
        self._opener.addheaders = [("User-Agent", USER_AGENT), ("Accept", "*/*")]

    def get(self, url: str, byte_range: str | None = None) -> Any:
        """The response to a GET. `byte_range` is such as `100-199` or `100-`."""
        with _failures_reported():
            parts = urlsplit(url)
            require(parts.scheme in WEB_SCHEMES, "it names something that is not an http or https URL")
            require(parts.port != 0, "its port is 0")  # which also raises ValueError for one out of range
            server = _server(url)
            if parts.username is not None:
                self._passwords.by_server[server] = unquote(parts.username), unquote(parts.password or "")
            resource = quote(parts.path + ("?" + parts.query if parts.query else ""), string.punctuation)
            headers = {"Range": f"bytes={byte_range}"} if byte_range else {}
            request = urllib.request.Request(server + resource, headers=headers)
            return self._opener.open(request, timeout=media.NETWORK_SECONDS)


class Download(io.RawIOBase):
    """A URL's content. It can seek if the server allows that, as an M4A with its index at the end needs."""

    def __init__(self, session: Session, url: str, byte_range: str | None = None) -> None:
        self._response = None
        self._response = response = session.get(url, byte_range)
        self._session = session
        self.url: str = response.url  # after any redirects
        self.content_type: str = response.headers.get_content_type()
        self.is_partial: bool = response.status == 206
        self._size: int | None = response.length
        self._can_seek = bool(self._size) and response.headers.get("Accept-Ranges") == "bytes" and not byte_range
        self._position = 0
        self._response_position = 0
        self._peeked = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size or 0}[whence]
        return self._position

    def first_bytes(self, count: int) -> bytes:
        """The start of the content, which `read` will still give."""
        while len(self._peeked) < count and (data := self._receive(len(self._peeked), count - len(self._peeked))):
            self._peeked += data
        return self._peeked

    def read(self, count: int = -1) -> bytes:
        """Whatever has arrived, up to `count` bytes."""
        count = count if count >= 0 else io.DEFAULT_BUFFER_SIZE
        data = self._peeked[self._position : self._position + count] or self._receive(self._position, count)
        self._position += len(data)
        return data

    def read_whole(self, max_bytes: int) -> bytes:
        content = self.first_bytes(max_bytes + 1)
        require(len(content) <= max_bytes, f"a playlist, key or segment of it is over {max_bytes >> 20} MB")
        return content

    def close(self) -> None:
        if self._response:
            self._response.close()
        super().close()

    def _receive(self, position: int, count: int) -> bytes:
        assert self._response
        if self._size is not None and position >= self._size:
            return b""
        if position != self._response_position:
            self._response.close()
            self._response = self._session.get(self.url, f"{position}-")
            require(self._response.status == 206, "its server offers to send parts of it, but does not")
        with _failures_reported():
            data = self._response.read1(count)
            if not data and self._size is not None:
                raise IncompleteRead(b"")
        self._response_position = position + len(data)
        return data


@contextmanager
def _failures_reported() -> Iterator[None]:
    """Says what went wrong in words of our own, since the library's may quote a URL with its password."""
    try:
        yield
    except InputError:
        raise
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(_cause(error)) from None


def _cause(error: BaseException | str) -> str:
    if isinstance(error, HTTPError):
        error.close()
        return f"its server answers with HTTP status {error.code}"
    if isinstance(error, URLError):
        return _cause(error.reason)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); SSL_CERT_FILE can name one to trust"
    if isinstance(error, TimeoutError):
        return f"no answer for {media.NETWORK_SECONDS} s"
    if isinstance(error, IncompleteRead):
        return "its server hung up before the end"
    if isinstance(error, OSError):
        return f"cannot be reached ({error.strerror or 'the connection failed'})"
    return "not a valid URL, or its server does not speak HTTP"


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


class _Passwords(urllib.request.HTTPPasswordMgr):
    """The library's own store would hand a password that was given for https to http on the same host."""

    def __init__(self) -> None:
        super().__init__()
        self.by_server: dict[str, tuple[str, str]] = {}

    def find_user_password(self, realm: str | None, authuri: str) -> tuple[str | None, str | None]:
        return self.by_server.get(_server(authuri), (None, None))


class _ShoutcastReader(io.BufferedReader):
    """Shoutcast answers `ICY 200 OK` where HTTP has its status line."""

    def readline(self, size: int | None = -1) -> bytes:
        line = super().readline(size)
        return b"HTTP/1.0" + line[3:] if line.startswith(b"ICY ") else line


class _Response(HTTPResponse):
    def begin(self) -> None:
        self.fp = _ShoutcastReader(self.fp.detach())  # type: ignore[assignment]
        super().begin()


class _PlainConnection(HTTPConnection):
    response_class = _Response


class _SecureConnection(HTTPSConnection):
    response_class = _Response


class _Connections(urllib.request.AbstractHTTPHandler):
    """Opens HTTP and HTTPS, and answers a server that asks for a password by Basic authentication."""

    def __init__(self, passwords: _Passwords) -> None:
        super().__init__()
        self._passwords = passwords

    @cached_property
    def _trusted(self) -> ssl.SSLContext:
        """The system's certificates, and those of SSL_CERT_FILE and SSL_CERT_DIR."""
        return ssl.create_default_context()

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        return self.do_request_(request)

    https_request = http_request

    def http_open(self, request: urllib.request.Request) -> HTTPResponse:
        return self.do_open(_PlainConnection, request)

    def https_open(self, request: urllib.request.Request) -> HTTPResponse:
        return self.do_open(_SecureConnection, request, context=self._trusted)

    def http_error_401(self, request: urllib.request.Request, response: Any, *_: Any) -> Any:
        user, password = self._passwords.find_user_password(None, request.full_url)
        if user is None or request.has_header("Authorization"):
            return None
        response.close()
        credentials = base64.b64encode(f"{user}:{password}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
        return self.parent.open(request, timeout=request.timeout)


class _Digest(urllib.request.HTTPDigestAuthHandler):
    """Cameras use Digest authentication. The library's handler raises an error at any other kind."""

    def http_error_401(self, request: Any, response: Any, code: int, message: str, headers: Any) -> Any:
        if not headers.get("WWW-Authenticate", "").lower().startswith("digest"):
            return None
        return super().http_error_401(request, response, code, message, headers)


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: Any, response: Any, *rest: Any) -> Any:
        response.close()  # the library would read the body, which a radio server may never end
        return super().redirect_request(request, response, *rest)
