"""Keywords from recordings of real speech. What is enrolled is cut from one place, and found in the others."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, ROOT, assert_same, rows_of, spot

from kwsdecode import Enrolment, InputError, Spotter

SAID = {"conference": (4.1, 4.75), "followed by": (1.7, 2.4), "try again": (9.7, 10.45)}


def takes(speech, word):
    """Five renditions: at other speeds and pitches, with pauses and a little noise."""
    rng, (start, end) = np.random.default_rng(0), SAID[word]
    said = (
        soxr.resample(speech[int(start * 16000) : int(end * 16000)] / 32768, 1, x) for x in (0.9, 0.95, 1, 1.05, 1.1)
    )
    return [(y := np.pad(x, rng.integers(2000, 20000, 2))) + rng.normal(0, 0.002, len(y)) for x in said]


@pytest.fixture(scope="module")
def enrolled(model, speech):
    return [
        Enrolment.record(name, takes(speech, word), model=model)
        for name, word in (("会议", "conference"), ("b", "followed by"))
    ]


@pytest.fixture
def clips(speech, tmp_path):
    for n, take in enumerate(takes(speech, "conference")):
        soundfile.write(tmp_path / f"{n}.flac", np.tile(soxr.resample(take, 16000, 44100)[:, None], 2), 44100)
    return sorted(tmp_path.glob("*.flac"))


def test_each_occurrence_is_found_once_at_the_typed_keywords_time(model, speech, enrolled):
    found = spot(Spotter(["conference", "followed by"], 5, enrolled=enrolled, model=model), speech)
    for name, word in (("会议", "conference"), ("b", "followed by")):
        ours, typed = ([(d.start, d.end) for d in found if d.keyword == keyword] for keyword in (name, word))
        np.testing.assert_allclose(ours, typed, atol=0.25)


@pytest.mark.parametrize("text", [None, "conference"])
def test_the_properties_of_every_detector(model, speech, enrolled, text):
    first, rng = replace(enrolled[0], text=text), np.random.default_rng(0)
    spotter = Spotter(enrolled=[first], false_alarms_per_hour=200, model=model)
    loose = spot(spotter, speech)
    assert len(loose) >= 3
    assert_same(spot(spotter, speech, rng.integers(0, 3000, 200)), loose)
    assert_same(spot(pickle.loads(pickle.dumps(spotter)), speech), loose)
    strict = spot(Spotter(enrolled=[first], false_alarms_per_hour=0.001, model=model), speech)
    assert len(strict) < len(loose)
    assert_same(strict, [d for d in loose if d.score >= 3])
    crowded = spot(Spotter(["password"], 200, enrolled=[enrolled[1], first], model=model), speech)
    assert_same([d for d in crowded if d.keyword == first.name], loose)
    assert_same(spot(spotter.with_keywords([first.name]), speech), loose)


def test_said_twice_at_once_it_fires_twice_and_noise_fires_nothing(model, speech, enrolled):
    spotter, word = Spotter(enrolled=enrolled, model=model), speech[int(4.1 * 16000) : int(4.75 * 16000)]
    assert len(spot(spotter, np.tile(word, 2))) == 2
    noise = np.random.default_rng(0).normal(0, 0.1, 300000)
    assert spot(spotter, np.concatenate([0 * noise, noise, np.sin(np.arange(300000) / 5)])) == []


def test_enroll_then_spot_without_torch(run, clips, tmp_path):
    code = "import atexit, sys, kwsdecode.cli as c; atexit.register(lambda: print('torch' in sys.modules)); c.main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "enroll", "moot", *clips, "-o", tmp_path / "a.kw"])
    assert printed.split()[-1] == b"False"
    found = rows_of(
        run("spot", "--enrolled", tmp_path / "a.kw", "--false-alarms-per-hour=5", "--format=jsonl", DEMO)[1]
    )
    assert [row["keyword"] for row in found] == ["moot"] * 3
    assert all(0.4 < len(clip) / 16000 - 0.6 < 0.9 for clip in Enrolment.load(tmp_path / "a.kw").clips)


def test_recordings_raise_the_typed_score_of_the_way_they_say_it(model, speech, enrolled):
    typed, both = (
        spot(Spotter(*given, model=model, **more), speech)
        for given, more in (([["conference"]], {}), ([], {"enrolled": [replace(enrolled[0], text="conference")]}))
    )
    assert [(d.start, d.llr) for d in both] == [(d.start, d.llr) for d in typed]
    gains = [a.score - b.score for a, b in zip(both, typed, strict=True)]
    assert gains[0] > 0 and gains[0] == max(gains)


def test_a_text_that_is_not_what_was_said_is_set_aside(model, speech, caplog):
    enrolment = Enrolment.record("a", takes(speech, "conference"), "umbrella", model)
    assert "recordings alone" in caplog.text and spot(Spotter(enrolled=[enrolment], model=model), speech)


def test_trimming_keeps_a_phrase_with_a_pause_and_drops_a_click(model, speech):
    first, second = (
        speech[int(start * 16000) : int(end * 16000)] for start, end in (SAID["conference"], SAID["try again"])
    )
    clip = np.concatenate(
        [np.zeros(20000, np.int16), first, np.zeros(11000, np.int16), second, np.zeros(9000, np.int16)]
    )
    clip[3000:3040] = 30000
    (kept,) = Enrolment.record("a", [clip], model=model).clips
    assert len(kept) - 2 * 4800 == pytest.approx(len(first) + 11000 + len(second), abs=3000)


def test_an_odd_clip_is_named(model, speech, caplog):
    Enrolment.record("a", takes(speech, "conference"), model=model)
    assert not caplog.text
    Enrolment.record("a", [*takes(speech, "conference")[:4], takes(speech, "try again")[0]], model=model)
    assert caplog.text.count("sounds unlike") == 1 and "clip 5" in caplog.text


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(16000), "silent"),
        (np.zeros(0), "silent"),
        (np.full(16000, 0.3), "silent"),
        (np.random.default_rng(0).normal(0, 0.003, 24000), "no speech"),
        (np.zeros(16000 * 40), "lasts over 30 s"),
    ],
)
def test_a_bad_clip_is_refused_by_name(run, clips, tmp_path, samples, cause):
    soundfile.write(tmp_path / "bad.wav", samples, 16000)
    status, _, error = run("enroll", "a", *clips, tmp_path / "bad.wav", "-o", tmp_path / "a.kw")
    assert status == 1 and "bad.wav: " in error and cause in error and not (tmp_path / "a.kw").exists()


def test_slips_lose_no_recording(run, clips, tmp_path, enrolled):
    before = clips[0].read_bytes()
    assert (
        "no record of making it" in run("enroll", "a", *clips[1:], "-o", clips[0])[2]
        and clips[0].read_bytes() == before
    )
    assert "give a name" in run("enroll", *clips, "-o", tmp_path / "a.kw")[2]
    assert "not an enrolled keyword" in run("spot", "--enrolled", clips[0], DEMO)[2]
    with pytest.raises(InputError, match="two keywords are called 'b'"):
        Spotter(["b"], enrolled=enrolled)
    with pytest.raises(InputError, match="no encoder"):
        Spotter(enrolled=enrolled, model=ROOT / "tests/formats/bundle1")


def test_calibrate_moves_an_enrolled_keyword(run, speech, enrolled, tmp_path):
    enrolled[0].save(tmp_path / "a.kw")
    soundfile.write(tmp_path / "background.wav", np.tile(speech, 5), 16000)
    assert (
        run("calibrate", "--enrolled", tmp_path / "a.kw", tmp_path / "background.wav", "-o", tmp_path / "mine")[0] == 0
    )
    assert json.loads((tmp_path / "mine/model.json").read_text())["calibration"]["measured"]["enrolled: 会议"] > 1
    assert spot(Spotter(enrolled=enrolled[:1], model=tmp_path / "mine"), speech) == []
