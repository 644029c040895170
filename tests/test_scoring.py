import importlib.util
import json

import numpy as np
import pytest

from kwsdecode.scoring.det import Trials, measure, pooled
from kwsdecode.scoring.matching import match
from kwsdecode.scoring.report import format_table, write_report


def test_matching():
    references = [{"file": "a", "keyword": "go", "start": start, "end": start + 1} for start in (10, 20)]
    places = [
        ("a", "go", 10.9, 1),
        ("a", "go", 11.4, 2),
        ("b", "go", 20.5, 3),
        ("a", "no", 20.5, 4),
        ("a", "go", 21.6, 5),
    ]
    hits, false_alarms = match(
        references, [dict(zip(("file", "keyword", "end", "score"), p, strict=True)) for p in places]
    )
    assert hits.tolist() == [2, -np.inf]
    assert [d["score"] for d in false_alarms] == [5, 4, 3, 1]


def test_miss_rates_by_hand():
    trials = Trials("go", np.array([9, 7, 5, 4.5, -np.inf]), np.array([8.0, 5, 1]), hours=2)
    assert trials.miss_percent(np.array([0.1, 0.5, 1, 100])).tolist() == [80, 60, 20, 20]  # a tie is a miss
    shifted = Trials("no", trials.hits + 10, trials.false_alarms + 10, hours=2)
    assert pooled([trials, shifted]).miss_percent(1) == 40  # the fifth false alarm of both is 5


def test_agrees_with_the_yardsticks_own_scorer(shared):
    spec = importlib.util.spec_from_file_location("yardstick", shared / "benchmark/yardstick.py")
    yardstick = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(yardstick)
    rng = np.random.default_rng(0)
    references = [{"file": "a", "keyword": "go", "start": 5.0 * n, "end": 5.0 * n + 2} for n in range(200)]
    detections = [
        {"file": "a", "keyword": "go", "end": rng.uniform(0, 1000), "score": rng.integers(50)} for _ in range(400)
    ]
    theirs = yardstick.match([(r["file"], r["start"], r["end"]) for r in references], detections)
    hits, false_alarms = match(references, detections)
    trials = Trials("go", hits, np.array([d["score"] for d in false_alarms]), hours=5.4)
    for rate in (0.1, 1, 10, 30, 100):
        assert trials.miss_percent(rate) == pytest.approx(yardstick.miss_percent(*theirs, int(rate * 5.4), 200))


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    """False alarms above t come at e^-t an hour and hits are uniform on (-1, 4), so a fifth are missed at 1 an hour."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        trials = Trials("go", rng.uniform(-1, 4, 300), rng.exponential(1, rng.poisson(20 * np.e**2)) - 2, hours=20)
        low, high = measure([trials], [1])["miss@1 interval"]
        covered += low <= 20 <= high
    assert 86 <= covered < 100


def test_report_says_when_there_is_too_little_negative_audio(tmp_path):
    trials = Trials("a|b $x^$", np.array([1.0, 3]), np.array([2.0]), hours=4)
    write_report({("ours", trials.keyword): [trials]}, [1, 0.1], "command", tmp_path)
    (row,) = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert list(row) == ["system", "test_set", "metrics", "command"]
    assert (row["metrics"]["miss@1"], row["metrics"]["miss@0.1"]) == (0, 50)
    table = format_table([row])
    assert "too little to measure 0.1 " in table and "measure 1 " not in table and "a\\|b" in table
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")
