"""Background sound (recordings, babble, coloured noise, simple music and other talkers), and measured rooms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import fft, signal

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio, read_audio
from kwsdecode.audio.levels import decibels, speech_level
from kwsdecode.corpora.store import Utterance
from kwsdecode.simulate.effects import change_speed, random_filter, reverberate
from kwsdecode.simulate.impulses import DIRECT_SAMPLES, read_impulses

CLIP_SAMPLES = 12 * SAMPLE_RATE
KIND_SHARES = {"recorded": 0.4, "babble": 0.2, "coloured": 0.2, "music": 0.2}


class NoiseBank:
    """Clips are made once, since making one costs more than the training step that uses it."""

    def __init__(
        self,
        folders: Sequence[Path],
        speech: Sequence[np.ndarray],
        clips_per_kind: int,
        seed: list[int],
        impulses: Sequence[Path] = (),
    ) -> None:
        self._speech = speech
        self.rooms, self.loudspeakers = read_impulses(impulses)
        rng = np.random.default_rng(seed)
        recordings = (without_silence(read_audio(path)) for path in find_audio(folders))
        kinds = {
            "recorded": [clip for clip in recordings if len(clip) > SAMPLE_RATE // 2],
            "babble": [_babble(speech, rng) for _ in range(clips_per_kind)],
            "coloured": [_coloured(rng) for _ in range(clips_per_kind)],
            "music": [_music(rng) for _ in range(clips_per_kind)],
        }
        self._kinds = [[clip / clip.std() for clip in clips] for clips in kinds.values() if clips]
        shares = np.array([KIND_SHARES[kind] for kind, clips in kinds.items() if clips])
        self._shares = shares / shares.sum()

    @classmethod
    def for_simulation(
        cls, folders: Sequence[Path], utterances: Sequence[Utterance], impulses: Sequence[Path] = ()
    ) -> "NoiseBank":
        """With other synthetic clips than any training run draws."""
        return cls(folders, [u.samples for u in utterances], min(60, 1 + len(utterances) // 30), [0, 0, 1], impulses)

    def draw(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """One or two clips, looped, at a random speed and colour, with an RMS of 1."""
        noise = self._looped(length, rng)
        if rng.random() < 0.4:
            noise += self._looped(length, rng) * decibels(rng.uniform(-12, 0))
        noise = random_filter(noise, rng)
        return noise / (noise[::5].std() + np.float32(1e-6))

    def draw_talker(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """One clear voice that talks throughout, half the time across a room, at a speech level of 1."""
        talk = _talking(self._speech, length, rng)
        return reverberate(talk, rng) if rng.random() < 0.5 else talk

    def draw_room(self, rng: np.random.Generator) -> np.ndarray:
        """A measured room, made a little larger or smaller, and with the talker perhaps nearer."""
        response = change_speed(self.rooms[rng.integers(len(self.rooms))], rng.uniform(0.85, 1.2))
        response[DIRECT_SAMPLES:] *= decibels(min(0, rng.uniform(-10, 4)))
        return response / np.linalg.norm(response)

    def _looped(self, length: int, rng: np.random.Generator) -> np.ndarray:
        clips = self._kinds[rng.choice(len(self._kinds), p=self._shares)]
        clip = clips[rng.integers(len(clips))]
        start = rng.integers(max(1, len(clip) - min(length, CLIP_SAMPLES)))
        played = change_speed(clip[start : start + max(length, CLIP_SAMPLES)], rng.uniform(0.8, 1.25))
        return np.resize(np.roll(played, rng.integers(len(played))), length)


def without_silence(samples: np.ndarray) -> np.ndarray:
    """Sound-event corpora pad their clips with zeros."""
    frames = samples[: len(samples) // 512 * 512].reshape(-1, 512)
    return frames[frames.std(axis=1) > 1e-5].ravel()


def _talking(speech: Sequence[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    """Utterances end to end, from a random point."""
    turns: list[np.ndarray] = []
    while sum(map(len, turns)) < length:
        turn = speech[int(rng.integers(len(speech)))].astype(np.float32)
        turns.append(turn / speech_level(turn))
    return np.roll(np.concatenate(turns), rng.integers(length))[:length]


def _babble(speech: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Enough talkers that no word stands out: a model should not learn that one clear voice is silence."""
    mix = np.zeros(CLIP_SAMPLES, np.float32)
    for _ in range(rng.integers(5, 14)):
        mix += _talking(speech, CLIP_SAMPLES, rng)
    return reverberate(mix, rng)


def _coloured(rng: np.random.Generator) -> np.ndarray:
    """A random smooth spectrum whose level drifts, like fans, traffic and wind."""
    octaves = np.log2(np.maximum(fft.rfftfreq(CLIP_SAMPLES, 1 / SAMPLE_RATE), 60) / 60)
    shape = np.interp(octaves, np.arange(8), rng.normal(0, 4, 8)) - rng.uniform(0, 6) * octaves
    noise = fft.irfft(fft.rfft(rng.standard_normal(CLIP_SAMPLES)) * 10 ** (shape / 20))
    knots = rng.integers(3, 60)
    drift = np.interp(
        np.linspace(0, knots - 1, CLIP_SAMPLES), np.arange(knots), rng.normal(0, rng.uniform(0, 5), knots)
    )
    return (noise * 10 ** (drift / 20)).astype(np.float32)


def _music(rng: np.random.Generator) -> np.ndarray:
    """A few harmonic instruments and a drum, playing random notes of one scale to one beat."""
    mix = np.zeros(2 * CLIP_SAMPLES, np.float32)
    beat = int(rng.uniform(0.12, 0.4) * SAMPLE_RATE)
    key_hz = 55 * 2 ** rng.uniform(0, 1)
    for _ in range(rng.integers(2, 6)):
        harmonics = np.arange(1, 25)
        timbre = rng.lognormal(0, 0.7, len(harmonics)) / harmonics ** rng.uniform(0.5, 2.2)
        step, octave = beat * int(rng.choice([1, 2, 2, 4, 8])), rng.integers(0, 5)
        seconds = np.arange(step + beat, dtype=np.float32) / SAMPLE_RATE
        envelope = np.minimum(seconds / rng.uniform(0.003, 0.12), 1) * np.exp(-seconds * rng.uniform(0, 8))
        envelope *= np.minimum(seconds[::-1] / 0.05, 1) * rng.uniform(0.3, 1)
        clock = seconds + rng.uniform(0, 0.02) ** 2 * np.sin(seconds * 35)  # vibrato
        notes = []
        for semitone in (0, 2, 4, 5, 7, 9, 11, 12):
            pitch = key_hz * 2 ** (octave + semitone / 12)
            cycle = fft.irfft(np.r_[0, timbre * (harmonics * pitch < SAMPLE_RATE / 2)], 1024, norm="forward")
            notes.append(cycle[(clock * pitch * 1024).astype(int) % 1024] * envelope / cycle.std())
        for start in range(0, CLIP_SAMPLES, step):
            mix[start : start + len(seconds)] += notes[rng.integers(len(notes))] * (rng.random() < 0.85)
    hit = rng.standard_normal(beat) * np.exp(-np.arange(beat) / rng.uniform(200, 1500))
    drum = signal.lfilter([1], [1, rng.uniform(-0.95, 0.8)], hit)
    drum *= max(0, rng.uniform(-0.5, 1)) / drum.std()
    for start in range(0, CLIP_SAMPLES, beat * int(rng.choice([1, 2, 4]))):
        mix[start : start + beat] += drum
    return reverberate(mix[:CLIP_SAMPLES], rng)
