import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from conftest import DEMO, spot

from kwsdecode import Spotter


def test_spot_prints_jsonl_and_a_table(run):
    status, out, _ = run("spot", "-k", "Followed By", "-k", "password", "--format", "jsonl", DEMO)
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [row["keyword"] for row in rows] == ["password", "Followed By", "Followed By"]
    assert list(rows[0]) == ["file", "keyword", "start", "end", "score", "llr", "confidence"]
    header, line = run("spot", "--pronounce", "pw=P AE S W ER D", "-k", "pw", DEMO)[1].splitlines()
    assert header.split()[:3] == ["start", "end", "keyword"] and float(line.split()[0]) == rows[0]["start"]


def test_a_bad_file_is_named_and_the_rest_are_done(run, tmp_path):
    (tmp_path / "broken.wav").write_text("not audio")
    status, out, err = run("spot", "-k", "password", tmp_path / "broken.wav", DEMO)
    assert status == 1 and "password" in out and "broken.wav: cannot be read as audio" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spot", "-k", "stop", "gone.wav"], "gone.wav: no such file"),
        (["spot", "-k", " ", DEMO], "empty"),
        (["spot", DEMO], "at least one keyword"),
        (["spot", "--keywords", "gone.txt", DEMO], "gone.txt"),
        (["spot", "--keywords", DEMO, DEMO], "not UTF-8"),
        (["spot", "-k", "stop", "--model", ".", DEMO], "not a model bundle"),
        (["spot", "-k", "stop", "--false-alarms-per-hour", "-1", DEMO], "more than 0"),
        (["spot", "-k", "stop", "--set", "scor=llr", DEMO], "did you mean 'score'"),
        (["spot", "-k", "stop", "--set", "score=best", DEMO], "one of llr"),
        (["spot", "-k", "stop", "."], "no audio files"),
        (["prepare", DEMO.parent, "-o", "out"], "not a corpus"),
        (
            ["train", "x", "--lang", "x", "--lm", "x", "-o", "out", "--set", "network.widht=3"],
            "did you mean 'network.width'",
        ),
        (["train", "x", "--lang", "x", "--lm", "x", "-o", "out", "--set", "steps=many"], "whole number"),
        (["export", DEMO, "--lang", DEMO.parent, "--lm", DEMO.parent, "-o", "out"], "units.txt"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*arguments)
    assert status != 0 and not out and cause in err and err.count("\n") == 1


def test_spotting_imports_neither_torch_nor_lhotse():
    code = "import sys, kwsdecode; kwsdecode.Spotter(['stop']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kwsdecode.decode.search.viterbi" in modules and not {"torch", "lhotse", "matplotlib"} & set(modules)


def test_evaluate_saves_misses_and_false_alarms(run, tmp_path, speech):
    for folder in ("yes", "no"):
        (tmp_path / folder).mkdir()
    soundfile.write(tmp_path / "yes/said.wav", speech[:48000], 16000)
    soundfile.write(tmp_path / "yes/unsaid.wav", speech[-48000:], 16000)
    shutil.copy(DEMO, tmp_path / "no")
    out = tmp_path / "out"
    status, printed, _ = run(
        "evaluate", "-k", "password", "--positives", tmp_path / "yes", "--negatives", tmp_path / "no", "-o", out
    )
    assert status == 0 and "missed 1 of 2, with 1 false alarms" in printed and "too little" in printed
    assert [path.name for path in out.glob("misses/*/*")] == ["001-unsaid.wav"]
    (clip,) = out.glob("false_alarms/*/*.wav")
    assert len(Spotter(["password"]).process_file(clip)) == 1
    assert (out / "det.png").exists() and json.loads((out / "results.json").read_text())["rows"][0]["metrics"][
        "positives"
    ] == 2


def test_calibrate_raises_the_threshold_of_a_keyword_that_the_background_fires(run, tmp_path, speech):
    rng = np.random.default_rng(0)
    background = (np.tile(speech, 10) * 0.5 + rng.normal(0, 100, 10 * len(speech))).astype(np.int16)
    soundfile.write(tmp_path / "background.wav", background, 16000)
    assert (
        run("calibrate", "-k", "numb", "-k", "umbrella", tmp_path / "background.wav", "-o", tmp_path / "mine")[0] == 0
    )
    before, after = (Spotter(["numb", "umbrella", "password"], 20, model=model) for model in (None, tmp_path / "mine"))
    counts = [[d.keyword for d in spot(spotter, background)] for spotter in (before, after)]
    assert counts[0].count("numb") >= 10 and counts[1].count("numb") <= 2
    assert counts[0].count("password") == counts[1].count("password") == 10


def test_check_prefers_long_keywords_and_names_sound_alikes(run):
    short, long = (run("check", keyword)[1] for keyword in ("light", "blorfing umbrella"))
    assert "L AY T" in short and "delight" in short and "guessed" not in short and "guessed" in long
    misses = [int(text.partition("about ")[2].partition("%")[0]) for text in (short, long)]
    assert misses[0] > 2 * misses[1]


def test_explain_draws_a_picture_and_prints_the_same(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("spot", "-k", "password", "--explain", DEMO)[1] == run("spot", "-k", "password", DEMO)[1]
    assert (tmp_path / "prompts.explain.png").read_bytes().startswith(b"\x89PNG")


def test_graph_writes_openfst_k2_and_a_drawing(run, tmp_path):
    import kaldifst

    assert run("graph", "-k", 'say "go"', "-o", tmp_path / "g")[0] == 0
    assert kaldifst.StdVectorFst.read(str(tmp_path / "g/HLG.fst")).num_states == int(
        (tmp_path / "g/HLG.k2.txt").read_text().split()[-1]
    )
    assert 'S:say_\\"go\\"' in (tmp_path / "g/keywords.dot").read_text()


def test_many_files_give_the_same_lines_on_any_number_of_cores(run, tmp_path, speech):
    for n in range(9):
        soundfile.write(tmp_path / f"{n}.wav", np.roll(speech, 30000 * n)[: 60000 + 20000 * (n % 4)], 16000)
    (tmp_path / "phone.m4a").write_bytes(b"\0\0\0 ftypM4A ")
    one, three = (run("spot", "-k", "conference", "-k", "password", tmp_path, "--jobs", jobs) for jobs in (1, 3))
    assert one == three and one[1].count("\n") > 5 and "phone.m4a: cannot be read" in one[2]
