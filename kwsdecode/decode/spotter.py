"""The public detector."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.files import read_blocks
from kwsdecode.audio.pcm import require_sample_rate
from kwsdecode.audio.samples import checked_blocks, checked_samples
from kwsdecode.audio.source import Source
from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.decoder import Batch, Decoder
from kwsdecode.decode.enrolled import Enrolled, Template
from kwsdecode.decode.judge import Judge, Verdict
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import InputError, require
from kwsdecode.kernels.stopwatch import Stopwatch
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.lexicon import LexiconSource, own_entries
from kwsdecode.lang.units import Units
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict

MOST_KEYWORDS, MOST_ENROLLED = 10_000, 1000

Keywords = Iterable[str] | Mapping[str, float | None]


@dataclass(frozen=True)
class Detection:
    keyword: str  # as typed, or an enrolled keyword's name
    start: float  # seconds since the stream began
    end: float
    score: float  # -log10 of the false alarms per hour that are expected to score as high
    llr: float  # log likelihood ratio against the filler
    confidence: float  # geometric mean of the smoothed posteriors, from 0 to 1
    speaker: str | None = None  # from a VoiceSpotter: the enrolled voice that said it, if any did
    similarity: float | None = None  # and its cosine with the nearest voice

    def is_same_event(self, start: float, end: float) -> bool:
        """Whether it shares most of the shorter of the two spans."""
        return 2 * (min(self.end, end) - max(self.start, start)) >= min(self.end - self.start, end - start)


class Spotter:
    """Finds keywords in a stream of audio. One Spotter follows one stream, on one thread at a time.

    keywords: texts, or a mapping from each text to its own false-alarm rate (None for the common one).
    false_alarms_per_hour: a ceiling for each keyword, per hour of speech.
    enrolled: keywords given as recordings, from Enrolment.load or Enrolment.record.
    model: a bundle's folder or a loaded Model; by default the bundled English one.
    lexicon: a file, or a mapping such as {"nginx": "EH N JH IH N EH K S"}, whose pronunciations replace the model's.
    reject: words that sound like a keyword but must not fire it. They delay detections by half a second.
    settings: decoder settings to override, by name.
    """

    speakers: Sequence[str] = ()  # that its detections can name
    _origin_seconds: float  # when the audio since the last flush began
    _samples: int  # since then

    def __init__(
        self,
        keywords: Keywords = (),
        false_alarms_per_hour: float = 0.5,
        sample_rate: int = SAMPLE_RATE,
        *,
        enrolled: Iterable[Enrolled] = (),
        model: Model | str | Path | None = None,
        lexicon: LexiconSource | None = None,
        reject: Iterable[str] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        require_sample_rate(sample_rate, "sample_rate")
        self._sample_rate, self._common_threshold = sample_rate, score_threshold(false_alarms_per_hour)
        self.model = model if isinstance(model, Model) else Model.load(model)
        self.settings = from_dict(DecodeSettings, self.model.decoding | dict(settings or {}))
        self.units = Units.load(self.model.units.directory, own_entries(lexicon)) if lexicon else self.model.units
        self.calibration = Calibration.of(self.model, self.settings.score)
        enrolled = list(enrolled)
        require(len(enrolled) <= MOST_ENROLLED, f"there are more than {MOST_ENROLLED} enrolled keywords")
        require(all(hasattr(each, "template") for each in enrolled), "`enrolled` takes a list of Enrolment.load(path)")
        if not (isinstance(keywords, Mapping) or (keywords := _as_list(keywords)) or enrolled):
            keywords = self.model.keywords
        self._listen_for(keywords, [each.template(self.model) for each in enrolled], _as_list(reject))

    def _listen_for(self, keywords: Keywords, templates: list[Template], rejected: list[str]) -> None:
        rates = dict(keywords) if isinstance(keywords, Mapping) else dict.fromkeys(_as_list(keywords))
        require(bool(rates or templates), "no keywords were given, and this model has none of its own")
        require(len(rates) + len(rejected) <= MOST_KEYWORDS, f"there are more than {MOST_KEYWORDS} keywords")
        self.names = [*rates, *(template.name for template in templates)]  # what its detections can be called
        for name in (name for name, count in Counter(self.names).items() if count > 1):
            raise InputError(f"two keywords are called '{name}'")
        thresholds = [self._common_threshold if (r := rates.get(n)) is None else score_threshold(r) for n in self.names]
        self.keywords, self.templates = [Keyword.from_text(text, self.units) for text in rates], templates
        self.rejected = [Keyword.from_text(text, self.units) for text in rejected]
        for clash in {k.words for k in self.rejected} & {k.words for k in self.keywords}:
            raise InputError(f"'{' '.join(clash)}' is both a keyword and a word to reject")
        self._judge = Judge(self.model, self.units, self.calibration, self.keywords, templates, self.rejected)
        self.set_thresholds(thresholds)
        self._open_stream(Decoder(self.model, self._judge.searched, self.settings))

    def _open_stream(self, decoder: Decoder) -> None:
        self.decoder, self._judge = decoder, self._judge.clone()
        decoder.taps += [self._judge.enrolled.feed] if self._judge.enrolled else []
        resampled = self._sample_rate != SAMPLE_RATE
        self._resampler = soxr.ResampleStream(self._sample_rate, SAMPLE_RATE, 1) if resampled else None
        self.reset()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_resampler": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another process gets the same detector, at the start of a stream."""
        vars(self).update(state)
        self._open_stream(self.decoder.clone())

    def _copy(self) -> "Spotter":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def clone(self, watch: Stopwatch | None = None) -> "Spotter":
        """The same detector for another stream, sharing this one's weights and graphs. `watch` times its parts."""
        twin = self._copy()
        twin._open_stream(self.decoder.clone(watch))
        return twin

    def unthresholded(self) -> "Spotter":
        """A clone that reports every hypothesis, whatever its score. This detector keeps its thresholds."""
        twin = self.clone()
        twin.set_thresholds([-math.inf] * len(self.names))
        return twin

    def with_keywords(self, texts: Iterable[str]) -> "Spotter":
        """A detector like this one for other keywords. Those that this one has keep their rates."""
        known = {name: 10**-threshold for name, threshold in zip(self.names, self.thresholds, strict=True)}
        rates = {text: known.get(text) for text in _as_list(texts)}
        templates = [template for template in self.templates if rates.pop(template.name, None)]
        other = self._copy()
        other._listen_for(rates, templates, [keyword.text for keyword in self.rejected])
        return other

    @property
    def most_delay_seconds(self) -> float:
        """From a detection's end to its report."""
        return (self.decoder.most_delay_frames + self._judge.wait_frames) * FRAME_SECONDS

    @property
    def memory_seconds(self) -> float:
        """Audio from longer ago has no bearing on what is still to be reported."""
        longest = max(self.decoder.plan.ring, self._judge.enrolled.most_frames if self._judge.enrolled else 0)
        return (longest + (self.model.network.context_frames or 0) + self._judge.wait_frames) * FRAME_SECONDS

    def describe(self) -> dict[str, Any]:
        """All but the model that decides its detections."""
        keywords: list[tuple] = [(keyword.text, keyword.spellings) for keyword in self.keywords + self.rejected]
        keywords += [(t.name, t.text, len(t.states), round(t.offset, 3)) for t in self.templates]
        return {"keywords": keywords, "thresholds": self.thresholds, **vars(self.settings)}

    def raw_scale(self, name: str) -> str:
        """A label for the scale of a keyword's raw scores, to store beside them."""
        return self.raw_scales(name)[0]

    def raw_scales(self, name: str) -> list[str]:
        """Every label under which stored raw scores can be compared with this keyword's, today's first."""
        is_typed = self.names.index(name) < len(self.keywords)
        score = self.settings.score if is_typed else "enrolled"
        return [f"{fingerprint} {score}" for fingerprint in self.model.fingerprints]

    def raw_score(self, name: str, score: float) -> float:
        """A detection's score before calibration."""
        return self._judge.raw_score(self.names.index(name), score)

    def set_thresholds(self, thresholds: Sequence[float]) -> None:
        """The least score to report, for each of `names`. This may change in the middle of a stream."""
        self.thresholds = list(thresholds)
        self._judge.set_thresholds(self.thresholds)

    def process(self, chunk: np.ndarray) -> list[Detection]:
        """Take the next samples, int16 or float in [-1, 1], of any length. Returns the detections that they settle."""
        chunk = checked_samples(chunk)
        if self._resampler:
            chunk = self._resampler.resample_chunk(as_floats(chunk))
        return self._feed(chunk)

    def flush(self) -> list[Detection]:
        """End the stream and return the detections still pending. Later audio starts afresh, but the clock runs on."""
        found = []
        if self._resampler:
            found += self._feed(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        found += self._finish()
        elapsed = self._origin_seconds + self._samples / SAMPLE_RATE
        self.reset()
        self._origin_seconds = elapsed
        return found

    def reset(self) -> None:
        """Forget all audio, and start the clock again."""
        self.decoder.reset()
        if self._resampler:
            self._resampler.clear()
        self._origin_seconds, self._samples = 0.0, 0
        self._judge.reset()

    def process_file(self, path: str | Path | Source, jobs: int = 1) -> list[Detection]:
        """Reset, then spot keywords in a whole file of any rate and channel count, in constant memory."""
        source = Source.of(path)
        blocks = checked_blocks(read_blocks(source), source.name)
        return sorted(self.process_recording(blocks, jobs), key=lambda detection: detection.start)

    def process_recording(self, blocks: Iterable[np.ndarray], jobs: int = 1) -> Iterator[Detection]:
        """The same for checked blocks at SAMPLE_RATE, yielding each detection once it is settled."""
        self.reset()
        for batch in self.decoder.decode(self._counted(blocks), jobs):
            yield from self._settle([batch])
        yield from self._release(math.inf)
        self.reset()

    def _counted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            self._samples += len(block) * self.model.network.samples_per_input
            yield block

    def _feed(self, samples: np.ndarray) -> list[Detection]:
        self._samples += len(samples)
        found = self._settle(self.decoder.feed(samples))
        return found + self._release(self.decoder.search.frames) if self._judge.waiting or self.templates else found

    def _finish(self) -> list[Detection]:
        return self._settle(self.decoder.finish()) + self._release(math.inf)

    def _settle(self, batches: Iterable[Batch]) -> list[Detection]:
        found = []
        for batch in batches:
            self._judge.collect(batch, self.settings)
            found += self._release(batch.hypotheses["reported"][-1])  # now, so that a long chunk leaves no long queue
        return found

    def _release(self, frames: float) -> list[Detection]:
        return list(map(self._detection, self._judge.release(frames, self.decoder.plan.ring) + self._judge.matched()))

    def _detection(self, verdict: Verdict) -> Detection:
        seconds = (self.decoder.seconds(float(frame)) for frame in (verdict.start, verdict.end + 1))
        start, end = (round(self._origin_seconds + min(max(s, 0), self._samples / SAMPLE_RATE), 3) for s in seconds)
        return Detection(self.names[verdict.keyword], start, end, verdict.score, verdict.llr, verdict.confidence)


def score_threshold(false_alarms_per_hour: float) -> float:
    valid = isinstance(false_alarms_per_hour, Real) and 0 < false_alarms_per_hour < math.inf
    require(valid, f"false alarms per hour must be a number above 0, not {false_alarms_per_hour!r}")
    return -math.log10(false_alarms_per_hour)


def _as_list(texts: Iterable[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    require(all(isinstance(text, str) for text in listed), "keywords must be strings")
    return listed
