import csv
import io
import json
from xml.etree import ElementTree

import pytest
from conftest import DEMO, rows_of


@pytest.fixture
def odd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "@a; =b é.flac").write_bytes(DEMO.read_bytes())
    return "spot", "-k", '=Password <>,"', "-k", "followed by", "@a; =b é.flac"


def test_no_cell_of_the_csv_is_a_formula(run, odd):
    printed = run(*odd, "--format=csv")[1]
    rows, plain = list(csv.DictReader(io.StringIO(printed))), rows_of(run(*odd, "--format=jsonl")[1])
    assert [float(row["start"]) for row in rows] == [row["start"] for row in plain]
    assert rows[0]["keyword"] == "'" + plain[0]["keyword"] and rows[1]["keyword"] == "followed by"
    for delimiter in ",;":
        cells = [cell.strip() for row in csv.reader(io.StringIO(printed), delimiter=delimiter) for cell in row]
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


def test_ctm_and_audacity_labels(run, odd):
    plain = rows_of(run(*odd, "--format=jsonl")[1])
    file, channel, start, duration, word, confidence = run(*odd, "--format=ctm")[1].splitlines()[1].split()
    assert (file, channel, word) == ("@a;_=b_é", "1", "followed_by") and 0 < float(confidence) <= 1
    assert float(start) + float(duration) == pytest.approx(plain[1]["end"])
    labels = [line.split("\t") for line in run(*odd, "--format=audacity")[1].splitlines()]
    assert [(float(a), float(b), c) for a, b, c in labels] == [(r["start"], r["end"], r["keyword"]) for r in plain]
    assert "one recording" in run(*odd, DEMO, "--format=audacity")[2]


def test_kwslist_keeps_odd_text(run, odd):
    root = ElementTree.fromstring(run(*odd, "--format=kwslist")[1])
    assert [(term.get("kwid"), len(term)) for term in root] == [(odd[2], 1), ("followed by", 2)]
    assert root[0][0].get("file") == "@a; =b é"


def test_recordings_that_would_share_an_id_are_refused(run, tmp_path):
    (tmp_path / DEMO.name).write_bytes(DEMO.read_bytes())
    assert "would both be 'prompts'" in run("spot", "-k", "stop", DEMO, tmp_path, "--format=ctm")[2]


def test_from_a_kwlist_to_a_score(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    terms = enumerate(["Password", "umbrella", "password", "pound key"])
    listing = "".join(f'<kw kwid="K{n}"><kwtext>{text}</kwtext></kw>' for n, text in terms)
    (tmp_path / "terms.xml").write_text(f'<kwlist language="english" compareNormalize="lowercase">{listing}</kwlist>')
    (tmp_path / "ecf.xml").write_text(
        '<ecf><excerpt audio_filename="a/prompts.flac" channel="1" tbeg="0" dur="16"/></ecf>'
    )
    words = [(1.0, "password"), (2.4, "pound"), (2.8, "key"), (5.7, "pound"), (6.1, "key")]
    (tmp_path / "ref.rttm").write_text("".join(f"LEXEME prompts 1 {t} 0.4 {w} lex a <NA>\n" for t, w in words))
    both = [row["score"] for row in rows_of(run("spot", "-k", "pound key", "--format=jsonl", DEMO)[1])]
    rate = f"--false-alarms-per-hour={10 ** (-sum(both) / 2)}"  # which only the surer of the two passes
    found = run("spot", "--kwlist", "terms.xml", "--format=kwslist", rate, "--list-down-to=1000", DEMO)[1]
    (tmp_path / "found.xml").write_text(found)
    files = "--ecf=ecf.xml", "--rttm=ref.rttm", "--kwlist=terms.xml", "--kwslist=found.xml"
    figures = json.loads(run("score", *files, "--format=json")[1])
    assert 'decision="NO"' in found and (figures["atwv"], figures["mtwv"]) == pytest.approx((2.5 / 3, 1))
