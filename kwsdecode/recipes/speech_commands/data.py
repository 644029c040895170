"""One-second clips as spectrograms or mel energies, and their augmentation, which is cheap in that form."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.fbank import HOP_SAMPLES, WINDOW, WINDOW_SAMPLES, fbank
from kwsdecode.audio.files import read_audio
from kwsdecode.corpora.clips import NOISE_FOLDER, SILENCE, UNKNOWN, Clip, grouped, labelled_clips
from kwsdecode.corpora.parts import PARTS
from kwsdecode.corpora.store import Stored, stored_rows, write_store
from kwsdecode.errors import require
from kwsdecode.kernels.jit import kernel
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.storage import read_text, write_json

FRAMES = 96
CLIP_SAMPLES = (FRAMES - 1) * HOP_SAMPLES + WINDOW_SAMPLES
MAX_PIECES = 10
NOISE_CLIPS = 400
TASK_FILE = "task.json"
TEN_WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
ESC_NAME = re.compile(r"([1-5])-\d+-[A-Z](-\d+)?")


@dataclass(frozen=True)
class Part:
    samples: np.ndarray  # [pieces, CLIP_SAMPLES], int16
    labels: np.ndarray  # indexes of classes
    clips: np.ndarray  # the clip that each piece is of


def published_part(path: Path) -> str:
    """Speech Commands' own hash of the speaker, with a tenth each for dev and test; or ESC's folds."""
    if fold := ESC_NAME.fullmatch(path.stem):
        return {"4": "dev", "5": "test"}.get(fold[1], "train")
    speaker = re.sub(r"_nohash_.*$", "", path.name)
    percent = int(hashlib.sha1(speaker.encode()).hexdigest(), 16) % 2**27 * (100 / (2**27 - 1))
    return "dev" if percent < 10 else "test" if percent < 20 else "train"


def write_task(corpus: Path, test_set: Path | None, noise: Sequence[Path], directory: Path) -> None:
    """The full Speech Commands corpus gives its 12-class task. Any other gives a class for each folder."""
    clips = [replace(clip, part=published_part(clip.path)) for clip in labelled_clips(corpus)]
    tested = sorted({clip.label for clip in clips})
    if set(TEN_WORDS) < set(tested):
        clips = _with_unknown_words(clips, len(tested) - len(TEN_WORDS))
        tested = [*TEN_WORDS, UNKNOWN, SILENCE]
    if test_set:
        clips = [clip for clip in clips if clip.part != "test"]
        clips += [replace(clip, part="test") for clip in labelled_clips(test_set) if clip.label in tested]
    classes = [SILENCE, UNKNOWN, *(name for name in tested if name not in (SILENCE, UNKNOWN))]
    pieces: dict[str, list[Stored]] = {part: [] for part in PARTS}
    for number, clip in enumerate(clips):
        row = {"part": clip.part, "label": classes.index(clip.label), "clip": number}
        pieces[clip.part] += [(row, piece) for piece in _pieces(clip.path)]
    for part in PARTS:
        require(bool(pieces[part]), f"{corpus}: no clip falls in the {part} part; it needs more speakers")

    rng = np.random.default_rng(0)
    bank = NoiseBank([*noise, *corpus.glob(f"{NOISE_FOLDER}/")], [x for _, x in pieces["train"][::7]], 10, [0])

    def noise_clip(part: str, number: int, rms: float | None = None) -> Stored:
        samples = bank.draw(CLIP_SAMPLES, rng) * (rms or 10 ** rng.uniform(0, 3))
        return {"part": part, "label": 0, "clip": len(clips) + number}, samples.clip(-32767, 32767).astype(np.int16)

    pieces["noise"] = [noise_clip("noise", number, 1000) for number in range(NOISE_CLIPS)]
    for part in PARTS:
        labels = np.array([row["label"] for row, _ in pieces[part]])
        if SILENCE in tested and labels.all():  # the full corpus has no clips of silence, only noises to cut them from
            pieces[part] += [noise_clip(part, number) for number in range(1 + (labels > 1).sum() // len(TEN_WORDS))]
    write_store((piece for own in pieces.values() for piece in own), directory)
    write_json(directory / TASK_FILE, {"classes": classes, "tested": tested})


def _with_unknown_words(clips: Sequence[Clip], other_words: int) -> list[Clip]:
    """All words but the ten become one class. The dev and test parts get about as many of it as of one word."""
    clips = [clip if clip.label in (*TEN_WORDS, SILENCE) else replace(clip, label=UNKNOWN) for clip in clips]
    held_out = grouped((clip for clip in clips if clip.label == UNKNOWN and clip.part != "train"), lambda c: c.part)
    kept = [clip for clip in clips if clip.label != UNKNOWN or clip.part == "train"]
    return kept + [clip for own in held_out.values() for clip in own[::other_words]]


def _pieces(path: Path) -> list[np.ndarray]:
    """A clip's middle second or, for a longer clip such as a sound's, its loud seconds."""
    samples = read_audio(path)
    samples = np.pad(samples, max(0, CLIP_SAMPLES - len(samples) + 1) // 2)
    count = len(samples) // SAMPLE_RATE * 2 - 1
    last_start = len(samples) - CLIP_SAMPLES
    starts = np.linspace(0, last_start, count).astype(int) if count > 1 else [last_start // 2]
    pieces = sorted((samples[start:][:CLIP_SAMPLES] for start in starts), key=lambda piece: -piece.std())[:MAX_PIECES]
    loud = (piece for piece in pieces if piece.std() >= pieces[0].std() / 6)
    return [np.rint(piece.clip(-1, 1) * (INT16_SCALE - 1)).astype(np.int16) for piece in loud]


def read_task(directory: Path) -> tuple[dict[str, list[str]], dict[str, Part]]:
    """The names of all "classes" and of the "tested" ones; and the parts, which include one of "noise"."""
    parts = {}
    for name, own in grouped(stored_rows(directory), lambda stored: stored[1]["part"]).items():
        labels, clips = (np.array([row[column] for _, row, _ in own]) for column in ("label", "clip"))
        parts[name] = Part(np.array([samples for _, _, samples in own]), labels, clips)
    return json.loads(read_text(directory / TASK_FILE)), parts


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
        energies = np.square(np.abs(np.fft.rfft(frames * WINDOW, 512)[:, 1:]))
        own[:] = np.log1p(energies.reshape(FRAMES, -1, 2).sum(axis=2))
    return bands


@kernel
def warped(clips: np.ndarray, chosen: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Rows of `warps`: a shift in frames, a tempo, and a shift of the bands as a share of them all."""
    _, frames, bands = clips.shape
    result = np.empty((len(chosen), frames, bands), np.float32)
    mixed = np.empty(bands + 1, np.float32)
    for n in range(len(chosen)):
        clip = clips[chosen[n]]
        shift, tempo, rise = warps[n]
        places = np.minimum(np.maximum(np.arange(bands) * (1 + rise / 2) + rise * bands / 4, 0), bands - 1)
        below, shares = places.astype(np.uint32), (places % 1).astype(np.float32)
        for t in range(frames):
            at = min(max((t - frames / 2) * tempo + frames / 2 + shift, 0), frames - 1.001)
            first, second, share = clip[int(at)], clip[int(at) + 1], np.float32(at % 1)
            for band in range(bands):
                mixed[band] = first[band] + (second[band] - first[band]) * share
            mixed[bands] = mixed[bands - 1]
            for band in range(bands):
                low, high = mixed[below[band]], mixed[below[band] + np.uint32(1)]
                result[n, t, band] = low + (high - low) * shares[band]
    return result
