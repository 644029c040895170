"""What `listen` and `serve` do with a detection besides reporting it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from kwsdecode.decode.spotter import Spotter
from kwsdecode.live.cooldown import Cooldown
from kwsdecode.live.stream import LiveStream

OpenStream = Callable[[Spotter], LiveStream]


class Keeper(Protocol):
    def stream(self, spotter: Spotter, cooldown: Cooldown, source: str) -> LiveStream:
        """A stream that keeps the audio of its detections, under the name of its source."""


@dataclass(frozen=True)
class Waking:
    cooldown_seconds: float = 0.0
    keeper: Keeper | None = None  # without one, no audio is kept

    def streams_of(self, source: str) -> OpenStream:
        """Returns the function that opens each stream of one microphone or client. They share a cooldown."""
        cooldown = Cooldown(self.cooldown_seconds)

        def open_stream(spotter: Spotter) -> LiveStream:
            cooldown.start_stream()
            if self.keeper:
                return self.keeper.stream(spotter, cooldown, source)
            return LiveStream(spotter, cooldown=cooldown)

        return open_stream
