"""Which of some enrolled voices speak when, and who says each word of a transcript."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.samples import checked_samples
from kwsdecode.errors import require
from kwsdecode.voices import PRETRAINED, embedding
from kwsdecode.voices.embedding import Embedder, band_energies, voice_features
from kwsdecode.voices.model_file import DIARISER, ModelFile
from kwsdecode.voices.voice import Voice, require_distinct

DIARISER_FILE = "diariser.onnx"
POOLED = 3  # frames of the voice model in each of the diariser's
FRAME_SAMPLES = POOLED * embedding.FRAME_SAMPLES
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
BLOCK_FRAMES = 256  # the network labels this many at a time,
CONTEXT_FRAMES = 40  # and hears this many more on each side
WORD_CODES = 1024  # a word's text is hashed to one of these
MOST_BLOCK_WORDS = 2000


class Word(NamedTuple):
    text: str
    start: float
    end: float
    follows_change: bool = False  # of speaker, by the transcript's <sc> tokens


class Turn(NamedTuple):
    speaker: str
    start: float
    end: float


class Window(NamedTuple):
    """A block of a recording, with the context on both sides of it."""

    first_frame: int  # counted from the recording's start
    samples: np.ndarray
    own_frames: slice  # those of its frames that are not context


def frame_inputs(embedder: Embedder, samples: np.ndarray) -> dict[str, np.ndarray]:
    """The network's inputs for some audio: each frame's features, and the voice model's vector for it."""
    padded = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES))
    features = voice_features(band_energies(padded))
    vectors = embedder.frames(features).reshape(-1, POOLED, embedder.size).sum(axis=1)
    return {"features": features.reshape(len(vectors), -1), "vectors": vectors}


def word_inputs(words: Sequence[Word], has_changes: bool) -> dict[str, np.ndarray]:
    """The network's inputs for some words.

    `codes` are hashes of their texts. Each row of `facts` has a word's first and last frames, whether the speaker
    changes before it and after it, and whether the transcript marks such changes at all.
    """
    words = words or [Word("", 0, 0)]
    changes = [word.follows_change and has_changes for word in words]
    facts = [
        (word.start / FRAME_SECONDS, word.end / FRAME_SECONDS, before, after, has_changes)
        for word, before, after in zip(words, changes, [*changes[1:], False], strict=True)
    ]
    codes = [zlib.crc32("".join(filter(str.isalnum, word.text.casefold())).encode()) % WORD_CODES for word in words]
    return {"codes": np.array(codes, np.int64), "facts": np.array(facts, np.float32)}


def likeliest_sets(scores: np.ndarray) -> np.ndarray:
    """[frames, voices], true for the speakers of the best label in the power set: nobody, one voice or two.

    Nobody scores 0, one voice scores[..., 0], and two the sum of their scores[..., 1].
    """
    alone, paired = scores[..., 0], scores[..., 1]
    frames, voices = alone.shape
    best_two = np.argsort(-paired, axis=1)[:, :2]
    pair_score = np.take_along_axis(paired, best_two, 1).sum(axis=1) if voices > 1 else np.full(frames, -np.inf)
    speaking = np.argmax([np.zeros(frames), alone.max(axis=1), pair_score], axis=0)[:, None]
    voice = np.arange(voices)
    is_best = voice == alone.argmax(axis=1)[:, None]
    is_in_best_pair = (voice == best_two[:, :1]) | (voice == best_two[:, -1:])
    return ((speaking == 1) & is_best) | ((speaking == 2) & is_in_best_pair)


def turns_of(active: np.ndarray, names: Sequence[str], seconds: float) -> list[Turn]:
    """The turns, in order of their starts, from whether each voice is active on each frame: [frames, voices]."""
    voices, frames = np.nonzero(np.diff(active.T, prepend=False, append=False))  # each turn's start, then its end
    times = np.minimum(frames * FRAME_SECONDS, seconds).round(3).tolist()
    edges = zip(voices[::2], times[::2], times[1::2], strict=True)
    return sorted((Turn(names[voice], start, end) for voice, start, end in edges), key=lambda turn: turn.start)


class Diariser:
    """Finds when each of some enrolled voices speaks, with a SEND network (Du et al., 2021).

    path: an ONNX file from recipes/target_speaker; by default the bundled network.
    """

    def __init__(self, voices: Iterable[Voice], path: str | Path | None = None) -> None:
        self.file = ModelFile.load(path or PRETRAINED / DIARISER_FILE, DIARISER)
        voices = list(voices)
        require(bool(voices), "give at least one voice")
        self.names = require_distinct([voice.name for voice in voices])
        self._embedder = Embedder.of(self.file)
        self._voices = np.array([self._embedder.embed(voice.clips) for voice in voices])
        self.reads_text = "codes" in self.file.input_shapes

    def diarise(self, blocks: Iterable[np.ndarray], words: Sequence[Word] = ()) -> tuple[list[Turn], list[str | None]]:
        """Take blocks of samples at 16 kHz. Returns the turns, and each word's speaker or None for anyone else."""
        require(self.reads_text or not words, f"{self.file.path} was not trained to read text")
        starts = np.array([word.start for word in words])
        require(bool((np.diff(starts) >= 0).all()), "the words must be in the order of their starts")
        has_changes = any(word.follows_change for word in words)
        active = [np.zeros((0, len(self.names)), bool)]
        speakers: list[str | None] = [None] * len(words)
        end = 0.0
        for window in _windows(blocks):
            origin = window.first_frame * FRAME_SECONDS
            own_start = (window.first_frame + window.own_frames.start) * FRAME_SECONDS
            end = origin + len(window.samples) / SAMPLE_RATE
            first_word, first_own_word, end_word = np.searchsorted(starts, [origin, own_start, end])
            too_many = f"over {MOST_BLOCK_WORDS} words begin near {origin:.0f} s"
            require(end_word - first_word <= MOST_BLOCK_WORDS, too_many)
            inputs = frame_inputs(self._embedder, window.samples) | {"voices": self._voices}
            if self.reads_text:
                inside = [w._replace(start=w.start - origin, end=w.end - origin) for w in words[first_word:end_word]]
                inputs |= word_inputs(inside, has_changes)
            frame_scores, *word_scores = self.file.run(**inputs)
            active.append(likeliest_sets(frame_scores[window.own_frames]))
            for n in range(first_own_word, end_word):  # the next window overrules this one on the words of its own
                scores = word_scores[0][n - first_word]
                speakers[n] = self.names[scores.argmax()] if scores.max() > 0 else None
        require(not words or starts[-1] <= end + 1, f"the transcript goes on past the audio's {end:.1f} s")
        return turns_of(np.concatenate(active), self.names, end), speakers


def _windows(blocks: Iterable[np.ndarray]) -> Iterator[Window]:
    """Cut blocks of any size into overlapping windows, whose own frames lie end to end."""
    first_frame = 0
    context_before = 0
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, as_floats(checked_samples(block))])
        while len(waiting) >= (length := (context_before + BLOCK_FRAMES + CONTEXT_FRAMES) * FRAME_SAMPLES):
            yield Window(first_frame, waiting[:length], slice(context_before, context_before + BLOCK_FRAMES))
            step = context_before + BLOCK_FRAMES - CONTEXT_FRAMES
            first_frame += step
            context_before = CONTEXT_FRAMES
            waiting = waiting[step * FRAME_SAMPLES :]
    if len(waiting):
        yield Window(first_frame, waiting, slice(context_before, None))
