"""The public detector."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import soxr

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.files import read_blocks
from kwsdecode.audio.pcm import require_sample_rate
from kwsdecode.audio.samples import checked_blocks, checked_samples
from kwsdecode.audio.source import Source
from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.enrolled import Enrolled, Template
from kwsdecode.decode.exclusive import SHARED, ExclusiveUse
from kwsdecode.decode.judge import Judge
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.stream import Detection, KeywordStream, Stream
from kwsdecode.errors import InputError, require
from kwsdecode.kernels.stopwatch import Stopwatch
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.lexicon import LexiconSource, own_entries
from kwsdecode.lang.units import Units
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict

MOST_KEYWORDS = 10_000
MOST_ENROLLED = 1000

Keywords = Iterable[str] | Mapping[str, float | None]


class Extension(Protocol):
    """Work that surrounds the keyword search, such as a front end before it or speaker labels after it."""

    speakers: Sequence[str]  # the names that it may give to detections
    most_delay_seconds: float  # both come on top of the search's own
    memory_seconds: float

    def describe(self) -> dict[str, Any]:
        """Everything about it that decides detections."""

    def wrap(self, stream: Stream, spotter: "Spotter") -> Stream:
        """Return the stream that `spotter` should feed in place of its keyword search, `stream`."""


class Spotter:
    """Finds keywords in a stream of audio. One Spotter follows one stream, on one thread at a time.

    keywords: texts, or a mapping from each text to its own false-alarm rate (None for the common one).
    false_alarms_per_hour: a ceiling for each keyword, per hour of speech.
    enrolled: keywords given as recordings, from Enrolment.load or Enrolment.record.
    model: a bundle's folder or a loaded Model; by default the bundled English one.
    lexicon: a file, or a mapping such as {"nginx": "EH N JH IH N EH K S"}, whose pronunciations replace the model's.
    reject: words that sound like a keyword but must not fire it. They delay detections by half a second.
    settings: decoder settings to override, by name.
    second_pass: "bundled" for the model's own, which is the default if it has one, or "none".
    extension: work that surrounds the search. VoiceSpotter supplies one.
    """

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
        second_pass: str | None = None,
        extension: Extension | None = None,
    ) -> None:
        require_sample_rate(sample_rate, "sample_rate")
        self._sample_rate = sample_rate
        self._common_threshold = score_threshold(false_alarms_per_hour)
        self._extension = extension
        self.speakers = extension.speakers if extension else ()  # that its detections can name
        self.model = model if isinstance(model, Model) else Model.load(model)
        self.settings = from_dict(DecodeSettings, self.model.decoding | dict(settings or {}))
        self.model = _with_second_pass(self.model, second_pass, self.settings)
        self.units = Units.load(self.model.units.directory, own_entries(lexicon)) if lexicon else self.model.units
        self.calibration = Calibration.of(self.model, self.settings.score)
        enrolled = list(enrolled)
        require(len(enrolled) <= MOST_ENROLLED, f"there are more than {MOST_ENROLLED} enrolled keywords")
        require(all(hasattr(each, "template") for each in enrolled), "`enrolled` takes a list of Enrolment.load(path)")
        if not isinstance(keywords, Mapping):
            keywords = _as_list(keywords)
            if not keywords and not enrolled:
                keywords = self.model.keywords
        self._listen_for(keywords, [each.template(self.model) for each in enrolled], _as_list(reject))

    def _listen_for(self, keywords: Keywords, templates: list[Template], rejected: list[str]) -> None:
        rates = dict(keywords) if isinstance(keywords, Mapping) else dict.fromkeys(_as_list(keywords))
        require(bool(rates or templates), "no keywords were given, and this model has none of its own")
        require(len(rates) + len(rejected) <= MOST_KEYWORDS, f"there are more than {MOST_KEYWORDS} keywords")
        self.names = [*rates, *(template.name for template in templates)]  # what its detections can be called
        for name, count in Counter(self.names).items():
            require(count == 1, f"two keywords are called '{name}'")
        own_rates = map(rates.get, self.names)
        thresholds = [self._common_threshold if rate is None else score_threshold(rate) for rate in own_rates]
        self.keywords = [Keyword.from_text(text, self.units) for text in rates]
        self.templates = templates
        self.rejected = [Keyword.from_text(text, self.units) for text in rejected]
        for clash in {k.words for k in self.rejected} & {k.words for k in self.keywords}:
            raise InputError(f"'{' '.join(clash)}' is both a keyword and a word to reject")
        self._judge = Judge(self.model, self.units, self.calibration, self.keywords, templates, self.rejected)
        self.set_thresholds(thresholds)
        self._open_stream(Decoder(self.model, self._judge.searched, self.settings))

    def _open_stream(self, decoder: Decoder) -> None:
        """Make everything that belongs to one stream, and so is not shared with clones."""
        self.decoder = decoder
        self._judge = self._judge.clone()
        samples_per_input = self.model.network.samples_per_input
        self._search = KeywordStream(decoder, self._judge, self.names, self.settings, samples_per_input)
        self._stream = self._extension.wrap(self._search, self) if self._extension else self._search
        is_resampled = self._sample_rate != SAMPLE_RATE
        self._resampler = soxr.ResampleStream(self._sample_rate, SAMPLE_RATE, 1) if is_resampled else None
        self._use = ExclusiveUse()
        self._restart()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(["_search", "_stream", "_resampler", "_use"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another process gets the same detector, at the start of a stream."""
        vars(self).update(state)
        self._open_stream(self.decoder.clone())

    def _copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def clone(self, watch: Stopwatch | None = None) -> Self:
        """The same detector for another stream, sharing this one's weights and graphs. `watch` times its parts."""
        twin = self._copy()
        twin._open_stream(self.decoder.clone(watch))
        return twin

    def unthresholded(self, guarded: bool = True) -> Self:
        """A clone that reports every hypothesis, whatever its score. This detector keeps its thresholds.

        Unless `guarded`, the clone also reports hypotheses of which some part was not heard.
        """
        twin = self._copy()
        if not guarded:
            twin.settings = replace(self.settings, least_word_confidence=0, least_pair_confidence=0)
        twin._open_stream(self.decoder.clone())
        twin.set_thresholds([-math.inf] * len(self.names))
        return twin

    def with_keywords(self, texts: Iterable[str]) -> Self:
        """A detector like this one for other keywords. Those that this one has keep their rates."""
        known = {name: 10**-threshold for name, threshold in zip(self.names, self.thresholds, strict=True)}
        rates = {text: known.get(text) for text in _as_list(texts)}
        templates = [template for template in self.templates if rates.pop(template.name, None)]
        other = self._copy()
        other._listen_for(rates, templates, [keyword.text for keyword in self.rejected])
        return other

    @property
    def most_delay_seconds(self) -> float:
        """The longest time from a detection's end to its report."""
        seconds = (self.decoder.most_delay_frames + self._judge.wait_frames) * FRAME_SECONDS
        return seconds + (self._extension.most_delay_seconds if self._extension else 0)

    @property
    def memory_seconds(self) -> float:
        """Audio from longer ago than this has no bearing on what is still to be reported."""
        longest = max(self.decoder.plan.ring, self._judge.enrolled.most_frames if self._judge.enrolled else 0)
        seconds = (longest + (self.model.network.context_frames or 0) + self._judge.wait_frames) * FRAME_SECONDS
        seconds = max(seconds, self.decoder.rescoring_seconds + self._judge.wait_frames * FRAME_SECONDS)
        return seconds + (self._extension.memory_seconds if self._extension else 0)

    def describe(self) -> dict[str, Any]:
        """Everything but the model that decides this detector's results, in a form that JSON can hold."""
        keywords: list[tuple] = [(keyword.text, keyword.spellings) for keyword in self.keywords + self.rejected]
        keywords += [(t.name, t.text, len(t.states), round(t.offset, 3)) for t in self.templates]
        extension = self._extension.describe() if self._extension else {}
        second_pass = {"second_pass": self.model.second_pass.digest} if self.model.second_pass else {}
        return {"keywords": keywords, "thresholds": self.thresholds, **vars(self.settings), **second_pass, **extension}

    def raw_scale(self, name: str) -> str:
        """A label for the scale of a keyword's raw scores, to store beside them."""
        return self.raw_scales(name)[0]

    def raw_scales(self, name: str) -> list[str]:
        """Every label under which stored raw scores can be compared with this keyword's, today's first."""
        is_typed = self.names.index(name) < len(self.keywords)
        score: str = self.settings.score if is_typed else "enrolled"
        if self.model.second_pass and (is_typed or self.templates[self.names.index(name) - len(self.keywords)].text):
            score += f" {self.model.second_pass.digest}"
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
        with self._use:
            if self._resampler:
                chunk = self._resampler.resample_chunk(as_floats(chunk))
            found = self._stream.feed(chunk)
            if self._use.was_shared:
                raise InputError(SHARED)
            return found

    def flush(self) -> list[Detection]:
        """End the stream and return the detections still pending. Later audio starts afresh, but the clock runs on."""
        with self._use:
            found = []
            if self._resampler:
                found += self._stream.feed(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
            found += self._stream.finish()
            require(not self._use.was_shared, SHARED)
            self._restart(self._search.end_seconds)
            return found

    def reset(self) -> None:
        """Forget all audio, and start the clock again."""
        with self._use:
            self._restart()

    def process_file(self, path: str | Path | Source, jobs: int = 1) -> list[Detection]:
        """Reset, then spot keywords in a whole file of any rate and channel count, in constant memory."""
        source = Source.of(path)
        blocks = checked_blocks(read_blocks(source), source.name)
        return sorted(self.process_recording(blocks, jobs), key=lambda detection: detection.start)

    def process_recording(self, blocks: Iterable[np.ndarray], jobs: int = 1) -> Iterator[Detection]:
        """Reset, then spot keywords in checked blocks at SAMPLE_RATE, yielding each detection once it is settled.

        The Spotter takes no other audio until this iterator is exhausted or closed.
        """
        with self._use:
            self._restart()
            yield from self._stream.feed_recording(blocks, jobs)
            self._restart()

    def _restart(self, origin_seconds: float = 0.0) -> None:
        self._use.was_shared = False
        self._stream.restart(origin_seconds)
        if self._resampler:
            self._resampler.clear()


def score_threshold(false_alarms_per_hour: float) -> float:
    """The score that other speech is expected to reach at this rate."""
    valid = isinstance(false_alarms_per_hour, Real) and 0 < false_alarms_per_hour < math.inf
    require(valid, f"false alarms per hour must be a number above 0, not {false_alarms_per_hour!r}")
    return -math.log10(false_alarms_per_hour)


def _with_second_pass(model: Model, choice: str | None, settings: DecodeSettings) -> Model:
    """The model without its second pass, unless that is wanted and can run."""
    require(choice in (None, "bundled", "none"), f"the second pass must be 'bundled' or 'none', not {choice!r}")
    needs = {
        "an index holds no audio": not model.network.is_described,
        "this model has none": bool(model.second_pass),
        "it needs the setting score=verifier": settings.score == "verifier",
    }
    for reason, is_met in needs.items():
        require(is_met or choice != "bundled", f"there can be no second pass, as {reason}")
    is_unused = choice == "none" or not all(needs.values())
    return replace(model, second_pass=None) if model.second_pass and is_unused else model


def _as_list(texts: Iterable[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    require(all(isinstance(text, str) for text in listed), "keywords must be strings")
    return listed
