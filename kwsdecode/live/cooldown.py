"""A rest after each detection, so that a keyword which is repeated or echoed wakes a device once."""

import math
import time

from kwsdecode.decode.spotter import Detection


class Cooldown:
    """For one microphone or client. It counts seconds of audio within a stream, and of the clock between streams."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last_ends: dict[str, float] = {}  # by keyword, in seconds from the start of the present stream
        self._stream_seconds = 0.0
        self._heard_at = time.monotonic()

    def start_stream(self) -> None:
        elapsed = self._stream_seconds + time.monotonic() - self._heard_at
        self._last_ends = {
            name: end - elapsed for name, end in self._last_ends.items() if elapsed - end < self._seconds
        }
        self.allowed([], 0.0)

    def allowed(self, found: list[Detection], stream_seconds: float) -> list[Detection]:
        """The detections that do not end within the cooldown of the same keyword's last allowed one."""
        self._stream_seconds = stream_seconds
        self._heard_at = time.monotonic()
        if not self._seconds:
            return found
        allowed = []
        for detection in found:
            if detection.end - self._last_ends.get(detection.keyword, -math.inf) >= self._seconds:
                self._last_ends[detection.keyword] = detection.end
                allowed.append(detection)
        return allowed
