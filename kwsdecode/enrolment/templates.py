"""From trimmed recordings to a template's states, and to the offset and scale that calibrate it."""

from collections.abc import Sequence

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.dtw import Dtw
from kwsdecode.decode.enrolled import PAUSE_FRAMES
from kwsdecode.enrolment.averaging import average
from kwsdecode.errors import InputError
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import Encoder, unit_length
from kwsdecode.runtime.stream import FRAME_SAMPLES

MARGIN_SAMPLES = 10 * FRAME_SAMPLES  # of a clip, on each side of its word
RMS = 0.05  # the level at which a word is embedded
WHITE, PINK, BROWN = range(3)  # a noise's power falls as this power of the frequency
NOISES = ((60, WHITE), (20, PINK), (12, BROWN), (12, WHITE), (6, PINK))  # each with its SNR in dB
PEAK_FRAMES = 50  # the background's best match is taken from each stretch of this length
HIGH_RANKS = slice(2, 14)  # among those peaks. The very best are left out, as they may be the word itself
LOW_RANKS = slice(80, 160)


def encoder_of(model: Model) -> Encoder:
    """The model's encoder, or a clear error if the model cannot take enrolled keywords."""
    if model.network.is_described:
        raise InputError("an index can be searched only for typed keywords")
    if not model.encoder:
        raise InputError("this model has no encoder for enrolled keywords; `kwsdecode add-encoder` gives it one")
    return model.encoder


def frames_of(model: Model, samples: np.ndarray) -> np.ndarray:
    """The encoder's embedding of each frame of a recording."""
    outputs = model.outputs(samples)
    return encoder_of(model).embed(outputs.reshape(-1, model.topology.heads * model.topology.num_pdfs))


def embedded(model: Model, clip: np.ndarray) -> np.ndarray:
    """Embed a trimmed clip's frames, averaged over a few noises so that it also stands for a noisy room."""
    samples = np.pad(clip * (RMS / clip[MARGIN_SAMPLES:-MARGIN_SAMPLES].std()), (0, -len(clip) % FRAME_SAMPLES))
    rng = np.random.default_rng(0)
    versions = []
    for snr_db, slope in NOISES:
        spectrum = np.fft.rfft(rng.standard_normal(len(samples)))
        noise = np.fft.irfft(spectrum / np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE).clip(150) ** (slope / 2))
        versions.append(samples + noise * (RMS * 10 ** (-snr_db / 20) / noise.std()))
    frames = frames_of(model, np.concatenate(versions, dtype=np.float32))
    frames = frames.reshape(len(versions), len(frames) // len(versions), -1)
    margin = MARGIN_SAMPLES // FRAME_SAMPLES - PAUSE_FRAMES
    return unit_length(frames[:, margin:-margin].mean(axis=0))


def states_of(model: Model, clips: Sequence[np.ndarray]) -> np.ndarray:
    """A template's states: the average of the clips' embeddings."""
    return average([embedded(model, clip) for clip in clips])


def offset_and_scale(encoder: Encoder, states: np.ndarray) -> tuple[float, float]:
    """How well the best stretches of the bundle's background speech match, and how fast that falls with their rank."""
    cosines = Dtw([states]).feed(encoder.background)[0]
    peaks = np.sort(cosines[: len(cosines) // PEAK_FRAMES * PEAK_FRAMES].reshape(-1, PEAK_FRAMES).max(axis=1))[::-1]
    high, low = float(peaks[HIGH_RANKS].mean()), float(peaks[LOW_RANKS].mean())
    return high, (high - low) / 2 + 0.05  # half measured, as the measurement is noisy
