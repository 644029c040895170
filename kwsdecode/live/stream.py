"""A Spotter on a stream that may be joined in the middle, and whose keywords can change."""

from dataclasses import replace

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.recent import RecentAudio
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.live.cooldown import Cooldown
from kwsdecode.runtime.stream import FRAME_SAMPLES


class LiveStream:
    """Takes one channel at SAMPLE_RATE, and keeps its last seconds. Times run on from the stream's start.

    position: the sample at which the stream is joined.
    settled: detections that end before this second are left out, as they were reported earlier.
    spare_seconds: how much more audio to keep than the detector needs.
    cooldown: leaves out the detections that follow another too soon.
    """

    def __init__(
        self,
        spotter: Spotter,
        position: int = 0,
        settled: float = 0.0,
        spare_seconds: float = 0.0,
        cooldown: Cooldown | None = None,
    ) -> None:
        self._cooldown = cooldown or Cooldown(0)
        self.recent = RecentAudio(spotter.memory_seconds + spare_seconds, position)
        self._reported: list[Detection] = []
        self._start(spotter, position, settled)

    def _start(self, spotter: Spotter, position: int, settled: float) -> None:
        self.original = spotter
        self.spotter = spotter.clone()
        self._origin = position / SAMPLE_RATE
        self._settled = settled

    @property
    def seconds(self) -> float:
        return self.recent.end / SAMPLE_RATE

    def process(self, samples: np.ndarray) -> list[Detection]:
        found = self.spotter.process(samples)
        self.recent.add(samples)
        return self._new(found) if found else self._cooldown.allowed([], self.seconds)

    def flush(self) -> list[Detection]:
        return self._new(self.spotter.flush())

    def close(self) -> None:
        """Say that no more audio will come, for a subclass that keeps some of it."""

    def switch_to(self, spotter: Spotter) -> list[Detection]:
        """The new detector hears the last seconds too, so a keyword that is being said is neither lost nor doubled."""
        first = -(-self.recent.first // FRAME_SAMPLES) * FRAME_SAMPLES
        kept = set(self.spotter.names)
        self._start(spotter, first, settled=self.seconds - spotter.most_delay_seconds)
        found = self.spotter.process(self.recent.between(first, self.recent.end))
        # An added keyword that was over before it was asked for does not count.
        return self._new([detection for detection in found if detection.keyword in kept])

    def _new(self, found: list[Detection]) -> list[Detection]:
        moved = (replace(d, start=round(self._origin + d.start, 3), end=round(self._origin + d.end, 3)) for d in found)
        self._reported = [d for d in self._reported if d.end > self.recent.first / SAMPLE_RATE]
        new = [d for d in moved if d.end > self._settled and not self._was_reported(d)]
        self._reported += new
        return self._cooldown.allowed(new, self.seconds)

    def _was_reported(self, d: Detection) -> bool:
        return any(old.keyword == d.keyword and d.is_same_event(old.start, old.end) for old in self._reported)
