import kaldi_native_fbank
import numpy as np
import pytest

from kwsdecode.audio.fbank import fbank


def kaldi_fbank(samples):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    options.mel_opts.num_bins, options.mel_opts.high_freq = 40, -400
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(16000, samples.tolist())
    return np.array([computer.get_frame(n) for n in range(computer.num_frames_ready)]).reshape(-1, 40)


def test_real_speech_matches_kaldi(speech):
    np.testing.assert_allclose(fbank(speech), kaldi_fbank(speech), atol=2e-3)  # float32, in bands 80 dB down


@pytest.mark.parametrize("length", [0, 399, 400, 559, 560, 2800, 2961])
def test_any_length_with_a_dc_offset_matches_kaldi(length):
    samples = np.random.default_rng(length).normal(500, 300, length).astype(np.int16)
    np.testing.assert_allclose(fbank(samples), kaldi_fbank(samples), atol=1e-3)


def test_digital_silence_is_floored_as_in_kaldi():
    np.testing.assert_allclose(fbank(np.zeros(800)), kaldi_fbank(np.zeros(800)), atol=1e-4)
