"""A query-by-example task from a corpus of single words: examples, untranscribed speech and test speech.

Each has speakers of its own. An utterance is simulated, by joining a few of one speaker's words.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.word_clips import WordClip
from kwsdecode.errors import require
from kwsdecode.recipes.word_embeddings.corpus import read_word_folders
from kwsdecode.runtime.stream import FRAME_SAMPLES

PART_OF_SPEAKER = ("examples", "untranscribed", "test", "untranscribed", "test", "examples", "untranscribed", "test")
EXAMPLE_TAKES, UTTERANCE_WORDS = 2, 4
RMS = 0.05
TASK_FILE = "task.npz"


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
    clips, rng = read_word_folders(corpus, ""), np.random.default_rng(0)
    keywords, speakers = sorted({clip.word for clip in clips}), sorted({clip.speaker for clip in clips})
    require(len(speakers) >= 3 and len(keywords) > UTTERANCE_WORDS, f"{corpus}: needs 3 speakers and 5 words, or more")
    parts: dict[str, list[list[WordClip]]] = defaultdict(list)
    for number, speaker in enumerate(speakers):
        own, part = [clip for clip in clips if clip.speaker == speaker], PART_OF_SPEAKER[number % len(PART_OF_SPEAKER)]
        if part == "examples":
            parts[part] += [[c] for word in keywords for c in [c for c in own if c.word == word][:EXAMPLE_TAKES]]
        else:
            order = rng.permutation(len(own))
            parts[part] += [
                [own[n] for n in order[at : at + UTTERANCE_WORDS]] for at in range(0, len(own), UTTERANCE_WORDS)
            ]
    arrays: dict = {"keywords": np.array(keywords)}
    for part, utterances in parts.items():
        audio = [_joined(words) for words in utterances]
        arrays[f"{part}.samples"] = np.concatenate(audio)
        arrays[f"{part}.edges"] = np.cumsum([0, *map(len, audio)]) // FRAME_SAMPLES
        arrays[f"{part}.speakers"] = np.array([words[0].speaker for words in utterances])
        arrays[f"{part}.holds"] = np.array([np.isin(keywords, [clip.word for clip in words]) for words in utterances])
    np.savez(directory / TASK_FILE, **arrays)


def _joined(clips: list[WordClip]) -> np.ndarray:
    words = (samples[speech_span(samples, 0.03)] for samples in (read_audio(clip.path) for clip in clips))
    joined = np.concatenate([at_level(word, RMS) for word in words])
    return np.rint(np.pad(joined, (0, -len(joined) % FRAME_SAMPLES)).clip(-1, 1) * 32767).astype(np.int16)


def read_task(directory: Path) -> tuple[list[str], dict[str, Part]]:
    with np.load(directory / TASK_FILE) as arrays:
        fields = "samples", "edges", "speakers", "holds"
        return arrays["keywords"].tolist(), {
            p: Part(*(arrays[f"{p}.{f}"] for f in fields)) for p in set(PART_OF_SPEAKER)
        }
