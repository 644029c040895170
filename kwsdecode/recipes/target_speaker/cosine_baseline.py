"""Diarisation with no network of its own: a sliding window's cosine with each voice, against thresholds."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.recipes.target_speaker.conversations import meetings
from kwsdecode.recipes.target_speaker.speakers import Speaker
from kwsdecode.runtime.projection import unit_length
from kwsdecode.storage import read_text, write_json
from kwsdecode.voices.diariser import FRAME_SAMPLES, FRAME_SECONDS, Turn, Word, frame_inputs, turns_of
from kwsdecode.voices.embedding import VOICE_FILE, Embedder
from kwsdecode.voices.voice import Voice

THRESHOLDS_FILE = "thresholds.json"
TUNING_CONVERSATIONS = 30


class Thresholds(NamedTuple):
    window: int  # frames
    quietest_db: float  # of speech, against the conversation's mean
    first: float  # the cosine that the likeliest voice needs
    second: float  # and the next, to count as speaking too


GRID = (5, 9, 13, 17), (-20, -15, -12, -10, -7, -4), (-1, 0.1, 0.2, 0.3, 0.4), (0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 1)


class Similarities:
    """How like each voice each frame of a conversation is, and how loud the frame is."""

    def __init__(self, embedder: Embedder, samples: np.ndarray, voices: np.ndarray) -> None:
        self._vectors = frame_inputs(embedder, samples)["vectors"]
        self._voices = voices
        energies = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES).var(axis=1)
        self._levels = 10 * np.log10(maximum_filter1d(energies, 3) / energies.mean() + 1e-9)

    def cosines(self, window: int) -> np.ndarray:
        return unit_length(uniform_filter1d(self._vectors, window, axis=0)) @ self._voices.T

    def activity(self, cosines: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
        least = np.array([thresholds.first, thresholds.second, np.inf])[np.minimum(ranks, 2)]
        return (cosines > least) & (self._levels > thresholds.quietest_db)[:, None]


def tune_baseline(speakers: Sequence[Speaker], embedder: Embedder, directory: Path) -> None:
    """Write the thresholds of GRID that give the least diarisation error on conversations of these speakers."""
    errors = dict.fromkeys((Thresholds(*point) for point in product(*GRID)), 0)
    for conversation, enrolled in meetings(speakers, TUNING_CONVERSATIONS):
        voices = np.array([embedder.embed(u.samples for u in speaker.enrolled) for speaker in enrolled])
        alike = Similarities(embedder, conversation.samples, voices)
        cosines = {window: alike.cosines(window) for window in GRID[0]}
        wanted = conversation.activity([speaker.key for speaker in enrolled], len(cosines[GRID[0][0]]))
        for point in errors:
            active = alike.activity(cosines[point.window], point)
            errors[point] += int(np.maximum(active.sum(1), wanted.sum(1)).sum() - (active & wanted).sum())
    write_json(directory / THRESHOLDS_FILE, min(errors, key=errors.__getitem__)._asdict())


class CosineDiariser:
    """The baseline, with the methods of a Diariser."""

    reads_text = True

    def __init__(self, voices: Sequence[Voice], trained: Path) -> None:
        self._embedder = Embedder(trained / VOICE_FILE)
        self._names = [voice.name for voice in voices]
        self._voices = np.array([self._embedder.embed(voice.clips) for voice in voices])
        self._thresholds = Thresholds(**json.loads(read_text(trained / THRESHOLDS_FILE)))

    def diarise(self, blocks: Sequence[np.ndarray], words: Sequence[Word] = ()) -> tuple[list[Turn], list[str | None]]:
        samples = np.concatenate(blocks)
        alike = Similarities(self._embedder, samples, self._voices)
        cosines = alike.cosines(self._thresholds.window)
        spans = (cosines[int(word.start / FRAME_SECONDS) : int(word.end / FRAME_SECONDS) + 1] for word in words)
        turns = turns_of(alike.activity(cosines, self._thresholds), self._names, len(samples) / SAMPLE_RATE)
        return turns, [self._names[span.sum(axis=0).argmax()] for span in spans]
