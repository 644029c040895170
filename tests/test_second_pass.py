"""The second pass as users meet it, on real speech that no model was trained on."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from conftest import DEMO, ROOT, assert_same, rows_of, spot

from kwsdecode import InputError, Spotter
from kwsdecode.decode.second_pass.rescorer import Candidate, window_frames
from kwsdecode.runtime import PRETRAINED
from kwsdecode.runtime.second_pass import WindowListener

SAID = ["password", "conference", "followed by", "number", "valid", "currently", "person", "circuits", "busy", "enter"]
NOT_SAID = ["passport", "confidence", "hollowed", "lumber", "ballad", "currency", "prison", "circus", "dizzy", "winter"]


def best_scores(spotter, samples, keywords):
    found = spot(spotter.unthresholded(), samples)
    return np.array([max((d.score for d in found if d.keyword == k), default=-9) for k in keywords])


def test_it_tells_said_words_from_their_neighbours_better_than_the_first_pass(model, speech):
    def ordered_pairs(second_pass):
        spotter = Spotter(SAID + NOT_SAID, model=model, second_pass=second_pass)
        right = 0
        for seed in range(4):
            noisy = speech / 32768 + np.random.default_rng(seed).normal(0, 0.5 * speech.std() / 32768, len(speech))
            said, not_said = np.split(best_scores(spotter, noisy, SAID + NOT_SAID), 2)
            right += (said[:, None] > not_said).sum()
        return right

    assert ordered_pairs("bundled") > ordered_pairs("none")


def test_it_reports_at_the_same_moments_as_the_first_pass(model, speech):
    def reports(second_pass):
        spotter = Spotter(SAID, model=model, second_pass=second_pass).unthresholded()
        starts = range(0, len(speech), 1280)
        return [(at, d.keyword, d.end) for at in starts for d in spotter.process(speech[at : at + 1280])]

    assert reports("bundled") == reports("none") != []


def test_keywords_share_windows_and_sure_ones_need_none(model, speech, monkeypatch):
    windows, listen = [], WindowListener.log_posteriors
    monkeypatch.setattr(WindowListener, "log_posteriors", lambda *call: windows.append(1) or listen(*call))
    many = Spotter(model.common_words[100:2100], model=model)
    doubts = spot(Spotter(many.names, model=model, second_pass="none").unthresholded(), speech)
    spot(many, speech)
    assert 0 < len(windows) < 8 * len(speech) / 16000 < len(doubts)
    windows.clear()
    assert spot(Spotter(["password"], model=model, settings={"doubtful_scores": (-9, -8.99)}), speech)
    assert not windows


@pytest.mark.parametrize("seed", range(3))
def test_a_window_holds_the_keyword_and_no_audio_that_is_still_to_come(seed):
    for start, length, wait in np.random.default_rng(seed).integers((0, 3, 8), (10**5, 90, 20), (200, 3)) * 480:
        frames = window_frames(Candidate(0, start, start + length, start + length + wait, 0))
        assert frames.start * 160 < start and start + length < frames.stop * 160 <= start + length + wait


def test_a_long_file_on_two_cores_and_a_reused_buffer_give_the_same(model, speech, tmp_path):
    samples = np.tile(speech // 4, 16) + np.random.default_rng(0).normal(0, 400, 16 * len(speech)).astype(np.int16)
    soundfile.write(tmp_path / "long.wav", samples, 16000)
    spotter, buffer, streamed = Spotter(SAID[:3], 100, model=model), np.zeros(1280, np.int16), []
    for chunk in samples[: len(samples) // 1280 * 1280].reshape(-1, 1280):
        buffer[:] = chunk
        streamed += spotter.process(buffer)
    streamed += spotter.process(samples[len(samples) // 1280 * 1280 :]) + spotter.flush()
    twin = pickle.loads(pickle.dumps(spotter))
    assert_same(twin.process_file(tmp_path / "long.wav", jobs=2), sorted(streamed, key=lambda d: d.start))


def test_the_option(run, model):
    scores = [
        [row["score"] for row in rows_of(run("spot", "-k", "conference", "--format=jsonl", *option, DEMO)[1])]
        for option in ([], ["--second-pass", "bundled"], ["--second-pass", "none"])
    ]
    assert scores[0] == scores[1] != scores[2]
    with pytest.raises(InputError, match="this model has none"):
        Spotter(["kitchen"], model=ROOT / "tests/formats/bundle1", second_pass="bundled")
    with pytest.raises(InputError, match="'bundled' or 'none'"):
        Spotter(["kitchen"], model=model, second_pass="off")


def test_a_filler_that_would_send_the_search_out_of_bounds_is_refused(tmp_path):
    bundle = shutil.copytree(PRETRAINED, tmp_path / "bundle")
    arrays = dict(np.load(bundle / "second_pass.npz"))
    arrays["target"][5] = len(arrays["output"])
    np.savez(bundle / "second_pass.npz", **arrays)
    with pytest.raises(InputError, match="damaged"):
        Spotter(["stop"], model=bundle)
    assert json.loads((bundle / "model.json").read_text())["second_pass"]
    assert Spotter(["stop"], model=bundle, second_pass="none").names == ["stop"]


def test_a_weak_part_lowers_the_score_but_is_no_floor(model, speech):
    first_pass = replace(model, second_pass=None)
    phrase = ["please enter your address"]
    scores = [
        best_scores(Spotter(phrase, model=first_pass, settings={"shortfall_weight": weight}), speech, phrase)[0]
        for weight in (0, 1, None)
    ]
    assert scores[0] > scores[1] > scores[2] == -9
