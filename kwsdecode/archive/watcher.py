"""One recording's audio to rows of the database, from wherever an earlier run stopped."""

import time
from collections.abc import Callable

import numpy as np

from kwsdecode.archive.activity import Activity, Span
from kwsdecode.archive.hits import Clip, Log, encoded
from kwsdecode.archive.signatures import STEP_SAMPLES, Signer
from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.live.stream import LiveStream

CLIP_MARGIN_SECONDS = 2.0
SAVE_SECONDS = 0.5
GRID_SAMPLES = 3 * SAMPLE_RATE  # whole frames and spans, and whole samples at any rate

Announce = Callable[[Detection], None]


class Watcher:
    """Positions count samples from the recording's start. `origin` is when that was, in Unix time."""

    def __init__(self, spotter: Spotter, log: Log, announce: Announce, is_live: bool) -> None:
        self.spotter = spotter
        self.origin = 0.0
        self._log = log
        self._announce = announce
        self._is_live = is_live
        self._saved = time.monotonic()
        self._waiting: list[Detection] = []  # for the end of their clips
        self._stored_early: dict[Detection, int] = {}
        self.start_at(self._resume_position())

    @property
    def position(self) -> int:
        return self._stream.recent.end

    def _resume_position(self) -> int:
        """Far enough before where the log ends to hear the whole of a keyword that was being said there."""
        seconds = self.spotter.memory_seconds + CLIP_MARGIN_SECONDS
        done = min(self._log.row["position"], self._log.row["counted"])
        return max(0, done - int(seconds * SAMPLE_RATE)) // GRID_SAMPLES * GRID_SAMPLES

    def start_at(self, position: int) -> None:
        # Hits that ended well before the log's end were settled then, with all that came before them.
        settled = self._log.row["position"] / SAMPLE_RATE - self.spotter.most_delay_seconds if position else 0
        self._stream = LiveStream(self.spotter, position, settled, spare_seconds=2 * CLIP_MARGIN_SECONDS + 3)
        self._activity = Activity(self.spotter.model, position)
        self._stream.spotter.decoder.taps.append(self._activity.see)
        self._spans: list[Span] = []
        self._signer = Signer()
        self._signed_steps = position // STEP_SAMPLES

    def feed(self, samples: np.ndarray) -> None:
        found = self._stream.process(samples)
        samples = as_floats(samples)
        self._activity.hear(samples)
        self._spans += self._activity.spans()
        if self._is_live:
            self.origin = time.time() - self._stream.seconds
        else:
            self._signer.add(samples)
        self._take(found)
        self._store(self._stream.seconds - CLIP_MARGIN_SECONDS)
        if time.monotonic() - self._saved > SAVE_SECONDS or (self._is_live and self._spans):
            self.save()

    def save(self) -> None:
        """Hits come first, so that the position never passes one that is not stored."""
        for hit in self._waiting:
            self._store_early(hit)
        self._sign()
        self._log.advance(self.position, self._spans, self.origin)
        self._spans = []
        self._saved = time.monotonic()

    def finish(self) -> None:
        """Store all that is pending. More audio may follow all the same."""
        self._take(self._stream.flush())
        self._store(np.inf)
        self._spans += self._activity.spans(to_the_end=True)
        self.save()
        if self._is_live:
            self._hear_again()

    def switch_to(self, spotter: Spotter) -> None:
        """Go on with other keywords, without losing or doubling one that is being said."""
        self.save()
        self.spotter = spotter
        self._hear_again()

    def _hear_again(self) -> None:
        recent = self._stream.recent
        first = max(self._resume_position(), recent.first)
        self.start_at(first)
        self.feed(recent.between(first, recent.end))

    def _take(self, found: list[Detection]) -> None:
        for hit in found:
            if not (stored := self._log.find(hit)):
                self._waiting.append(hit)
                if self._is_live:  # which cannot be heard again
                    self._store_early(hit)
            elif stored["model"] != (model := self.spotter.raw_scale(hit.keyword)):
                # The hit keeps its id, so an analyst's mark of it now serves to calibrate the new model.
                self._log.rescore(stored["id"], hit.score, self.spotter.raw_score(hit.keyword, hit.score), model)

    def _store_early(self, hit: Detection) -> None:
        if hit not in self._stored_early:
            self._stored_early[hit] = self._add(hit)

    def _store(self, ended_by: float) -> None:
        for hit in [hit for hit in self._waiting if hit.end <= ended_by]:
            self._waiting.remove(hit)
            if hit in self._stored_early:
                self._log.lengthen(self._stored_early.pop(hit), self._clip(hit))
            else:
                self._add(hit)

    def _add(self, hit: Detection) -> int:
        raw_score = self.spotter.raw_score(hit.keyword, hit.score)
        clip = self._clip(hit)
        self._sign()  # first, so that no stored hit is of audio that the recording could not be known by
        number = self._log.add(hit, self.origin + hit.start, raw_score, self.spotter.raw_scale(hit.keyword), clip)
        self._announce(hit)
        return number

    def _sign(self) -> None:
        if len(values := self._signer.take()):
            self._log.extend_signature(self._signed_steps, values)
            self._signed_steps += len(values)

    def _clip(self, hit: Detection) -> Clip:
        recent = self._stream.recent
        first = max(recent.first, int((hit.start - CLIP_MARGIN_SECONDS) * SAMPLE_RATE))
        end = int((hit.end + CLIP_MARGIN_SECONDS) * SAMPLE_RATE)
        return Clip(first / SAMPLE_RATE, encoded(recent.between(first, end)))
