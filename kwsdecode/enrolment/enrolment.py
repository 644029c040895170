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
LEAST_ODD_DISTANCE, ODD_RATIO = 0.53, 1.4  # of a clip from the others, and to theirs from each other
TEXT_RATE = 30  # false alarms per hour at which a text must be found in most of its clips
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Enrolment:
    """Give these to Spotter(enrolled=...)."""

    name: str
    text: str | None
    clips: Sequence[np.ndarray]  # int16 at SAMPLE_RATE: each is the word, with templates.MARGIN_SAMPLES on both sides

    @classmethod
    def record(
        cls, name: str, clips: Iterable[Clip], text: str | None = None, model: Model | None = None
    ) -> "Enrolment":
        """From files, or samples at 16 kHz, that each hold the keyword once. Five are enough."""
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
        spotter = Spotter([self.text or ""], TEXT_RATE, model=model)
        return 2 * sum(bool(list(spotter.process_recording([clip]))) for clip in self.clips) > len(self.clips)


def odd_ones(examples: Sequence[np.ndarray]) -> list[int]:
    if len(examples) < 2:
        return []
    apart = distances(examples) + np.diag(np.full(len(examples), np.nan))
    own = np.nanmedian(apart, axis=1)
    usual = np.median(own) if len(examples) > 2 and np.median(own) < LEAST_ODD_DISTANCE else 0
    return np.flatnonzero(own > max(LEAST_ODD_DISTANCE, ODD_RATIO * usual)).tolist()


def _is_whole(clip: np.ndarray) -> bool:
    word = clip[templates.MARGIN_SAMPLES : -templates.MARGIN_SAMPLES]
    return 0 < len(word) <= MOST_WORD_SECONDS * SAMPLE_RATE and word.std() > 0
