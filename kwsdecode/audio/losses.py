"""What damage has taken out of a file that PyAV decodes."""

import logging
from typing import Any

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.blocks import Damage

TIMED_CONTAINERS = ("flac", "ogg", "mov", "matroska", "mpegts")  # whose frames say where they belong
JITTER_SECONDS = 0.1  # by which time stamps other than FLAC's jump in a sound file
MAX_GAP_SECONDS = 3600  # a longer jump is a damaged time stamp, not lost audio
TOLERATED_SHORTFALL_SECONDS = 1.0  # of the length that a container declares, which includes padding and a last picture
DAMAGE_WARNING = "%s: it has a damaged stretch, which was passed over"
log = logging.getLogger(__name__)


class Losses:
    """Warns of a damaged stretch once audio follows it, and fails if a file ends well before it says that it will."""

    def __init__(self, container: Any, stream: Any, name: str) -> None:
        self._name = name
        self._format = container.format.name.partition(",")[0]
        self._declared_seconds = _declared_seconds(container, stream, self._format)
        # The picture may outlast the sound, and only MP4 declares each track's own length.
        self.needs_other_tracks = self._declared_seconds > 0 and self._format != "mov"
        self._heard_seconds = 0.0
        self._latest_time = 0.0
        self._is_damaged = False
        self._has_warned = False

    def note_other(self, packet: Any) -> None:
        if packet.size:  # the empty ones at the end only flush decoders
            end = ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base
            self._latest_time = max(self._latest_time, float(end))

    def note_undecodable(self, packet: Any) -> None:
        """A recording of a broadcast may begin with half a packet."""
        may_be_half = not self._heard_seconds and self._format != "mov"
        self._is_damaged |= not (may_be_half or _is_tag(packet))

    def note_decoded(self, frames: list[Any], gap_seconds: float) -> None:
        if (self._is_damaged or gap_seconds) and not self._has_warned:
            log.warning(DAMAGE_WARNING, self._name)
            self._has_warned = True
        seconds = _seconds_of(frames)
        self._heard_seconds += gap_seconds + seconds
        self._latest_time = max(self._latest_time, self._heard_seconds, (frames[0].time or 0.0) + seconds)

    def require_end(self) -> None:
        if self._latest_time < self._declared_seconds - TOLERATED_SHORTFALL_SECONDS:
            raise Damage(f"it should last {self._declared_seconds:.0f} s", self._heard_seconds)


def _declared_seconds(container: Any, stream: Any, format_name: str) -> float:
    """Zero if the file declares no length. FFmpeg then guesses one from the bit rate, and gives it to each track."""
    import av

    if format_name == "mov":
        return float((stream.duration or 0) * stream.time_base)
    is_declared = format_name in ("avi", "asf") or (format_name in ("matroska", "flv") and stream.duration is None)
    return (container.duration or 0) / av.time_base if is_declared else 0.0


def _seconds_of(frames: list[Any]) -> float:
    return sum(frame.samples / frame.sample_rate for frame in frames)


def _is_tag(packet: Any) -> bool:
    return any(tag in bytes(packet) for tag in (b"ID3", b"TAG"))


class Gaps:
    """Measures what damage has taken out of a file, so that later detections keep their times."""

    def __init__(self, format_names: str, bit_rate: int | None) -> None:
        self._format = format_names.partition(",")[0]
        self._bit_rate = bit_rate
        self._next_time = 0.0 if self._format == "flac" else None  # the others may begin in the middle of a broadcast

    def before(self, packet: Any, frames: list[Any]) -> float:
        seconds = 0.0
        if self._format in TIMED_CONTAINERS and frames:
            time = (self._next_time or 0.0) if frames[0].time is None else frames[0].time  # None next to damage
            seconds = 0.0 if self._next_time is None else time - self._next_time
            self._next_time = time + _seconds_of(frames)
            if self._format != "flac" and seconds < JITTER_SECONDS:
                return 0.0
        elif self._format == "mov" and self._next_time is None and packet.pts is not None:  # damage at the very start
            self._next_time = max(0.0, float(packet.pts * packet.time_base))
        elif self._format == "mp3" and not frames and self._bit_rate:
            seconds = 0.0 if _is_tag(packet) else 8 * packet.size / self._bit_rate
        return seconds if 1 / SAMPLE_RATE < seconds < MAX_GAP_SECONDS else 0.0
