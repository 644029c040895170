"""Where a recording comes from, and which part of it is wanted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kwsdecode.audio.pcm import Pcm
from kwsdecode.audio.urls import URL, URL_IN_TEXT, public_url


@dataclass(frozen=True)
class Source:
    location: str
    kind: Literal["file", "url", "stdin", "command"] = "file"
    listed_as: str | None = None  # its id in a wav.scp or a manifest
    start: float = 0.0  # seconds
    duration: float | None = None
    channels: tuple[int, ...] | None = None  # of the file, from 0; by default all
    numbers: tuple[int, ...] | None = None  # what a manifest calls those channels, from 1
    raw: Pcm | None = None  # for samples without a header
    namesake: int = 1  # counts URLs that differ only in their secrets

    @classmethod
    def of(cls, location: "str | Path | Source") -> "Source":
        if isinstance(location, Source):
            return location
        if isinstance(location, str) and URL.match(location):
            return cls(location, "url")
        return cls(str(Path(location)))

    @property
    def name(self) -> str:
        """What outputs, databases and messages call the recording. It holds no password or token of a URL."""
        if self.listed_as:
            return self.listed_as
        if self.kind != "url" and not URL_IN_TEXT.match(self.location):
            return self.location
        return public_url(self.location) + (f"#n={self.namesake}" if self.namesake > 1 else "")

    @property
    def id(self) -> str:
        """As CTM and NIST files name a recording."""
        return self.listed_as or Path(self.name).stem

    @property
    def is_live(self) -> bool:
        return self.kind in ("url", "stdin")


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
