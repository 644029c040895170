"""One way to time a detector, so that every report's speeds can be compared."""

import time

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.decode.spotter import Spotter

CHUNK_SAMPLES = SAMPLE_RATE * 80 // 1000


def times_real_time(spotter: Spotter, samples: np.ndarray, chunk_samples: int = CHUNK_SAMPLES) -> float:
    """Seconds of audio that a clone of `spotter` takes in each CPU second, when fed `samples` in chunks.

    The clock is the calling thread's, so other threads and processes do not count.
    """
    twin = spotter.clone()
    chunks = [samples[first : first + chunk_samples] for first in range(0, len(samples), chunk_samples)]
    began = time.thread_time()
    for chunk in chunks:
        twin.process(chunk)
    return len(samples) / SAMPLE_RATE / (time.thread_time() - began)
