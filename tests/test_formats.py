"""Files of every released format version keep opening, and keep their meaning. Never regenerate tests/formats.

They come from tiny models and synthesised speech, and the figures are what the code that wrote them computed.
"""

import shutil
import sqlite3

import numpy as np
import pytest
import soundfile
import torch
from conftest import DEMO, ROOT, rows_of

from kwsdecode import Diariser, Enrolment, FrontEnd, Spotter, Voice, VoiceSpotter
from kwsdecode.archive.marks import Marks
from kwsdecode.audio.files import read_audio
from kwsdecode.train.checkpoint import TrainedModel

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize(
    ("name", "keywords"), [("bundle1", ["kitchen", "window", "planet", "tibble"]), ("bundle2", [])]
)
def test_bundles(name, keywords):
    spotter = Spotter(keywords, 100, model=FORMATS / name)
    found = spotter.process_file(FORMATS / "synthesised.flac")
    assert [(d.keyword, d.start, d.end) for d in found] == [("kitchen", 0.66, 1.02), ("window", 1.05, 1.41)]
    assert [(d.llr, d.score) for d in found] == [pytest.approx(x, abs=0.1) for x in ((8.37, 0.34), (8.56, -0.32))]


def test_a_bundle_with_a_second_pass():
    for second_pass, expected in (("bundled", [0.523, -0.318]), ("none", [0.338, -0.320])):
        spotter = Spotter(["kitchen", "window"], 100, model=FORMATS / "bundle3", second_pass=second_pass)
        assert [d.score for d in spotter.process_file(FORMATS / "synthesised.flac")] == pytest.approx(
            expected, abs=0.05
        )


@pytest.mark.parametrize(("version", "expected"), [(1, [-0.1782, 4.3550, -0.4550]), (2, [0.3636, 0.6833, 0.2345])])
def test_weights(version, expected):
    trained = TrainedModel.load(FORMATS / f"weights{version}.npz", (FORMATS / "bundle1/units.txt").read_text().split())
    assert trained.network(torch.linspace(5, 20, 1200).view(30, 40))[5, 0, :3].tolist() == pytest.approx(
        expected, abs=1e-3
    )


def test_an_enrolled_keyword_with_two_models():
    for model in (None, FORMATS / "bundle2"):
        spotter = Spotter(enrolled=[Enrolment.load(FORMATS / "enrolled1.kw")], false_alarms_per_hour=100, model=model)
        (found,) = spotter.process_file(FORMATS / "synthesised.flac")
        assert (found.keyword, found.start) == ("κουζίνα", pytest.approx(0.7, abs=0.1))
    assert found.confidence == pytest.approx(0.70, abs=0.02)


def test_a_voice_with_two_models_and_the_networks_that_take_it():
    voice, audio, networks = Voice.load(FORMATS / "voice1.voice"), FORMATS / "synthesised.flac", FORMATS / "talkers1"
    for model in (None, networks / "voice.onnx"):
        (found,) = VoiceSpotter(["kitchen"], 100, voices=[voice], voice_model=model).process_file(audio)
        assert found.speaker == "Zoë"
    assert found.similarity == pytest.approx(0.9998, abs=1e-4)
    samples = read_audio(audio)
    kept = np.concatenate(list(FrontEnd(networks / "front_end.onnx", voice).enhance([samples])))
    assert kept.std() / samples.std() == pytest.approx(0.2787, abs=1e-3)
    assert Diariser([voice], networks / "diariser.onnx").diarise([samples])[0] == [("Zoë", 0, 1.653)]


def test_an_index_of_another_model(run):
    found = rows_of(
        run(
            "search",
            FORMATS / "index1",
            "-k",
            "kitchen",
            "-k",
            "window",
            "--false-alarms-per-hour=100",
            "--format=jsonl",
        )[1]
    )
    assert [(x["file"], x["keyword"], x["start"], round(x["llr"], 1)) for x in found] == [
        ("talk", "kitchen", 0.66, 8.4),
        ("talk", "window", 1.05, 8.9),
    ]


def test_a_monitor_database_and_its_marks(run, tmp_path):
    shutil.copyfile(FORMATS / "monitor1.db", database := tmp_path / "hits.db")
    assert run("monitor", DEMO, "-k", "password", "--once", "--db", database)[0] == 0
    assert "3 hits" in run("report", database, "-o", tmp_path / "page.html")[1]
    assert '"keyword": "kitchen", "time": 1772373600.66' in (tmp_path / "page.html").read_text()
    assert Marks.load(FORMATS / "marks1.json").false_alarms("kitchen") == [pytest.approx(3.718, abs=1e-3)]
    assert "another detector" in run("calibrate", "--marks", FORMATS / "marks1.json", "-o", tmp_path / "model")[2]


def test_an_index_of_two_models_knows_its_audio(run, tmp_path):
    shutil.copyfile(FORMATS / "index2", index := tmp_path / "index")
    search = "search", index, "-k", "kitchen", "--false-alarms-per-hour=100", "--format=jsonl"
    assert [(x["start"], round(x["llr"], 1)) for x in rows_of(run(*search)[1])] == [(0.66, 8.4)] * 2
    run("index", FORMATS / "synthesised.flac", "-o", index, "--model", FORMATS / "bundle2")
    assert [x["file"] for x in rows_of(run(*search)[1])] == ["talk", str(FORMATS / "synthesised.flac")]


def test_a_monitor_database_knows_its_audio(run, tmp_path):
    shutil.copyfile(FORMATS / "monitor2.db", database := tmp_path / "hits.db")
    soundfile.write(tmp_path / "talk.wav", *soundfile.read(FORMATS / "synthesised.flac", dtype="int16"))
    options = "--model", FORMATS / "bundle1", "-k", "kitchen", "--false-alarms-per-hour=100"
    assert run("monitor", tmp_path / "talk.wav", *options, "--once", "--db", database)[:2] == (0, "")
    assert "2 hits" in run("report", database, "-o", tmp_path / "page.html")[1]
    assert "talk.wav" in (tmp_path / "page.html").read_text()


def test_newer_versions_are_refused(run, tmp_path):
    shutil.copyfile(FORMATS / "index1", tmp_path / "index")
    sqlite3.connect(tmp_path / "index").execute("PRAGMA user_version = 99")
    assert "needs a newer kwsdecode" in run("search", tmp_path / "index", "-k", "stop")[2]
