"""Random changes to waveforms and features that leave the words as they were."""

import io

import numpy as np
import soundfile
import soxr
from scipy import fft, signal

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import decibels, speech_level
from kwsdecode.kernels.jit import kernel

FFT_SIZE = 1 << 15
NATS_PER_DECIBEL = np.log(10) / 10  # of log mel energies
WIDEST_MASK = 0.15  # of the bins
TELEPHONE_RATE = 8000
CODEC_SHARES = {"ULAW": 0.4, "ALAW": 0.15, "IMA_ADPCM": 0.15, "GSM610": 0.3}


@kernel
def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Play faster or slower, which also shifts pitch and formants. Cubic interpolation is exact enough here."""
    played = np.empty(max(0, int((len(samples) - 4) / speed)), np.float32)
    step = np.uint64(speed * 2**20)  # fixed point and unsigned indices let the loop vectorise
    for n in range(len(played)):
        position = np.uint64(n) * step
        whole, x = position >> np.uint64(20), np.float32(np.int32(position & np.uint64(2**20 - 1))) * np.float32(2**-20)
        a, b = np.float32(samples[whole]), np.float32(samples[whole + np.uint64(1)])
        c, d = np.float32(samples[whole + np.uint64(2)]), np.float32(samples[whole + np.uint64(3)])
        cubic = (b - c) * np.float32(3) + d - a
        played[n] = b + np.float32(0.5) * x * (c - a + x * (a - b + c - b - cubic + x * cubic))
    return played


def change_tempo(samples: np.ndarray, tempo: float) -> np.ndarray:
    """Slower or faster at the same pitch, by WSOLA: overlap-add frames from where each best continues the last."""
    hop, reach = 192, 120
    length = int(len(samples) / tempo)
    padded = np.pad(samples, (hop + reach, 6 * hop + 2 * reach))
    window, output = np.hanning(2 * hop + 1)[:-1].astype(np.float32), np.zeros(length + 3 * hop, np.float32)
    start = reach
    for at in range(0, length + hop, hop):
        if at:
            near = int(at * tempo)
            natural = padded[start + hop : start + 3 * hop]
            start = near + int(np.correlate(padded[near : near + 2 * (hop + reach)], natural).argmax())
        output[at : at + 2 * hop] += padded[start : start + 2 * hop] * window
    return output[hop : hop + length]


def random_filter(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random three-tap filter, which tilts the spectrum by up to about 20 dB."""
    near, far = np.float32(rng.uniform(-0.9, 0.9)), np.float32(rng.uniform(-0.3, 0.3))
    filtered = samples.copy()
    filtered[2:] += near * samples[1:-1] + far * samples[:-2]
    return filtered


def reverberate(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A statistical room: the direct sound, a few early echoes, and a noise tail whose highs die first."""
    rt60 = rng.uniform(0.15, 0.9)
    seconds = np.arange(int(0.7 * rt60 * SAMPLE_RATE)) / SAMPLE_RATE
    highs, lows = rng.standard_normal((2, len(seconds)))
    lows = signal.lfilter([0.3], [1, -0.7], lows)
    response = lows * 1e-3 ** (seconds / rt60) + 0.6 * highs * 1e-3 ** (seconds / (rt60 * rng.uniform(0.5, 1)))
    response[: rng.integers(30, 200)] = 0
    response[rng.integers(20, 500, 6)] += rng.normal(0, 6, 6)
    response *= decibels(-rng.uniform(-4, 14)) / np.linalg.norm(response)  # the direct-to-reverberant ratio
    response[0] = 1
    return convolve(samples, (response / np.linalg.norm(response)).astype(np.float32))


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Overlap-add at one FFT size. SciPy's picks a new size each time, and planning it costs more than the FFT."""
    step = FFT_SIZE - len(response)
    blocks = np.pad(samples, (0, -len(samples) % step)).reshape(-1, step)
    filtered = fft.irfft(fft.rfft(blocks, FFT_SIZE) * fft.rfft(response, FFT_SIZE))
    filtered[1:, : len(response)] += filtered[:-1, step:]
    return filtered[:, :step].ravel()[: len(samples)]


def play_through(samples: np.ndarray, loudspeaker: np.ndarray) -> np.ndarray:
    """Through a loudspeaker's impulse response, and as loud as before."""
    played = convolve(samples, loudspeaker)
    return played * (speech_level(samples) / speech_level(played))


def telephone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through an 8 kHz line and one of its codecs. Half the lines also lose the lowest few hundred hertz."""
    narrow = soxr.resample(samples, SAMPLE_RATE, TELEPHONE_RATE, "MQ")
    if rng.random() < 0.5:
        narrow = signal.lfilter(*signal.butter(2, rng.uniform(150, 400), "highpass", fs=TELEPHONE_RATE), narrow)
    full_scale = (np.abs(narrow).max(initial=0) + 1e-9) * decibels(rng.uniform(-3, 18))  # the loudest lines clip
    codec = str(rng.choice(list(CODEC_SHARES), p=list(CODEC_SHARES.values())))
    decoded = through_codec(narrow / full_scale, codec) * np.float32(full_scale)
    heard = soxr.resample(decoded, TELEPHONE_RATE, SAMPLE_RATE, "MQ")[: len(samples)]
    return np.pad(heard, (0, len(samples) - len(heard)))


def through_codec(narrow: np.ndarray, codec: str) -> np.ndarray:
    """Samples at TELEPHONE_RATE, clipped at 1, encoded as this subtype of WAV and decoded again."""
    line = io.BytesIO()
    soundfile.write(line, narrow.clip(-1, 1), TELEPHONE_RATE, codec, format="WAV")
    line.seek(0)
    return soundfile.read(line, dtype="float32")[0]


def channel_response(bins: int, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """What a microphone or a telephone line adds to each log mel energy."""
    position = np.linspace(0, 1, bins)
    response = np.interp(position, np.linspace(0, 1, 7), rng.normal(0, spread_db, 7))
    if spread_db and rng.random() < 0.12:
        response -= np.clip((position - rng.uniform(0.7, 0.95)) * 600, 0, rng.uniform(25, 70))
    if spread_db and rng.random() < 0.2:
        response -= np.maximum(rng.uniform(0.03, 0.14) - position, 0) * 200
    return (response * NATS_PER_DECIBEL).astype(np.float32)


def spec_augment(features: np.ndarray, masks_per_second: float, rng: np.random.Generator) -> None:
    """Hide bands for a second or two, and all bands for less than a phone: a spotter must not learn to guess."""
    frames, bins = features.shape
    mean = features.mean(axis=0)
    for _ in range(rng.poisson(masks_per_second * frames / 100)):
        start, low = rng.integers(frames), rng.integers(bins)
        band = slice(low, low + rng.integers(1, round(WIDEST_MASK * bins) + 1))
        features[start : start + rng.integers(50, 200), band] = mean[band]
        start = rng.integers(frames)
        features[start : start + rng.integers(1, 5)] = mean
