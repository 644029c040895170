"""A person's voice as a few recordings. Its file keeps the audio itself, so any later model can embed it."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import speech_span
from kwsdecode.enrolment.clip_files import Clip, as_int16, clips_of, load_clips, require_name, save_clips
from kwsdecode.enrolment.trimming import levelled, require_speech
from kwsdecode.errors import require
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import unit_length
from kwsdecode.voices.embedding import Embedder

FORMAT_VERSION = 1
MOST_VOICES = 100
MOST_CLIP_SECONDS = 120
MARGIN_SAMPLES = SAMPLE_RATE // 8  # that are embedded on each side of some speech
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Voice:
    """A named person's recordings, for VoiceSpotter(voices=...), FrontEnd or Diariser."""

    name: str
    clips: Sequence[np.ndarray]  # int16 at SAMPLE_RATE

    @classmethod
    def record(cls, name: str, clips: Iterable[Clip]) -> "Voice":
        """Enrol one person from files, or samples at 16 kHz, of them saying anything. Five words are enough."""
        require_name(name)
        model = Model.load()
        embedder = Embedder()
        labels, spoken = clips_of(clips, MOST_CLIP_SECONDS, lambda samples: _speech_in(model, samples))
        embeddings = np.array([embedder.embed([samples]) for samples in spoken])
        of_the_others = unit_length(embeddings.sum(axis=0) - embeddings)
        similarity = np.vecdot(embeddings, of_the_others)
        for odd in np.flatnonzero((similarity < embedder.threshold / 2) & (len(spoken) > 1)):
            log.warning("%s sounds unlike the other clips; is it the same person?", labels[odd])
        return cls(name, list(map(as_int16, spoken)))

    @classmethod
    def load(cls, path: str | Path) -> "Voice":
        header, clips = load_clips(Path(path), "voice", FORMAT_VERSION, MOST_CLIP_SECONDS, np.any)
        return cls(header["name"], clips)

    def save(self, path: str | Path) -> None:
        save_clips(Path(path), {"format_version": FORMAT_VERSION, "kind": "voice", "name": self.name}, self.clips)


def _speech_in(model: Model, samples: np.ndarray) -> np.ndarray:
    """A clip at a standard level, without the silence at its ends. One with no speech is refused."""
    require_speech(model, samples)
    return levelled(samples)[speech_span(samples, MARGIN_SAMPLES / SAMPLE_RATE)]


def require_distinct(names: list[str]) -> list[str]:
    require(len(names) <= MOST_VOICES, f"there are more than {MOST_VOICES} voices")
    for name, count in Counter(names).items():
        require(count == 1, f"two voices are called '{name}'")
    return names
