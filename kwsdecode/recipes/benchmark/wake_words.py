"""The wake-word benchmark: recordings of wake words shuffled among read sentences, over noise that keeps changing."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio, read_audio
from kwsdecode.audio.levels import decibels
from kwsdecode.audio.source import Source
from kwsdecode.corpora.clips import word_clips_in
from kwsdecode.errors import InputError, require
from kwsdecode.lang.text import split_words
from kwsdecode.recipes.benchmark.speech import read_sentences
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.noise import NoiseBank, without_silence
from kwsdecode.simulate.surroundings import lay_out

CLIPS_PER_RECORDING = 200
PAUSE_SECONDS = (0.6, 1.2)
SNR_DB = 10  # between the loudest frame of a clip and the loudest frame of the noise under it
FRAME_SAMPLES = 512
NOISE_SECONDS = (20, 90)  # for which the noise keeps its kind and level
NOISE_DB = (-46, -32)  # of its loud frames, below full scale
log = logging.getLogger(__name__)


class Said(NamedTuple):
    audio: Source
    keyword: str | None  # None for other speech


class Background:
    """Noise from the recordings in some folders or, if there are no folders, synthetic noise."""

    def __init__(self, folders: Sequence[Path], speech: Sequence[np.ndarray]) -> None:
        self._paths = find_audio(folders)  # read when they are drawn, as a noise corpus can be larger than memory
        self._synthetic = NoiseBank([], speech, 1, [0])

    def draw(self, length: int, rng: np.random.Generator) -> np.ndarray:
        stretches: list[np.ndarray] = []
        while sum(map(len, stretches)) < length:
            stretch = self._stretch(int(rng.uniform(*NOISE_SECONDS) * SAMPLE_RATE), rng)
            stretches.append(stretch * decibels(rng.uniform(*NOISE_DB)) / np.quantile(frame_rms(stretch), 0.99))
        return np.concatenate(stretches)[:length]

    def _stretch(self, length: int, rng: np.random.Generator) -> np.ndarray:
        if not self._paths:
            return self._synthetic.draw(length, rng)
        path = self._paths[rng.integers(len(self._paths))]
        noise = without_silence(read_audio(path))
        require(len(noise) > 0, f"{path}: this noise recording is silent")
        return np.resize(np.roll(noise, rng.integers(len(noise))), length)


def frame_rms(samples: np.ndarray) -> np.ndarray:
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    return np.sqrt(np.square(frames).mean(axis=1))


def write_wake_test(
    recordings: Path, keywords: Sequence[str], speech: Path, noise: Sequence[Path], directory: Path
) -> None:
    """`recordings` has a subfolder for each wake word. Without `keywords`, all of those are tested."""
    spoken = [Said(Source.of(clip.path), _plain(clip.label)) for clip in word_clips_in(recordings)]
    available = sorted({str(said.keyword) for said in spoken})
    keywords = sorted(set(map(_plain, keywords))) or available
    for keyword in keywords:
        require(keyword in available, f"{recordings} has no folder for '{keyword}'; it has {', '.join(available[:50])}")
    sentences = [
        Said(sentence.audio, None)
        for sentence in read_sentences(speech)
        if not any(f" {keyword} " in f" {' '.join(sentence.words)} " for keyword in keywords)
    ]
    require(bool(sentences), f"{speech}: every sentence has a wake word in it, so false alarms cannot be counted")
    everything = [said for said in spoken if said.keyword in keywords] + sentences
    background = Background(noise, [read_audio(said.audio) for said in sentences[:20]])
    test_set = TestSet(directory, "wake words", keywords)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(everything))
    for chosen in np.array_split(order, -(-len(order) // CLIPS_PER_RECORDING)):
        _add_recording(test_set, list(_readable([everything[n] for n in chosen])), background, rng)
    for keyword in set(keywords) - {reference["keyword"] for reference in test_set.references}:
        raise InputError(f"{recordings}: no recording of '{keyword}' can be used")
    test_set.save()


def _plain(name: str) -> str:
    """The keyword that a folder called "smart mirror" or "Smart_Mirror" stands for."""
    return " ".join(split_words(name))


def _readable(spoken: Sequence[Said]) -> Iterator[tuple[np.ndarray, str | None]]:
    for said in spoken:
        try:
            samples = read_audio(said.audio)
            require(bool(frame_rms(samples).any()), f"{said.audio.name}: silent")
            yield samples, said.keyword
        except InputError as error:
            log.warning("skipped %s", error)


def _add_recording(
    test_set: TestSet, clips: Sequence[tuple[np.ndarray, str | None]], background: Background, rng: np.random.Generator
) -> None:
    pauses = (rng.uniform(*PAUSE_SECONDS, len(clips) + 1) * SAMPLE_RATE).astype(int)
    speech, spans = lay_out((samples for samples, _ in clips), pauses)
    noise = background.draw(len(speech), rng)
    references = []
    other_samples = 0
    for (samples, keyword), (start, end) in zip(clips, spans, strict=True):
        speech[start:end] *= decibels(SNR_DB) * frame_rms(noise[start:end]).max() / frame_rms(samples).max()
        if keyword:
            references.append({"keyword": keyword, "start": start / SAMPLE_RATE, "end": end / SAMPLE_RATE})
        else:
            other_samples += len(samples)
    test_set.add(speech + noise, references, other_samples / SAMPLE_RATE)
