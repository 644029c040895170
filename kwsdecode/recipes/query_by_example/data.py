"""A query-by-example task from a corpus of single words: examples, untranscribed speech and test speech.

Each has speakers of its own. An utterance is simulated, by joining a few of one speaker's words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.clips import Clip, grouped, word_clips_in
from kwsdecode.corpora.store import Stored, stored_rows, write_store
from kwsdecode.errors import require
from kwsdecode.runtime.stream import FRAME_SAMPLES

PART_OF_SPEAKER = ("examples", "untranscribed", "test", "untranscribed", "test", "examples", "untranscribed", "test")
EXAMPLE_TAKES = 2
UTTERANCE_WORDS = 4
RMS = 0.05


@dataclass(frozen=True)
class Part:
    """Utterances laid end to end."""

    samples: np.ndarray
    edges: np.ndarray  # in frames
    speakers: np.ndarray
    holds: np.ndarray  # [utterances, keywords]

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        return np.split(frames, self.edges[1:-1])


def write_task(corpus: Path, directory: Path) -> None:
    clips = word_clips_in(corpus)
    by_speaker = grouped(clips, lambda clip: clip.speaker)
    is_enough = len(by_speaker) >= 3 and len({clip.label for clip in clips}) > UTTERANCE_WORDS
    require(is_enough, f"{corpus}: needs 3 speakers and 5 words, or more")
    write_store(_utterances(by_speaker), directory)


def _utterances(by_speaker: dict[str, list[Clip]]) -> Iterator[Stored]:
    rng = np.random.default_rng(0)
    for (speaker, clips), part in zip(sorted(by_speaker.items()), cycle(PART_OF_SPEAKER)):
        if part == "examples":
            by_word = grouped(clips, lambda clip: clip.label)
            utterances = [[clip] for word in sorted(by_word) for clip in by_word[word][:EXAMPLE_TAKES]]
        else:
            shuffled = [clips[n] for n in rng.permutation(len(clips))]
            utterances = [shuffled[at : at + UTTERANCE_WORDS] for at in range(0, len(clips), UTTERANCE_WORDS)]
        for words in utterances:
            yield {"part": part, "speaker": speaker, "words": [clip.label for clip in words]}, _joined(words)


def _joined(clips: Sequence[Clip]) -> np.ndarray:
    words = (samples[speech_span(samples, 0.03)] for samples in (read_audio(clip.path) for clip in clips))
    joined = np.concatenate([at_level(word, RMS) for word in words])
    return np.rint(np.pad(joined, (0, -len(joined) % FRAME_SAMPLES)).clip(-1, 1) * 32767).astype(np.int16)


def read_task(directory: Path) -> tuple[list[str], dict[str, Part]]:
    stored = list(stored_rows(directory))
    keywords = sorted({word for _, row, _ in stored for word in row["words"]})
    parts = {}
    for name, own in grouped(stored, lambda each: each[1]["part"]).items():
        _, rows, audio = zip(*own, strict=True)
        parts[name] = Part(
            samples=np.concatenate(audio),
            edges=np.cumsum([0, *map(len, audio)]) // FRAME_SAMPLES,
            speakers=np.array([row["speaker"] for row in rows]),
            holds=np.array([np.isin(keywords, row["words"]) for row in rows]),
        )
    return keywords, parts
