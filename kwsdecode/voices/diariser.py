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
POOLED = 3  # of the voice model's frames in each of these
FRAME_SAMPLES = POOLED * embedding.FRAME_SAMPLES
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
BLOCK_FRAMES, CONTEXT_FRAMES = 256, 40  # the network hears a block at a time, with this much on each side
WORD_CODES = 1024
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


def frame_inputs(embedder: Embedder, samples: np.ndarray) -> dict[str, np.ndarray]:
    padded = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES))
    features = voice_features(band_energies(padded))
    vectors = embedder.frames(features).reshape(-1, POOLED, embedder.size).sum(axis=1)
    return {"features": features.reshape(len(vectors), -1), "vectors": vectors}


def word_inputs(words: Sequence[Word], has_changes: bool) -> dict[str, np.ndarray]:
    """A code for each word's text; and its first and last frames, and what the transcript says of changes near it."""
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
    best_two = np.argsort(-paired, axis=1)[:, :2]
    two = np.take_along_axis(paired, best_two, 1).sum(axis=1) if paired.shape[1] > 1 else np.full(len(paired), -np.inf)
    count, voices = np.argmax([np.zeros(len(two)), alone.max(axis=1), two], axis=0)[:, None], np.arange(alone.shape[1])
    is_of_two = (voices == best_two[:, :1]) | (voices == best_two[:, -1:])
    return np.where(count == 2, is_of_two, (count == 1) & (voices == alone.argmax(axis=1)[:, None]))


def turns_of(active: np.ndarray, names: Sequence[str], seconds: float) -> list[Turn]:
    """From [frames, voices], in order of their starts."""
    voices, frames = np.nonzero(np.diff(active.T, prepend=False, append=False))
    edges = zip(
        voices[::2], *np.minimum(frames * FRAME_SECONDS, seconds).round(3).reshape(-1, 2).T.tolist(), strict=True
    )
    return sorted((Turn(names[voice], start, end) for voice, start, end in edges), key=lambda turn: turn.start)


class Diariser:
    """SEND (Du et al., 2021). `path` is from recipes/target_speaker; by default the bundled network."""

    def __init__(self, voices: Iterable[Voice], path: str | Path | None = None) -> None:
        self.file, voices = ModelFile.load(path or PRETRAINED / DIARISER_FILE, DIARISER), list(voices)
        require(bool(voices), "give at least one voice")
        self.names, self._embedder = require_distinct([voice.name for voice in voices]), Embedder.of(self.file)
        self._voices = np.array([self._embedder.embed(voice.clips) for voice in voices])
        self.reads_text = "codes" in self.file.input_shapes

    def diarise(self, blocks: Iterable[np.ndarray], words: Sequence[Word] = ()) -> tuple[list[Turn], list[str | None]]:
        """For blocks of samples at 16 kHz: the turns, and each word's speaker, which is None for anyone else."""
        require(self.reads_text or not words, f"{self.file.path} was not trained to read text")
        starts, has_changes = np.array([word.start for word in words]), any(word.follows_change for word in words)
        require(bool((np.diff(starts) >= 0).all()), "the words must be in the order of their starts")
        active, speakers, seconds = [np.zeros((0, len(self.names)), bool)], list[str | None]([None] * len(words)), 0.0
        for first, samples, own in _with_context(blocks):
            origin, seconds = first * FRAME_SECONDS, first * FRAME_SECONDS + len(samples) / SAMPLE_RATE
            low, own_low, high = np.searchsorted(starts, [origin, (first + own.start) * FRAME_SECONDS, seconds])
            require(high - low <= MOST_BLOCK_WORDS, f"over {MOST_BLOCK_WORDS} words begin near {origin:.0f} s")
            inputs = frame_inputs(self._embedder, samples) | {"voices": self._voices}
            if self.reads_text:
                heard = [word._replace(start=word.start - origin, end=word.end - origin) for word in words[low:high]]
                inputs |= word_inputs(heard, has_changes)
            scores, *by_word = self.file.run(**inputs)
            active.append(likeliest_sets(scores[own]))
            for n in range(own_low, high):  # the next block overrules this one on the words of its own
                row = by_word[0][n - low]
                speakers[n] = self.names[row.argmax()] if row.max() > 0 else None
        require(not words or starts[-1] <= seconds + 1, f"the transcript goes on past the audio's {seconds:.1f} s")
        return turns_of(np.concatenate(active), self.names, seconds), speakers


def _with_context(blocks: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray, slice]]:
    """Each block's first frame, its samples, and which of its frames are its own."""
    first, before, waiting = 0, 0, np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, as_floats(checked_samples(block))])
        while len(waiting) >= (length := (before + BLOCK_FRAMES + CONTEXT_FRAMES) * FRAME_SAMPLES):
            yield first, waiting[:length], slice(before, before + BLOCK_FRAMES)
            step = before + BLOCK_FRAMES - CONTEXT_FRAMES
            first, before, waiting = first + step, CONTEXT_FRAMES, waiting[step * FRAME_SAMPLES :]
    if len(waiting):
        yield first, waiting, slice(before, None)
