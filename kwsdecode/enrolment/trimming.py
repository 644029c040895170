"""Find the word in a recording of it, which may also hold noise, breaths and the click of a button."""

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.enrolment.templates import MARGIN_SAMPLES
from kwsdecode.errors import require
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import FRAME_SAMPLES

QUIETEST_PEAK = 10 ** (-70 / 20)
LEAST_FRAMES = 4
MOST_WORD_SECONDS = 4
PAUSE_FRAMES = 15  # a longer pause divides one sound from the next
PHRASE_PAUSE_FRAMES = 40  # and one longer than this ends a phrase
WORD_SHARE = 0.25  # a sound with less than this share of the strongest one's weight is no word
LEAST_SPEECH = 0.5  # summed over a word, where a frame counts 1 if the model is sure of its phone


def trimmed(model: Model, samples: np.ndarray) -> np.ndarray:
    """Cut a recording down to its word, with MARGIN_SAMPLES on each side, at a standard level."""
    first, end = word_span(model, samples)
    return np.pad(levelled(samples), MARGIN_SAMPLES)[first : end + 2 * MARGIN_SAMPLES]


def levelled(samples: np.ndarray) -> np.ndarray:
    """The samples without their DC offset, scaled to peak at half of full scale."""
    centred = samples - samples.mean()
    return centred * (0.5 / np.abs(centred).max())


def require_speech(model: Model, samples: np.ndarray) -> np.ndarray:
    """Return the frame numbers of a recording's strongest word or phrase, or raise an error if it holds no speech."""
    require(len(samples) >= LEAST_FRAMES * FRAME_SAMPLES and np.ptp(samples) > 2 * QUIETEST_PEAK, "it is silent")
    samples = levelled(samples)
    energies = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES).var(axis=1)
    outputs = model.outputs(np.pad(samples, MARGIN_SAMPLES))[MARGIN_SAMPLES // FRAME_SAMPLES :][: len(energies)]
    posteriors = posteriors_of(outputs[:, -1], model.topology)
    sureness = np.square(posteriors[:, SILENCE + 1 :]).sum(axis=1)
    spoken = posteriors[:, SILENCE] < 0.5
    is_loud = energies > energies[spoken].max(initial=0) / 3000  # within 35 dB of the loudest speech
    frames = np.flatnonzero(spoken & is_loud)
    word = _without_strays(frames, sureness * energies**0.25)
    require(len(word) >= LEAST_FRAMES and sureness[word].sum() >= LEAST_SPEECH, "no speech can be heard in it")
    return word


def word_span(model: Model, samples: np.ndarray) -> tuple[int, int]:
    """The first sample of a recording's word, and the one after its last."""
    word = require_speech(model, samples)
    first, end = int(word[0]) * FRAME_SAMPLES, (int(word[-1]) + 1) * FRAME_SAMPLES
    require(
        end - first <= MOST_WORD_SECONDS * SAMPLE_RATE,
        f"its speech lasts over {MOST_WORD_SECONDS} s; record the keyword alone",
    )
    return first, end


def _without_strays(frames: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Group the frames into sounds, drop those too weak to be words, and return the strongest phrase of the rest."""

    def runs(some: np.ndarray, pause: int) -> list[np.ndarray]:
        return np.split(some, np.flatnonzero(np.diff(some) > pause) + 1)

    def weight(run: np.ndarray) -> float:
        return weights[run].sum()

    sounds = runs(frames, PAUSE_FRAMES)
    words = [run for run in sounds if weight(run) >= WORD_SHARE * max(map(weight, sounds))]
    return max(runs(np.concatenate(words), PHRASE_PAUSE_FRAMES), key=weight)
