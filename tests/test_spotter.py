import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, assert_same, spot

from kwsdecode import InputError, Spotter
from kwsdecode.audio.files import read_audio

SAID = {"password": 1, "conference": 3, "followed by": 2, "try again": 1, "Thank you!": 1}


def keywords_of(detections):
    return [detection.keyword for detection in detections]


@pytest.fixture(scope="module")
def password(model, speech):
    """The word alone, cut tight."""
    (found,) = spot(Spotter(["password"], model=model), speech)
    return speech[int((found.start - 0.06) * 16000) : int(found.end * 16000)]


def test_each_spoken_keyword_fires_once_and_others_never(model, speech):
    found = spot(Spotter([*SAID, "kitchen lights", "umbrella", "stop"], model=model), speech)
    assert {keyword: keywords_of(found).count(keyword) for keyword in keywords_of(found)} == SAID
    assert all(0.2 < d.end - d.start < 1.1 and d.llr > 0 and 0 < d.confidence <= 1 for d in found)


def test_times_are_those_of_the_word(model, password):
    (found,) = spot(Spotter(["password"], model=model), np.pad(password, 32000))
    assert found.start == pytest.approx(2, abs=0.15)
    assert found.end == pytest.approx(2 + len(password) / 16000, abs=0.15)


def test_a_keyword_that_fills_the_whole_stream_is_found(model, password):
    (found,) = spot(Spotter(["password"], model=model), password)
    assert 0 <= found.start < found.end <= len(password) / 16000


def test_a_keyword_said_twice_at_once_fires_twice(model, password):
    assert len(spot(Spotter(["password"], model=model), np.tile(password, 2))) == 2


def test_part_of_a_phrase_does_not_fire_it(model, speech):
    partly_said = [
        "conference room",
        "please enter your address",
        "pound cake",
        "hey conference",
        "all circuits are free now",
    ]
    assert spot(Spotter(partly_said, model=model), speech) == []


def test_a_rejected_word_silences_only_itself(model, speech):
    found = spot(Spotter(["confer", "password"], 100, model=model), speech)
    guarded = spot(Spotter(["confer", "password"], 100, model=model, reject=["conference", "passwords"]), speech)
    assert "confer" in keywords_of(found) and keywords_of(guarded) == ["password"]


def test_each_keyword_can_have_its_own_rate(model, speech):
    assert keywords_of(spot(Spotter({"password": None, "conference": 1e-30}, model=model), speech)) == ["password"]


def test_own_pronunciation(model, speech):
    found = spot(Spotter(["pw"], model=model, lexicon={"pw": "P AE S W ER D"}), speech)
    assert keywords_of(found) == ["pw"]


def test_reset_forgets_everything_and_flush_keeps_the_clock(model, speech, password):
    spotter = Spotter(list(SAID), model=model)
    fresh = spot(spotter, speech)
    spotter.process(password)
    assert spot(spotter, speech) == fresh
    later = spotter.process(speech) + spotter.flush()
    assert [d.start for d in later] == pytest.approx([d.start + len(speech) / 16000 for d in fresh], abs=2e-3)
    assert spotter.flush() == []


def test_silence_noise_and_tones_fire_nothing(model):
    rng, seconds = np.random.default_rng(0), np.arange(20 * 16000) / 16000
    sweep = np.sin(2 * np.pi * 100 * seconds**2)
    sounds = [0 * seconds, 1 + 0 * seconds, rng.normal(0, 0.2, len(seconds)), np.sin(2 * np.pi * 440 * seconds), sweep]
    assert spot(Spotter(["stop", "yes", "hey robot", "off", "hush"], model=model), np.concatenate(sounds)) == []


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (np.array([0, np.nan]), "NaN"),
        (np.array([0, 12000.0]), "divide"),
        (np.zeros((100, 2), np.int16), "one channel"),
        (np.zeros(100, np.int32), "int32"),
        (b"\0\0", "frombuffer"),
    ],
)
def test_a_bad_chunk_is_refused_and_leaves_the_stream_whole(model, speech, chunk, cause):
    spotter = Spotter(list(SAID), model=model)
    found = spotter.process(speech[:20000])
    with pytest.raises(InputError, match=cause):
        spotter.process(chunk)
    assert_same(found + spotter.process(speech[20000:]) + spotter.flush(), spot(spotter, speech))


def test_read_only_strided_and_column_chunks(model, speech):
    spotter = Spotter(list(SAID), model=model)
    for form in (
        np.frombuffer(speech.tobytes(), np.int16),
        np.repeat(speech, 2)[::2],
        speech[:, None],
        speech.astype(">i2"),
    ):
        assert spot(spotter, form) == spot(spotter, speech)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"keywords": []}, "no keywords"),
        ({"keywords": [3]}, "strings"),
        ({"false_alarms_per_hour": 0}, "above 0"),
        ({"false_alarms_per_hour": float("nan")}, "above 0"),
        ({"sample_rate": 16}, "sample_rate"),
        ({"reject": ["Stop"]}, "both"),
        ({"settings": {"hold_frame": 3}}, "did you mean 'hold_frames'"),
    ],
)
def test_bad_arguments(model, arguments, cause):
    with pytest.raises(InputError, match=cause):
        Spotter(**{"keywords": ["stop"], "model": model} | arguments)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "gain"),
    [
        ("a.mp3", 44100, 2, 1),
        ("a.ogg", 22050, 1, 1),
        ("a.wav", 8000, 1, 1),
        ("a.flac", 48000, 6, 1),
        ("a.wav", 16000, 1, 0.02),
    ],
)
def test_other_forms_of_a_recording(model, tmp_path, name, rate, channels, gain):
    samples = soxr.resample(read_audio(DEMO), 16000, rate) * gain
    soundfile.write(tmp_path / name, np.tile(samples[:, None], channels), rate)
    spotter = Spotter(list(SAID), model=model)
    found, expected = spotter.process_file(tmp_path / name), spotter.process_file(DEMO)
    assert keywords_of(found) == keywords_of(expected)
    assert [d.start for d in found] == pytest.approx([d.start for d in expected], abs=0.13)
