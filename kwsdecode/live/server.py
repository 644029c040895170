"""The Wyoming wake-word server. One thread serves every client, as a chunk takes only microseconds."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack, suppress
from typing import Any, cast
from urllib.parse import urlsplit

from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event

from kwsdecode.errors import InputError, require
from kwsdecode.live.keywords import POLL_SECONDS, Keywords
from kwsdecode.live.session import Session
from kwsdecode.live.waking import Waking

MOST_HEADER_BYTES = 1 << 16  # of a message's first line
MOST_PART_BYTES = 1 << 22  # of its data, or its audio
PATIENCE_SECONDS = 30  # for the rest of a message, or for a client to take an answer
PARTING_SECONDS = 1
log = logging.getLogger(__name__)


class _Refusal(Exception):
    """Not a ValueError, which the wyoming package would take for the end of the stream."""


class _BoundedReader:
    """For the wyoming package, which by itself would wait for, and hold, any length that a client names."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self.has_ended = False

    async def readline(self) -> bytes:
        try:
            line = await self._reader.readline()
        except ValueError as error:
            raise _Refusal(f"a message's first line is longer than {MOST_HEADER_BYTES} bytes") from error
        self.has_ended = not line
        return line

    async def readexactly(self, count: int) -> bytes:
        if count > MOST_PART_BYTES:
            raise _Refusal(f"a message's data or payload is longer than {MOST_PART_BYTES} bytes")
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await self._reader.readexactly(count)


class Server:
    def __init__(self, keywords: Keywords, language: str, most_clients: int, waking: Waking) -> None:
        self._waking = waking
        self._keywords = keywords
        self._language = language
        self._most_clients = most_clients
        self._clients = 0

    async def run(self, uri: str, zeroconf_name: str | None = None) -> None:
        """With a name, which may be "" for the default, the server is announced by zeroconf."""
        server = await self._listen(uri)
        async with AsyncExitStack() as at_the_end:
            at_the_end.callback(server.close)
            bound = [each.getsockname() for each in server.sockets]
            if zeroconf_name is not None:
                from kwsdecode.live.discovery import announced

                await at_the_end.enter_async_context(announced(zeroconf_name, bound))
            name = bound[0]
            log.info("listening on %s", f"unix://{name}" if isinstance(name, str) else f"tcp://{name[0]}:{name[1]}")
            while True:
                await asyncio.sleep(POLL_SECONDS)
                await asyncio.to_thread(self._keywords.refresh)

    async def _listen(self, uri: str) -> asyncio.Server:
        options: dict[str, Any] = {"limit": MOST_HEADER_BYTES, "backlog": 1024}
        try:
            parts = urlsplit(uri)
            if parts.scheme == "unix" and parts.path:
                return await asyncio.start_unix_server(self._serve, parts.path, **options)
            require(
                parts.scheme == "tcp" and bool(parts.hostname) and parts.port is not None, "expected tcp://HOST:PORT"
            )
            return await asyncio.start_server(self._serve, parts.hostname, parts.port, **options)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot listen on {uri}: {getattr(error, 'strerror', None) or error}") from error

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients += 1
        try:
            require(self._clients <= self._most_clients, f"this server takes at most {self._most_clients} clients")
            _notice_if_it_vanishes(writer.get_extra_info("socket"))
            await self._converse(_BoundedReader(reader), writer)
        except (InputError, _Refusal) as error:
            await _refuse(str(error), reader, writer)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            await _refuse(f"malformed message ({type(error).__name__}: {error})"[:200], reader, writer)
        except (OSError, EOFError, asyncio.CancelledError):  # gone, or too slow, or the server is stopping
            writer.transport.abort()
        finally:
            self._clients -= 1
            writer.close()

    async def _converse(self, reader: _BoundedReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("peername")
        source = f"client {peer[0]}" if isinstance(peer, tuple) else "local client"
        session = Session(self._keywords, self._language, self._waking.streams_of(source))
        try:
            while event := await async_read_event(cast(asyncio.StreamReader, reader)):
                for answer in await session.answer(event):
                    await _send(answer, writer)
                await asyncio.sleep(0)  # or a client that has sent a lot would keep the others waiting
        finally:
            session.end_stream()
        require(reader.has_ended, "malformed message (not JSON)")


async def _send(event: Event, writer: asyncio.StreamWriter) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        await async_write_event(event, writer)


async def _refuse(reason: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    log.warning("refused %s: %a", writer.get_extra_info("peername") or "a client", reason)
    with suppress(OSError):
        await _send(Error(reason.encode(errors="replace").decode()).event(), writer)
        writer.write_eof()
        async with asyncio.timeout(PARTING_SECONDS):  # closing with input unread would discard the answer
            while await reader.read(MOST_HEADER_BYTES):
                await asyncio.sleep(0)


def _notice_if_it_vanishes(connection: Any) -> None:
    """A muted satellite may rightly be silent for hours, so only TCP can tell that one has lost power."""
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for name, seconds in (("TCP_KEEPIDLE", 60), ("TCP_KEEPINTVL", 10)):
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), seconds)
