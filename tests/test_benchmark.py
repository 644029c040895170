"""The design of recipes/benchmark's tests, on the demo's real speech. Its smoke run, in CI, tests the whole."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from kwsdecode import InputError
from kwsdecode.audio.files import read_audio
from kwsdecode.recipes.benchmark import search, wake_words
from kwsdecode.scoring import test_set as test_sets

TEXTS = ["the garden gate", "two gardens", "a yellow door", "my pass word is long"]


@pytest.fixture
def corpus(tmp_path, speech):
    (tmp_path / "speech").mkdir()
    for number, text in enumerate(TEXTS):
        soundfile.write(tmp_path / f"speech/{number}.wav", speech[40000:88000], 16000)
        (tmp_path / f"speech/{number}.txt").write_text(text)
    return tmp_path / "speech"


def test_wake_words_lie_where_the_references_say_and_10_db_above_the_noise(tmp_path, corpus, speech):
    word = speech[12000:24500]
    (tmp_path / "words/Pass_Word").mkdir(parents=True)
    for divisor in (1, 3, 20):
        soundfile.write(tmp_path / f"words/Pass_Word/{divisor}.wav", word // divisor, 16000)
    (tmp_path / "words/Pass_Word/broken.wav").write_text("no")
    soundfile.write(tmp_path / "hum.wav", np.pad(np.sin(np.arange(16384) * np.pi / 8) / 2, 8192), 16000)
    wake_words.write_wake_test(tmp_path / "words", [], corpus, [tmp_path / "hum.wav"], tmp_path / "test")
    test_set = test_sets.TestSet.read(tmp_path / "test")
    assert test_set.keywords == ["pass word"] and len(test_set.references) == 3
    assert test_set.hours == pytest.approx(3 * 3 / 3600)  # without the sentence that has the wake word
    mixed, clean = read_audio(test_set.recordings[0]), word / 32768
    for reference in test_set.references:
        heard = mixed[round(reference["start"] * 16000) : round(reference["end"] * 16000)]
        spoken = clean * (heard @ clean) / (clean @ clean)
        ratio = wake_words.frame_rms(spoken).max() / wake_words.frame_rms(heard - spoken).max()
        assert 20 * np.log10(ratio) == pytest.approx(10, abs=0.3)
    with pytest.raises(InputError, match="no folder for 'alexa'; it has pass word"):
        wake_words.write_wake_test(tmp_path / "words", ["Alexa"], corpus, [], tmp_path / "other")


def test_search_counts_a_word_once_in_a_sentence_and_ignores_its_other_forms(tmp_path, corpus):
    search.write_search_test(corpus, False, tmp_path / "test")
    test_set = test_sets.TestSet.read(tmp_path / "test")
    assert test_set.keywords == ["garden", "gardens", "yellow"]

    def garden(*scores):
        return [SimpleNamespace(keyword="garden", end=1.0, score=score) for score in scores]

    found = [(Path("000.wav"), garden(2, 5)), (Path("001.wav"), garden(9)), (Path("002.wav"), garden(3, 1))]
    trials = search.search_trials(test_set, found)
    assert trials.hits.tolist() == [5, -np.inf, -np.inf] and trials.false_alarms.tolist() == [3]
    assert trials.hours == pytest.approx(3 * 4 * 3 / 3600)  # keywords, sentences, seconds


def test_the_telephone_test_has_nothing_above_4_khz(tmp_path, corpus):
    soundfile.write(corpus / "0.wav", np.random.default_rng(0).normal(0, 0.1, 16000), 16000)
    search.write_search_test(corpus, True, tmp_path / "test")
    energies = np.abs(np.fft.rfft(read_audio(tmp_path / "test/audio/000.wav"), 16000)) ** 2
    assert energies[4200:].sum() < 1e-4 * energies[:3400].sum()
