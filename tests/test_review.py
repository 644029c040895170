"""`report`, `marks` and `calibrate --marks`, without a browser. test_page.py drives the page itself."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
import soundfile
from conftest import ROOT
from made_up_hits import write_hits

from kwsdecode import Model, Spotter
from kwsdecode.archive import review
from kwsdecode.archive.database import sole_writer
from kwsdecode.archive.marks import Marks
from kwsdecode.archive.review import Review

FORMATS = ROOT / "tests/formats"
NINE = datetime(2026, 3, 1, 9).timestamp()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def marks_file(name, *hits, **changes):
    content = {"format_version": 2, "database": Review.read(Path("hits.db")).database_id, "hits": hits}
    Path(name).write_text(json.dumps(content | changes))
    return name


def stored(database="hits.db"):
    return [(hit["mark"], hit.get("disputed") is not None) for hit in Review.read(Path(database)).hits]


def test_a_colleagues_marks_add_to_mine_and_replace_none(run):
    write_hits(3, NINE)
    mine = marks_file("mine.json", {"id": 1, "mark": "right", "marked": 10}, {"id": 2, "mark": None})
    theirs = [{"id": 1, "mark": "Wrong ", "marked": 20}, {"id": 2, "mark": "WRONG", "marked": 21}]
    with sole_writer(Path("hits.db")):  # as a running monitor is
        status, printed, _ = run("marks", "hits.db", mine, marks_file("theirs.json", other_marks=theirs))
    assert status == 0 and "2026-03-01 09:00:00  alpha: stays marked right" in printed
    assert "1 right, 1 wrong, 1 unmarked" in printed
    run("marks", "hits.db", mine)
    assert stored() == [("right", True), ("wrong", False), (None, False)]
    run("marks", "hits.db", marks_file("settled.json", {"id": 1, "mark": "right", "marked": 30, "replaces": [10, 20]}))
    run("marks", "hits.db", "theirs.json")
    assert stored()[0] == ("right", False)


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_wins_whichever_file_is_stored_first(run, order):
    write_hits(2, NINE)
    early = marks_file("early.json", {"id": 1, "mark": "right", "marked": 1}, {"id": 2, "mark": "right", "marked": 2})
    corrected = {"id": 1, "mark": "wrong", "marked": 3, "replaces": [1]}
    cleared = {"id": 2, "mark": None, "marked": 4, "replaces": [2]}
    assert run("marks", "hits.db", *[early, marks_file("late.json", corrected, cleared)][::order])[0] == 0
    assert stored() == [("wrong", False), (None, False)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("", "not a marks file"),
        ("time,keyword\n1,alpha\n", "not a marks file"),
        ("[1, 2]", "not a marks file"),
        ({"hits": [7]}, "not a marks file"),
        ({"format_version": 3}, "needs a newer kwsdecode"),
        ({"database": "other"}, "another database"),
        ({"hits": [{"id": 1, "mark": "maybe"}]}, "not 'maybe'"),
        ({"hits": [{"id": 9, "mark": "right"}]}, "another copy"),
        ({"hits": [{"id": 1, "mark": "right", "keyword": "omega"}]}, "another copy"),
        ({"hits": [{"id": 1, "mark": "right", "marked": float("nan")}]}, "damaged"),
    ],
)
def test_after_one_bad_file_no_mark_is_stored(run, bad, cause):
    write_hits(1, NINE)
    Path("bad.json").write_text(bad) if isinstance(bad, str) else marks_file("bad.json", **bad)
    status, _, error = run("marks", "hits.db", marks_file("good.json", {"id": 1, "mark": "right"}), "bad.json")
    assert status == 1 and "bad.json" in error and cause in error and stored() == [(None, False)]


def test_version_1_marks_go_into_a_version_1_database_which_stays_whole(run):
    def contents():
        with closing(sqlite3.connect("hits.db")) as database:
            return [database.execute(f"SELECT * FROM {table}").fetchall() for table in ("hits", "heard", "about")]

    shutil.copyfile(FORMATS / "monitor1.db", "hits.db")
    before = contents()
    assert "0 right, 0 wrong, 2 unmarked" in run("marks", "hits.db")[1]
    assert Path("hits.db").read_bytes() == (FORMATS / "monitor1.db").read_bytes()
    assert "0 right, 1 wrong, 1 unmarked" in run("marks", "hits.db", FORMATS / "marks1.json")[1]
    assert contents() == before
    from_database = Marks.load(Path("hits.db"))
    from_file = Marks.load(FORMATS / "marks1.json")
    assert from_database.hits == from_file.hits and from_database.speech_hours == pytest.approx(from_file.speech_hours)

    assert "1 corrected" in run("marks", "hits.db", FORMATS / "marks2.json")[1]
    assert stored() == [("right", False), ("wrong", False)]


def test_the_sample_of_a_version_2_database_has_its_mark():
    assert stored(FORMATS / "monitor2.db")[0] == ("right", False)


def test_csv_has_local_times_and_marks_and_no_formulas(run):
    write_hits(4, NINE, keywords=["=cmd()", 'a, "b";@c'], sources=["+x.wav"])
    run("marks", "hits.db", marks_file("marks.json", {"id": 3, "mark": "wrong"}))
    assert run("report", "hits.db", "-o", "hits.csv", "--since", "2026-03-01 09:02")[1] == "hits.csv: 2 hits\n"
    rows = csv.DictReader(Path("hits.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["time"], row["keyword"], row["mark"], row["source"]) for row in rows] == [
        ("2026-03-01 09:02:00", "'=cmd()", "wrong", "'+x.wav"),
        ("2026-03-01 09:03:00", 'a, "b";\'@c', "", "'+x.wav"),
    ]


def test_the_hours_heard_are_those_of_the_chosen_period_even_if_minutes_are_merged(monkeypatch):
    write_hits(60, NINE)
    period = NINE + 7.5 * 60, NINE + 19 * 60
    assert Review.read(Path("hits.db"), period=period).speech_hours == pytest.approx(11.5 * 0.75 / 60)
    monkeypatch.setattr(review, "MOST_HEARD_ROWS", 4)
    merged = Review.read(Path("hits.db"), period=period)
    assert len(merged.heard) <= 5 and merged.speech_hours == pytest.approx(11.5 * 0.75 / 60)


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
