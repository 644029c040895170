"""One Wyoming client's conversation: events in, events out."""

import asyncio
from importlib.metadata import version
from typing import Any

from wyoming import wake
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong

from kwsdecode.audio.convert import Converter
from kwsdecode.audio.pcm import Pcm, PcmDecoder
from kwsdecode.decode.spotter import Detection
from kwsdecode.errors import require
from kwsdecode.live.keywords import Keywords
from kwsdecode.live.stream import LiveStream
from kwsdecode.live.waking import OpenStream

MOST_NAMES = 100
# By width in bytes. All are signed, as the wyoming package reads them.
SUBTYPES = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
PIECE_SECONDS = 1  # of a long chunk, after which other clients get a turn


class Session:
    def __init__(self, keywords: Keywords, language: str, open_stream: OpenStream = LiveStream) -> None:
        self._open_stream = open_stream
        self._keywords = keywords
        self._language = language
        self._names: tuple[str, ...] = ()
        self._client_names: dict[str, str] = {}  # by keyword; a client expects to hear its own spelling back
        self._context: dict[str, Any] | None = None
        self._spotter = self._base = keywords.spotter
        self._stream: LiveStream | None = None
        self._clock_ms = 0
        self._detected = False

    async def answer(self, event: Event) -> list[Event]:
        """Events that this program does not know are passed over, as the protocol asks."""
        if AudioChunk.is_type(event.type):
            return await self._hear(AudioChunk.from_event(event))
        if AudioStart.is_type(event.type):
            self._begin(AudioStart.from_event(event))
        elif AudioStop.is_type(event.type):
            return self._end()
        elif wake.Detect.is_type(event.type):
            await self._choose(wake.Detect.from_event(event))
        elif Describe.is_type(event.type):
            return [self._info().event()]
        elif Ping.is_type(event.type):
            return [Pong(Ping.from_event(event).text).event()]
        return []

    def end_stream(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None

    async def _choose(self, request: wake.Detect) -> None:
        names = request.names or []
        require(
            isinstance(names, list) and all(isinstance(name, str) for name in names), "names must be a list of texts"
        )
        require(len(names) <= MOST_NAMES, f"a client can ask for at most {MOST_NAMES} keywords")
        self._names = tuple(names)
        self._context = request.context
        await self._rebuild()

    async def _rebuild(self) -> None:
        self._base = self._keywords.spotter
        self._client_names = self._keywords.meant_by(self._names)
        meant = tuple(self._client_names)
        self._spotter = await asyncio.to_thread(self._keywords.chosen, meant) if self._names else self._base

    def _begin(self, start: AudioStart | AudioChunk) -> None:
        self.end_stream()
        self._stream = self._open_stream(self._spotter)
        self._detected = False
        self._clock_ms = int(start.timestamp or 0)
        self._set_form(start)

    def _set_form(self, audio: AudioStart | AudioChunk) -> None:
        require(audio.width in SUBTYPES, f"width must be from 1 to 4 bytes, not {audio.width!r}")
        self._form = audio.rate, audio.width, audio.channels
        self._decoder = PcmDecoder(Pcm(audio.rate, audio.channels, SUBTYPES[audio.width]))
        self._converter = Converter(audio.rate, audio.channels)

    async def _hear(self, chunk: AudioChunk) -> list[Event]:
        if self._base is not self._keywords.spotter:
            await self._rebuild()
        if not self._stream:
            self._begin(chunk)
        elif self._form != (chunk.rate, chunk.width, chunk.channels):
            self._set_form(chunk)
        stream = self._stream
        assert stream
        if chunk.timestamp is not None:  # the client's clock, which may skip
            self._clock_ms = int(chunk.timestamp) - round(stream.seconds * 1000)
        found = stream.switch_to(self._spotter) if stream.original is not self._spotter else []
        block = self._decoder.decode(chunk.audio)
        piece = int(chunk.rate) * PIECE_SECONDS
        for first in range(0, len(block), piece):
            if first:
                await asyncio.sleep(0)
            found += stream.process(self._converter.convert(block[first : first + piece])[:, 0])
        return self._reports(found)

    def _end(self) -> list[Event]:
        stream = self._stream
        reports = self._reports(stream.process(self._converter.finish()[:, 0]) + stream.flush()) if stream else []
        self.end_stream()
        detected = self._detected
        self._detected = False
        return reports if detected else [wake.NotDetected(self._context).event()]

    def _reports(self, found: list[Detection]) -> list[Event]:
        self._detected |= bool(found)
        return list(map(self._report, found))

    def _report(self, detection: Detection) -> Event:
        name = self._client_names.get(detection.keyword, detection.keyword)
        timestamp = self._clock_ms + round(detection.end * 1000)
        return wake.Detection(name, timestamp, detection.speaker, self._context).event()

    def _info(self) -> Info:
        about: dict[str, Any] = {
            "attribution": Attribution("kwsdecode", ""),
            "installed": True,
            "version": version("kwsdecode"),
        }
        models = [
            WakeModel(name, description=name, phrase=name, languages=[self._language], **about)
            for name in self._keywords.names
        ]
        return Info(
            wake=[WakeProgram("kwsdecode", description="Any keyword, typed or enrolled", models=models, **about)]
        )
