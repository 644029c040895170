"""One-second clips as spectrograms or mel energies, and their augmentation, which is cheap in that form."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.fbank import HOP_SAMPLES, WINDOW, WINDOW_SAMPLES, fbank
from kwsdecode.audio.files import read_audio
from kwsdecode.corpora.clips import NOISE_FOLDER, SILENCE, TEN_WORDS, UNKNOWN, LabelledClip, labelled_clips
from kwsdecode.errors import require
from kwsdecode.kernels.jit import kernel
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.storage import read_text, write_json

FRAMES = 96
CLIP_SAMPLES = (FRAMES - 1) * HOP_SAMPLES + WINDOW_SAMPLES
MOST_PIECES, NOISE_CLIPS = 10, 400
TASK_FILE, AUDIO_FILE = "task.json", "audio.npz"


@dataclass(frozen=True)
class Part:
    samples: np.ndarray  # [pieces, CLIP_SAMPLES], int16
    labels: np.ndarray
    clips: np.ndarray  # the clip that each piece is of


def write_task(corpus: Path, test_set: Path | None, noise: Sequence[Path], directory: Path) -> None:
    """The full Speech Commands corpus gives its 12-class task. Any other gives a class for each folder."""
    clips = labelled_clips(corpus)
    folders = sorted({clip.label for clip in clips})
    if set(TEN_WORDS) < set(folders):
        clips = [clip if clip.label in (*TEN_WORDS, SILENCE) else LabelledClip(clip.path, UNKNOWN) for clip in clips]
        unknown = [clip for clip in clips if clip.label == UNKNOWN]  # tests get about as many of these as of one word
        clips = [clip for clip in clips if clip.label != UNKNOWN or clip.part == "train"] + [
            clip
            for part in ("validation", "test")
            for clip in [c for c in unknown if c.part == part][:: len(folders) - len(TEN_WORDS)]
        ]
        folders = [*TEN_WORDS, UNKNOWN, SILENCE]
    classes = [SILENCE, UNKNOWN, *(name for name in folders if name not in (SILENCE, UNKNOWN))]
    parts = {part: [clip for clip in clips if clip.part == part] for part in ("train", "validation", "test")}
    if test_set:
        parts["test"] = [clip for clip in labelled_clips(test_set) if clip.label in folders]
    arrays: dict = {}
    for part, own in parts.items():
        require(bool(own), f"{corpus}: no clip falls in the {part} part; it needs more speakers")
        pieces = [(piece, classes.index(clip.label), n) for n, clip in enumerate(own) for piece in _pieces(clip.path)]
        arrays |= {
            f"{part}.{name}": np.array(column)
            for name, column in zip(("samples", "labels", "clips"), zip(*pieces, strict=True), strict=True)
        }
    rng, own_noise = np.random.default_rng(0), [corpus / NOISE_FOLDER] * (corpus / NOISE_FOLDER).is_dir()
    bank = NoiseBank([*noise, *own_noise], list(arrays["train.samples"][::7]), 10, [0])
    arrays["noise"] = np.array(
        [(bank.draw(CLIP_SAMPLES, rng) * 1000).clip(-32767, 32767) for _ in range(NOISE_CLIPS)], np.int16
    )
    if SILENCE in folders:  # the full corpus has no such clips, but long noises from which its makers cut them
        for part in (part for part, own in parts.items() if all(clip.label != SILENCE for clip in own)):
            count = 1 + int(np.sum(arrays[f"{part}.labels"] > 1)) // len(TEN_WORDS)
            quiet = [bank.draw(CLIP_SAMPLES, rng) * 10 ** rng.uniform(0, 3) for _ in range(count)]
            added = np.array(quiet, np.int16), np.zeros(count, int), len(parts[part]) + np.arange(count)
            for name, column in zip(("samples", "labels", "clips"), added, strict=True):
                arrays[f"{part}.{name}"] = np.concatenate([arrays[f"{part}.{name}"], column])
    np.savez(directory / AUDIO_FILE, **arrays)
    write_json(directory / TASK_FILE, {"classes": classes, "tested": folders})


def _pieces(path: Path) -> list[np.ndarray]:
    """A longer clip, such as a sound's, gives its loud seconds."""
    samples = read_audio(path)
    samples = np.pad(samples, max(0, CLIP_SAMPLES - len(samples) + 1) // 2)
    count = len(samples) // SAMPLE_RATE * 2 - 1
    starts = (
        np.linspace(0, len(samples) - CLIP_SAMPLES, count).astype(int)
        if count > 1
        else [(len(samples) - CLIP_SAMPLES) // 2]
    )
    pieces = sorted((samples[start:][:CLIP_SAMPLES] for start in starts), key=lambda piece: -piece.std())[:MOST_PIECES]
    return [
        np.rint(piece.clip(-1, 1) * (INT16_SCALE - 1)).astype(np.int16)
        for piece in pieces
        if piece.std() >= pieces[0].std() / 6
    ]


def read_task(directory: Path) -> tuple[dict[str, list[str]], dict[str, Part], np.ndarray]:
    with np.load(directory / AUDIO_FILE) as arrays:
        parts = {
            p: Part(*(arrays[f"{p}.{n}"] for n in ("samples", "labels", "clips")))
            for p in ("train", "validation", "test")
        }
        return json.loads(read_text(directory / TASK_FILE)), parts, arrays["noise"]


def keyword_of(label: str) -> str:
    """ESC-10 numbers its folders: "001 - Dog bark"."""
    return re.sub(r"^\d+ - ", "", label)


def log_energies(clips: np.ndarray, features: str) -> np.ndarray:
    """[clips, FRAMES, bands]: a 128-band spectrogram, or the filterbank, from which a network makes its own MFCCs."""
    if features != "spectrogram":
        return np.array(list(map(fbank, clips))).clip(min=0)
    bands = np.empty((len(clips), FRAMES, 128), np.float32)
    for clip, own in zip(clips, bands, strict=True):
        frames = np.lib.stride_tricks.sliding_window_view(clip.astype(np.float32), WINDOW_SAMPLES)[::HOP_SAMPLES]
        own[:] = np.log1p(
            np.square(np.abs(np.fft.rfft(frames * WINDOW, 512)[:, 1:])).reshape(FRAMES, -1, 2).sum(axis=2)
        )
    return bands


@kernel
def warped(clips: np.ndarray, chosen: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Rows of `warps`: a shift in frames, a tempo, and a shift of the bands as a share of them all."""
    _, frames, bands = clips.shape
    result = np.empty((len(chosen), frames, bands), np.float32)
    mixed = np.empty(bands + 1, np.float32)
    for n in range(len(chosen)):
        clip, (shift, tempo, rise) = clips[chosen[n]], warps[n]
        places = np.minimum(np.maximum(np.arange(bands) * (1 + rise / 2) + rise * bands / 4, 0), bands - 1)
        below, shares = places.astype(np.uint32), (places % 1).astype(np.float32)
        for t in range(frames):
            at = min(max((t - frames / 2) * tempo + frames / 2 + shift, 0), frames - 1.001)
            first, second, share = clip[int(at)], clip[int(at) + 1], np.float32(at % 1)
            for band in range(bands):
                mixed[band] = first[band] + (second[band] - first[band]) * share
            mixed[bands] = mixed[bands - 1]
            for band in range(bands):
                result[n, t, band] = (
                    mixed[below[band]] + (mixed[below[band] + np.uint32(1)] - mixed[below[band]]) * shares[band]
                )
    return result
