"""The review page, in Chromium."""

import json
import shutil
from datetime import datetime

import numpy as np
import pytest
import soundfile
from conftest import spot
from playwright.sync_api import expect, sync_playwright

from kwsdecode import Model, Spotter
from kwsdecode.archive.marks import Marks

HOSTILE = "<img src=x onerror=alert(1)><!--<script>{{data}}"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_from_hits_to_marks_to_a_calibrated_model(run, page, speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "radio").mkdir()
    noisy = np.tile(speech, 12) / 65536 + np.random.default_rng(0).normal(0, 0.003, 12 * len(speech))
    soundfile.write(f"radio/{HOSTILE} 2026-03-01 0900.wav", noisy, 16000)
    soundfile.write("radio/fm 2026-03-02 1400.wav", speech, 16000)
    keywords = "-k", "</password>", "-k", "numb", "-k", "conference", "--false-alarms-per-hour=20"
    assert run("monitor", "radio", *keywords, "--once")[0] == run("report", "hits.db", "-o", "page.html")[0] == 0
    trouble = []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url.endswith("page.html") or trouble.append(request))
    page.goto((tmp_path / "page.html").as_uri())
    rows = page.locator("#hits tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text(HOSTILE)
    expect(page.locator("#chart")).to_contain_text("</password> (13)")

    page.select_option("#keyword", "conference")
    page.fill("#since", "2026-03-02T00:00")
    expect(rows).to_have_count(3)
    rows.first.locator(".play").click()
    played = "new Promise(done => player.ontimeupdate = () => player.currentTime > 0.1 && done(player.duration))"
    assert 4 < page.evaluate(played) < 5.5
    rows.first.locator(".right").click()

    page.click("text=Clear")
    expect(rows).to_have_count(50)
    page.select_option("#keyword", "numb")
    for n in range(4):
        rows.nth(n).locator(".wrong").click()
    page.reload()
    expect(page.locator("#count")).to_contain_text("4 wrong")
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as("marks.json")
    assert not trouble

    assert run("calibrate", "--marks", "marks.json", "-o", "mine")[0] == 0
    before, after = (
        [d.keyword for d in spot(Spotter(["numb", "conference"], 20, model=m), noisy)] for m in (None, "mine")
    )
    assert before.count("numb") >= 10 > 2 >= after.count("numb") and before.count("conference") == after.count(
        "conference"
    )


def test_unmarked_hits_count_as_their_neighbours_do(tmp_path):
    marks = dict.fromkeys(range(0, 50, 5), "wrong") | dict.fromkeys(range(50, 100, 5), "right")
    hits = [{"keyword": "a", "raw_score": score, "mark": marks.get(score), "model": "m"} for score in range(100)]
    (tmp_path / "marks.json").write_text(json.dumps({"format_version": 1, "speech_hours": 9, "hits": hits}))
    alarms = Marks.load(tmp_path / "marks.json").false_alarms("a")
    assert 45 <= len(alarms) <= 51 and 45 <= alarms[0] <= 57


@pytest.mark.parametrize("choice", [("--since", "2026-03-01 14:01"), ("-k", "conference")])
def test_a_page_holds_nothing_of_what_was_left_out(run, speech, tmp_path, monkeypatch, choice):
    monkeypatch.chdir(tmp_path)
    soundfile.write("private 2026-03-01 140030.wav", speech[:40000], 16000)
    soundfile.write("public 2026-03-01 1401.wav", speech[40000:160000], 16000)
    run("monitor", *tmp_path.glob("*.wav"), "-k", "password", "-k", "conference", "--once")
    run("report", "hits.db", *choice)
    text = (tmp_path / "report.html").read_text()
    assert "public 2026" in text and "private 2026" not in text and '"password"' not in text
    assert str(int(datetime(2026, 3, 1, 14, 1).timestamp())) in text


@pytest.mark.parametrize(("wrong", "moves"), [(2, False), (3, True)])
def test_a_threshold_moves_on_three_wrong_marks_of_this_models_hits(run, model, tmp_path, wrong, moves):
    spotter = Spotter(["numb"], model=model)
    high = spotter.raw_score("numb", 3)
    hit = {"keyword": "numb", "raw_score": high, "mark": None, "model": spotter.raw_scale("numb")}
    hits = [hit] * 20 + [hit | {"mark": "wrong"}] * wrong + [hit | {"mark": "wrong", "model": "older verifier"}] * 5
    (tmp_path / "marks.json").write_text(json.dumps({"format_version": 1, "speech_hours": 2, "hits": hits}))
    assert run("calibrate", "--marks", tmp_path / "marks.json", "-o", tmp_path / "model")[0] == 0
    calibrated = Spotter(["numb"], model=Model.load(tmp_path / "model"))
    assert (calibrated.raw_score("numb", 0) > spotter.raw_score("numb", 0) + 0.01) == moves
