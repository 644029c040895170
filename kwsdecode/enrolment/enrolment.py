"""A keyword as a few recordings. Its file keeps the audio itself, so any later model can make its own template."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.decode.enrolled import Template
from kwsdecode.decode.spotter import Spotter
from kwsdecode.enrolment import templates
from kwsdecode.enrolment.averaging import distances
from kwsdecode.enrolment.clip_files import Clip, as_int16, clips_of, load_clips, require_name, save_clips
from kwsdecode.enrolment.trimming import MOST_WORD_SECONDS, trimmed
from kwsdecode.runtime.bundle import Model

FORMAT_VERSION = 1
MOST_CLIP_SECONDS = 30
LEAST_ODD_DISTANCE = 0.53  # a clip is an outlier if it is further than this from the others,
ODD_RATIO = 1.4  # and this many times as far as they are from each other
TEXT_RATE = 30  # false alarms per hour at which a text must be found in most of its clips
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Enrolment:
    """A keyword's name and recordings, and perhaps its text, for Spotter(enrolled=...)."""

    name: str
    text: str | None
    clips: Sequence[np.ndarray]  # int16 at SAMPLE_RATE: each is the word, with templates.MARGIN_SAMPLES on both sides

    @classmethod
    def record(
        cls, name: str, clips: Iterable[Clip], text: str | None = None, model: Model | None = None
    ) -> "Enrolment":
        """Enrol a keyword from files, or samples at 16 kHz, that each hold the keyword once. Five are enough."""
        model = model or Model.load()
        templates.encoder_of(model)
        require_name(name)
        labels, words = clips_of(clips, MOST_CLIP_SECONDS, partial(trimmed, model))
        for odd in odd_ones([templates.embedded(model, word) for word in words]):
            log.warning("%s sounds unlike the other clips; is it the same word?", labels[odd])
        enrolment = cls(name, text, list(map(as_int16, words)))
        if text is not None and not enrolment._fits_text(model):
            log.warning("the model does not hear '%s' in most clips, so it will go by the recordings alone", text)
        return enrolment

    @classmethod
    def load(cls, path: str | Path) -> "Enrolment":
        header, clips = load_clips(Path(path), "keyword", FORMAT_VERSION, MOST_CLIP_SECONDS, _is_whole)
        return cls(header["name"], header.get("text"), clips)

    def save(self, path: str | Path) -> None:
        save_clips(Path(path), {"format_version": FORMAT_VERSION, "name": self.name, "text": self.text}, self.clips)

    def template(self, model: Model) -> Template:
        states = templates.states_of(model, list(map(as_floats, self.clips)))
        text = self.text if self.text is not None and self._fits_text(model) else None
        return Template(self.name, text, states, *templates.offset_and_scale(templates.encoder_of(model), states))

    def _fits_text(self, model: Model) -> bool:
        """Whether the model finds the text in most of the clips."""
        spotter = Spotter([self.text or ""], TEXT_RATE, model=model)
        heard = sum(bool(list(spotter.process_recording([clip]))) for clip in self.clips)
        return 2 * heard > len(self.clips)


def odd_ones(examples: Sequence[np.ndarray]) -> list[int]:
    """The indices of the embedded clips that are unlike the rest."""
    if len(examples) < 2:
        return []
    apart = distances(examples) + np.diag(np.full(len(examples), np.nan))
    from_others = np.nanmedian(apart, axis=1)
    most_agree = len(examples) > 2 and np.median(from_others) < LEAST_ODD_DISTANCE
    usual = np.median(from_others) if most_agree else 0
    return np.flatnonzero(from_others > max(LEAST_ODD_DISTANCE, ODD_RATIO * usual)).tolist()


def _is_whole(clip: np.ndarray) -> bool:
    """Whether a stored clip has both margins, and a word between them that `record` could have kept."""
    word = clip[templates.MARGIN_SAMPLES : -templates.MARGIN_SAMPLES]
    return 0 < len(word) <= MOST_WORD_SECONDS * SAMPLE_RATE and word.std() > 0
