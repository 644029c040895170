"""No command replaces an input, and none replaces what it did not make for the same purpose without --force."""

import shutil
import subprocess
from pathlib import Path

import kaldiio
import pytest
import soundfile
from conftest import ROOT

from kwsdecode import InputError, Voice, outputs
from kwsdecode.stage import run_stage


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch, speech):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", speech[:48000], 16000)
    soundfile.write("b.wav", speech[48000:96000], 16000)


WRITERS = {
    "x.ark": "log-likelihoods a.wav -o x.ark",
    "x.voice": "enroll al a.wav --voice -o x.voice",
    "x.wav": "enhance a.wav --voice al.voice -o x.wav",
    "x.html": "report hits.db -o x.html",
    "a.explain.png": "spot -k password --explain a.wav",
    "x.index": "index a.wav -o x.index",
    "x.db": "monitor -k password --once a.wav --db x.db",
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_users_file_needs_force_and_the_commands_own_does_not(run, name):
    command = WRITERS[name].split()
    if "al.voice" in command:
        Voice.record("al", ["a.wav"]).save("al.voice")
    if "hits.db" in command:
        run("monitor", "-k", "password", "--once", "a.wav")
    Path(name).write_text("mine")
    status, _, error = run(*command)
    assert status == 1 and "--force" in error and Path(name).read_text() == "mine"
    assert run(*command, "--force")[0] == 0 and Path(name).read_bytes() != b"mine"
    assert run(*command)[0] == 0


def test_a_plot_is_refused_before_the_profile_is_run(run):
    Path("x.png").write_text("mine")
    status, printed, error = run("profile", "a.wav", "--plot", "x.png")
    assert status == 1 and not printed and "--force" in error


@pytest.mark.parametrize(
    "command",
    [
        "log-likelihoods a.wav -o a.wav",
        "log-likelihoods . -o a.wav",
        "log-likelihoods link.wav -o a.wav",
        "enroll al . --voice -o a.wav",
        "enhance wav.scp --voice al.voice -o a.wav",
        "index wav.scp -o a.wav",
        "monitor -k password --once a.wav --db a.wav",
        "monitor -k password --once . --db a.wav",
    ],
)
def test_not_even_force_replaces_an_input(run, command):
    if "link.wav" in command:
        Path("link.wav").symlink_to("a.wav")
    if "al.voice" in command:
        Voice.record("al", ["b.wav"]).save("al.voice")
    Path("wav.scp").write_text("first a.wav\n")
    before = Path("a.wav").read_bytes()
    status, _, error = run(*command.split(), "--force")
    assert status == 1 and "is an input" in error and Path("a.wav").read_bytes() == before


def test_an_output_made_for_another_recording_or_changed_since_needs_force(run):
    assert run("log-likelihoods", "a.wav", "-o", "x.ark")[0] == 0
    assert "for something else" in run("log-likelihoods", "b.wav", "-o", "x.ark")[2]
    assert list(dict(kaldiio.load_ark("x.ark"))) == ["a"]
    Path("x.ark").write_text("mine")
    assert "has changed" in run("log-likelihoods", "a.wav", "-o", "x.ark")[2]


def test_enrolling_again_loses_no_recording(run):
    def enroll(name, *clips):
        return run("enroll", name, *clips, "--voice", "-o", "x.voice")[0]

    assert [enroll("al", "a.wav"), enroll("bo", "b.wav"), enroll("al", "a.wav", "b.wav")] == [0, 1, 0]
    assert not list(Path().glob("*~"))
    assert enroll("al", "b.wav") == 0
    assert [len(Voice.load(name).clips) for name in ("x.voice", "x.voice.~1~")] == [1, 2]


def test_an_index_is_not_taken_for_a_monitors_database(run):
    run("index", "a.wav", "-o", "x.db")
    before = Path("x.db").read_bytes()
    assert "--force" in run("monitor", "-k", "password", "--once", "a.wav", "--db", "x.db")[2]
    assert Path("x.db").read_bytes() == before


@pytest.mark.parametrize("command", ["index a.wav", "monitor -k hello --once a.wav", "log-likelihoods a.wav"])
@pytest.mark.parametrize("folder", [".", ".."])
def test_a_folder_in_place_of_a_file_gets_one_line(run, command, folder):
    assert run(*command.split(), "-o", folder)[2] == f"kwsdecode: {folder} is a folder; give the name of a file\n"


def test_another_commands_folder_needs_force(run):
    run("lang", "-o", "out")
    assert "was made by `lang`" in run("graph", "-k", "go", "-o", "out")[2]
    assert run("graph", "-k", "go", "-o", "out", "--force")[0] == 0
    assert Path("out/HLG.fst").exists() and not Path("out/units.txt").exists()


def test_force_writes_into_the_working_directory_and_keeps_what_was_there(run, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    Path("words.txt").write_text("go\n")
    Path("notes.txt").write_text("mine")
    assert "--force" in run("graph", "-k", "go", "-o", ".")[2]
    assert "replace the input" in run("graph", "--keywords", "words.txt", "-o", ".", "--force")[2]
    assert run("graph", "-k", "go", "-o", ".", "--force")[0] == 0
    assert Path("HLG.fst").exists() and Path("notes.txt").read_text() == "mine"
    assert Path("../work.stale/words.txt").read_text() == "go\n"


def test_receipts_of_version_1_are_read():
    folder = shutil.copytree(ROOT / "tests/formats/receipts1", Path("moved"))
    (folder / "folder/notes.txt").write_text("mine")
    with outputs.running("other", [], force=False), pytest.raises(InputError, match="made by `maker`"):
        run_stage(folder / "folder", {"setting": 1}, [], print)
    with outputs.running("maker", [], force=False):
        outputs.check_output_file(folder / "file.txt", [folder / "talk.wav", "name"])
        run_stage(folder / "folder", {"setting": 2}, [], print)
    assert {path.name for path in folder.glob("folder/*.txt")} == {"notes.txt"}


def test_a_recipe_replaces_only_its_own_files_in_exp():
    def recipe(name, *options):
        Path(name).mkdir(exist_ok=True)
        script = Path(name, "run.sh")
        start = f'set -euo pipefail; root="{ROOT}" exp=""; source "$root/recipes/stages.sh"; parse_options "" "" "$@"'
        script.write_text(f"{start}; stage 0 only; echo {name} >made; publish made")
        return subprocess.run(["bash", script, "--exp", "exp", *options], capture_output=True).returncode

    Path("exp").mkdir()
    Path("exp/results.json").write_text("mine")
    assert recipe("one") == 2 and Path("exp/results.json").read_text() == "mine"
    assert [recipe("one", "--force"), recipe("one"), recipe("two")] == [0, 0, 2]
    assert Path("exp/results.json").read_text() == "one\n"
    Path("exp/.results.json.receipt").unlink()
    assert recipe("one") == 2
    Path("exp/score").mkdir()
    shutil.copy("exp/results.json", "exp/score")
    assert recipe("one") == 0
