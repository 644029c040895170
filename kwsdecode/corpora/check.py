"""Find the clips of a corpus that are silent, quiet, clipped or probably mislabelled. It only reads them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.audio.readers import decode
from kwsdecode.audio.source import Source
from kwsdecode.corpora.clips import SILENCE, UNKNOWN, Clip, grouped, loudest_stretch
from kwsdecode.decode.dtw import Dtw
from kwsdecode.enrolment.averaging import average
from kwsdecode.enrolment.templates import MARGIN_SAMPLES, frames_of
from kwsdecode.errors import InputError
from kwsdecode.parallel import map_on_threads
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import FRAME_SAMPLES

SILENT_DB, QUIET_DB = -65, -45  # of the loudest 30 ms
CLIPPED_SHARE = 0.002  # of a clip's samples, that must lie at its peak
MIN_CLIPPED = 10
MAX_SECONDS = 60
MIN_EXAMPLES, MAX_EXAMPLES = 4, 24  # for a class's template
MIN_LEAD = 0.15  # of another class's mean cosine over that of the clip's own
MIN_AGREEMENT = 0.75  # of a class's clips with its template; less, and it is no single word
log = logging.getLogger(__name__)


@dataclass
class Checked:
    clip: Clip
    problems: dict[str, str] = field(default_factory=dict)  # each with its evidence
    frames: np.ndarray | None = None
    word: slice | None = None


def check_clips(clips: Sequence[Clip], model: Model, jobs: int) -> list[Checked]:
    checked = list(map_on_threads(partial(_check_sound, model), clips, jobs))
    _check_labels([each for each in checked if each.frames is not None])
    return [each for each in checked if each.problems]


def _check_sound(model: Model, clip: Clip) -> Checked:
    try:
        samples = read_audio(Source(str(clip.path), duration=MAX_SECONDS))
        _, first_block = next(decode(Source.of(clip.path)), (0, samples))  # resampling would round its peaks
    except InputError as error:
        return Checked(clip, {"unreadable": str(error).removeprefix(f"{clip.path}: ")})
    if not np.isfinite(samples).all():
        return Checked(clip, {"unreadable": "its samples include NaN or infinity"})
    checked = Checked(clip)
    frames = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES), "edge" if len(samples) else "constant")
    level = 10 * np.log10(frames.reshape(-1, FRAME_SAMPLES).var(axis=1).max(initial=0) + 1e-12)
    if level < QUIET_DB and clip.label != SILENCE:
        checked.problems["silent" if level < SILENT_DB else "quiet"] = f"{level:.0f} dB at its loudest"
    stored = np.abs(as_floats(first_block))
    flat = stored >= 0.999 * stored.max(initial=0)
    if level >= QUIET_DB and (flat[1:] & flat[:-1]).sum() >= max(MIN_CLIPPED, CLIPPED_SHARE * flat.size):
        checked.problems["clipped"] = f"{flat.mean():.1%} of its samples"
    if level >= SILENT_DB and clip.label not in (SILENCE, UNKNOWN):
        loudest = samples[loudest_stretch(samples, 2 * SAMPLE_RATE)]
        padded = np.pad(loudest * (0.3 / np.abs(loudest).max()), MARGIN_SAMPLES)
        checked.frames = frames_of(model, padded).astype(np.float16)
        span = speech_span(loudest, 0)
        first, last = ((MARGIN_SAMPLES + at) // FRAME_SAMPLES for at in (span.start, span.stop))
        checked.word = slice(first, last + 1)
    return checked


def _check_labels(checked: list[Checked]) -> None:
    """Each class gets a template, as if it were enrolled, and each clip should match its own best."""
    classes = grouped(checked, lambda each: each.clip.label)
    labels = [label for label, own in classes.items() if len(own) >= MIN_EXAMPLES]
    if len(labels) < 2:
        return
    examples = (classes[label][:: -(-len(classes[label]) // MAX_EXAMPLES)] for label in labels)
    dtw = Dtw([average([np.asarray(x.frames, np.float32)[x.word] for x in own]) for own in examples])
    for number, label in enumerate(labels):
        scores = np.array([dtw.best_scores(np.asarray(each.frames)) for each in classes[label]])
        if (scores.argmax(axis=1) == number).mean() < MIN_AGREEMENT:
            log.warning("the clips of '%s' are too unlike each other for their labels to be checked", label)
            continue
        for each, own in zip(classes[label], scores, strict=True):
            if own.max() - own[number] > MIN_LEAD:
                each.problems["mislabelled?"] = f"sounds more like '{labels[own.argmax()]}'"


def write_loudest_seconds(clips: Sequence[Clip], source: Path, directory: Path) -> None:
    """As 16 kHz WAV files, in the same subfolders. A shorter clip is padded."""
    for clip in clips:
        samples = read_audio(clip.path)
        name = clip.path.relative_to(source)
        second = samples[loudest_stretch(samples)]
        path = directory / (name if name.suffix == ".wav" else f"{name}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.pad(second, (0, SAMPLE_RATE - len(second))).clip(-1, 1), SAMPLE_RATE)
