from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from conftest import DEMO, spot

from kwsdecode import Model, Spotter
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.search.evidence import CONTEXT_ROWS
from kwsdecode.decode.verifier import Inputs, log_odds, verify
from kwsdecode.train.bundle.calibration import CalibrationSettings, Scores, fit_calibration
from kwsdecode.train.bundle.verifier import _pool


def test_the_fitted_rate_holds_for_new_keywords():
    """A keyword's false alarms above t come at exp(level - t) an hour, and its level depends on a feature."""
    rng, hours = np.random.default_rng(0), 5
    features = np.column_stack([np.ones(600), rng.normal(size=600)])
    levels = features @ [6, 1.5]
    keyword = np.repeat(np.arange(600), rng.poisson(hours * np.e**4, 600))
    alarms = levels[keyword] - 4 + rng.exponential(1, len(keyword))
    scores = Scores([], features, hours, alarms, keyword, levels + rng.logistic(2, 1, 600), np.arange(600))
    calibration = fit_calibration(scores, "llr", CalibrationSettings(least_offset=-100, caution=1))
    for feature, rate in ((-2, 1), (0, 0.1), (2, 10), (1, 0.001)):
        threshold = np.dot([1, feature], calibration.weights) + calibration.margin(np.array(-np.log10(rate)))
        assert np.exp(6 + 1.5 * feature - threshold) == pytest.approx(rate, rel=0.5 if rate < 0.01 else 0.15)
    assert 1 / (1 + np.exp(-np.dot([1, 0, 0], calibration.miss_weights))) == pytest.approx(0.12, abs=0.04)


def test_the_bundled_calibration_holds_on_mini_librispeech(model, shared):
    """Most of these speakers were trained on, so this finds only gross faults. RESULTS.md measures unseen speech."""
    keywords = ["hey robot", "volume up", "thermostat", "bumblebee", "pizza", "blueberry", "radio", "turn left"]
    files = sorted((shared / "corpora/mini/audio").glob("*.opus"))[:6]
    hours = sum(soundfile.info(file).duration for file in files) / 3600
    spotters = (Spotter(keywords, 5, model=model, second_pass=choice) for choice in ("none", "bundled"))
    first_pass, both = (sum(len(spotter.process_file(file)) for file in files) for spotter in spotters)
    assert 0 < first_pass <= 5 * hours * len(keywords)
    assert both <= 5 * hours * len(keywords)


def test_the_verifier_is_the_same_in_training_and_in_any_batch(model, speech):
    spotter = Spotter(["conference", "the", "please", "number", "key"], model=model, second_pass="none")
    model, settings = (
        spotter.model,
        replace(spotter.settings, shortfall_weight=None),
    )  # so that scores are the verifier's own
    hypotheses, evidence, scores = max(
        (tuple(map(np.copy, batch)) for batch in Decoder(model, spotter.keywords, settings).decode([speech])),
        key=lambda batch: len(batch[0]),
    )
    assert len(hypotheses) > 3
    alone = [verify(model.verifier, hypotheses[n : n + 1], evidence)[0] for n in range(len(hypotheses))]
    x = SimpleNamespace(**{name: torch.tensor(array) for name, array in vars(Inputs(hypotheses, evidence)).items()})
    weights = {name: torch.tensor(array) for name, array in model.verifier.items()}
    in_training = log_odds(weights, x, torch, lambda rows: _pool(x.units + CONTEXT_ROWS, rows))
    np.testing.assert_allclose([alone, in_training], [scores, scores], atol=1e-4)


def test_adapt_raises_a_keywords_score_and_keeps_other_words(run, model, speech, tmp_path):
    before = spot(Spotter(["pound key"], 1e6, model=model), speech)
    (tmp_path / "clips").mkdir()
    soundfile.write(tmp_path / "clips/one.wav", speech[int(2.42 * 16000) : int(3.3 * 16000)], 16000)
    options = "--set", "steps=25", "--set", "synthesised=10", "--recordings", tmp_path / "clips"
    assert run("adapt", "-k", "pound key", *options, "-o", tmp_path / "mine")[0] == 0
    after = Spotter(["pound key", "password"], model=Model.load(tmp_path / "mine")).process_file(DEMO)
    assert [d.keyword for d in after] == ["password", "pound key", "pound key"]
    assert after[2].llr > before[-1].llr  # the one that was not among the recordings
