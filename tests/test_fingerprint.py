"""A model's fingerprint tells it from any model that scores differently, and older fingerprints still match."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from conftest import DEMO, ROOT

from kwsdecode import Model, Spotter
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.runtime.tdnn import Int8Tdnn

BUNDLE = ROOT / "tests/formats/bundle1"
SPEECH = ROOT / "tests/formats/synthesised.flac"
OLDER_FINGERPRINT = "ecb2284467a43742"  # of BUNDLE, as the code that wrote it computed


def stored_scales(database):
    with closing(sqlite3.connect(database)) as connection:
        return [scale for (scale,) in connection.execute("SELECT model FROM hits")]


@pytest.mark.parametrize("row", range(4), ids=["scale", "bias", "gain", "shift"])
def test_every_kind_of_parameter_counts(row):
    model = Model.load(BUNDLE)
    first, *others = model.network.layers
    floats = first.floats.copy()
    floats[row, 0] += 0.5
    changed = replace(model, network=Int8Tdnn([replace(first, floats=floats), *others]))
    assert changed.fingerprint not in model.fingerprints


def test_the_filler_counts_but_the_calibration_does_not(tmp_path):
    model = Model.load(BUNDLE)
    flatter = PhoneLm(model.filler.next_state, model.filler.log_probability / 2)
    assert replace(model, filler=flatter).fingerprint != model.fingerprint
    replace(model, calibration={"least_offset": 3.0}).save(tmp_path)
    assert Model.load(tmp_path).fingerprint == model.fingerprint


def test_files_with_an_older_fingerprint_still_match_their_model(run, tmp_path, monkeypatch):
    detector = "--model", BUNDLE, "-k", "kitchen"
    database = tmp_path / "hits.db"
    monitor = "monitor", SPEECH, *detector, "--false-alarms-per-hour=100", "--once", "--db", database
    with monkeypatch.context() as older:
        older.setattr(Model, "fingerprint", OLDER_FINGERPRINT)
        assert run("index", DEMO, "--model", BUNDLE, "-o", tmp_path / "index")[0] == 0
        assert run(*monitor)[0] == 0
    assert stored_scales(database) == [f"{OLDER_FINGERPRINT} verifier"]
    assert run("index", SPEECH, "--model", BUNDLE, "-o", tmp_path / "index")[0] == 0

    marks = BUNDLE.parent / "marks1.json"
    assert run("calibrate", "--marks", marks, *detector, "-o", tmp_path / "calibrated")[0] == 0

    assert run(*monitor)[0] == 0
    (scale,) = stored_scales(database)  # the hit is neither lost nor doubled
    assert scale in Spotter(["kitchen"], model=BUNDLE).raw_scales("kitchen")


def test_a_model_outlives_a_change_of_folder(tmp_path, monkeypatch):
    shutil.copytree(BUNDLE, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    model = Model.load("model")
    monkeypatch.chdir(tmp_path.parent)
    spotter = Spotter(["kitchen", "unlisted"], 100, model=model)
    assert "kitchen" in [d.keyword for d in spotter.process_file(SPEECH)]
