"""Where a recording comes from, and which part of it is wanted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kwsdecode.audio.pcm import Pcm
from kwsdecode.audio.urls import URL, URL_IN_TEXT, public_url

PLAYLIST_SUFFIXES = (".m3u", ".m3u8", ".pls", ".asx", ".xspf")  # such a file is a saved link, and counts as a URL


@dataclass(frozen=True)
class Source:
    location: str
    kind: Literal["file", "url", "stdin", "command", "mixture"] = "file"
    listed_as: str | None = None  # its id in a wav.scp or a manifest
    start: float = 0.0  # seconds
    duration: float | None = None
    channels: tuple[int, ...] | None = None  # of the file, from 0; by default all
    numbers: tuple[int, ...] | None = None  # what its list calls those channels, from 1
    raw: Pcm | None = None  # for samples without a header
    archive_offset: int | None = None  # the byte at which it begins, in a Kaldi archive
    is_mono: bool = False  # its list says that its channels are to be mixed, never taken apart
    listed_file: str | None = None  # the name that reco2file_and_channel gives to the file that it is one side of
    tracks: tuple["Track", ...] = ()  # of a mixture
    sound_track: int = 0  # of a video that has several, from 0
    namesake: int = 1  # counts URLs that differ only in their secrets

    @classmethod
    def of(cls, location: "str | Path | Source") -> "Source":
        if isinstance(location, Source):
            return location
        if isinstance(location, str) and URL.match(location):
            return cls(location, "url")
        if str(location).lower().endswith(PLAYLIST_SUFFIXES):
            return cls(str(Path(location)), "url")
        return cls(str(Path(location)))

    @property
    def name(self) -> str:
        """What outputs, databases and messages call the recording. It holds no password or token of a URL."""
        if self.listed_as:
            return self.listed_as
        if not (URL.match(self.location) or URL_IN_TEXT.match(self.location)):
            return self.location
        return public_url(self.location) + (f"#n={self.namesake}" if self.namesake > 1 else "")

    @property
    def id(self) -> str:
        """What CTM and NIST files call the recording."""
        return self.listed_file or self.listed_as or Path(self.name).stem

    @property
    def is_live(self) -> bool:
        return self.kind in ("url", "stdin")

    def picked_channels(self, stored_channels: int) -> list[int]:
        """Which of its file's channels are wanted, from 0. The sides of a call may or may not share a file."""
        if self.channels:
            return list(self.channels)
        if self.numbers and stored_channels > 1 and not self.is_mono:
            return [number - 1 for number in self.numbers]
        return list(range(stored_channels))


@dataclass(frozen=True)
class Track:
    """One recording in a mixture."""

    source: Source
    offset: float = 0.0  # seconds
    snr: float | None = None  # in dB, by which the reference track is louder; by default it keeps its own level
    is_reference: bool = False


def named_apart(sources: Iterable[Source]) -> list[Source]:
    """The same sources, with URLs numbered where hiding their secrets would give different streams one name."""
    locations: dict[str, list[str]] = defaultdict(list)
    named = []
    for source in sources:
        if source.kind == "url":
            namesakes = locations[source.name]
            if source.location not in namesakes:
                namesakes.append(source.location)
            source = replace(source, namesake=namesakes.index(source.location) + 1)
        named.append(source)
    return named


def with_absolute_paths(source: Source) -> Source:
    """The same source for a process with another working directory."""
    is_path = source.kind == "file" or (source.kind == "url" and not URL.match(source.location))
    location = str(Path(source.location).absolute()) if is_path else source.location
    tracks = tuple(replace(track, source=with_absolute_paths(track.source)) for track in source.tracks)
    return replace(source, location=location, tracks=tracks)
