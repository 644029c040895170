import numpy as np
import pytest
import soundfile
from scipy import signal

from kwsdecode.audio.levels import at_level, speech_level
from kwsdecode.simulate.impulses import read_impulses
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.surroundings import SPEECH_RMS, Surroundings, lay_out, surround


@pytest.fixture(scope="module")
def said(speech):
    return at_level(speech[:48000], SPEECH_RMS)


@pytest.fixture(scope="module")
def bank(speech):
    return NoiseBank([], [speech[100000:]], 1, [0])


def share_above(samples, hertz):
    frequencies, power = signal.welch(samples, 16000)
    return power[frequencies > hertz].sum() / power.sum()


@pytest.mark.parametrize("seed", range(6))
def test_a_telephone_keeps_the_timing_and_loses_the_highs(said, bank, seed):
    wide = said + np.random.default_rng(0).normal(0, 500, len(said)).astype(np.float32)
    heard = surround(wide, bank, Surroundings(telephone_share=1), np.random.default_rng(seed))
    assert len(heard) == len(wide) and share_above(heard, 4200) < 1e-4 < 1e-2 < share_above(wide, 4200)
    assert abs(signal.correlate(heard, wide).argmax() - (len(wide) - 1)) < 16


def test_a_second_talker_is_as_far_down_as_was_asked(said, bank):
    settings = Surroundings(talker_share=1, talker_db=(10, 10))
    others = [surround(said, bank, settings, np.random.default_rng(seed)) - said for seed in range(8)]
    assert 20 * np.log10(np.mean(list(map(speech_level, others))) / SPEECH_RMS) == pytest.approx(-10, abs=1.5)


def test_impulses_are_sorted_by_how_long_they_ring_and_lose_their_delay(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 32000)
    for name, rt60 in {"loudspeaker": 0.02, "room": 0.4, "spring": 4}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.pad(noise * 1e-3 ** (np.arange(32000) / 16000 / rt60), 900), 16000)
    soundfile.write(tmp_path / "subwoofer.wav", np.hanning(400) / 2, 16000)
    (room,), (loudspeaker,) = read_impulses([tmp_path])
    assert len(loudspeaker) < len(room) and np.flatnonzero(room)[0] <= 16


def test_clips_are_laid_out_between_their_pauses():
    samples, spans = lay_out([np.ones(3), np.ones(2)], [1, 0, 4, 9])
    assert samples.tolist() == [0, 1, 1, 1, 1, 1, 0, 0, 0, 0] and spans.tolist() == [[1, 4], [4, 6]]
