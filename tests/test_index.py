import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from conftest import DEMO, DEMO_HITS, DEMO_OPTIONS, ROOT, encoded, rows_of, serving, wait_until

from kwsdecode.archive.packing import GAINS, Unpacker, pack
from kwsdecode.graph.topology import Topology

JSONL = *DEMO_OPTIONS, "--format=jsonl"


@pytest.mark.parametrize("topology", [Topology("chain", 40), Topology("ctc", 301), Topology("chain", 3)])
def test_packing_keeps_gains_and_posteriors(topology):
    rng, pdfs = np.random.default_rng(0), topology.num_pdfs
    gains = rng.normal(-1, 6, (3000, pdfs)).astype(np.float32)
    posteriors = rng.dirichlet(np.full(topology.num_units, 2 / topology.num_units), 3000).astype(np.float32)
    rows = np.concatenate([rows.copy() for rows in Unpacker(topology).feed(pack(gains, posteriors))])
    nearest = np.abs(gains[..., None] - GAINS).min(axis=2)
    assert (np.abs(rows[:, :pdfs] - gains) - nearest).max() < 0.07
    assert np.abs(rows[:, pdfs:][:, : topology.num_units] ** 0.25 - posteriors**0.25).max() < 0.501 / 15


def test_search_finds_what_spot_finds_without_the_audio(run, speech, tmp_path):
    (audio := tmp_path / "audio").mkdir()
    soundfile.write(audio / "long.wav", np.tile(speech, 40), 16000)
    soundfile.write(audio / "ends with it.wav", speech[:26000], 16000)
    soundfile.write(audio / "empty.wav", speech[:0], 16000)
    spotted = rows_of(run("spot", *JSONL, "--false-alarms-per-hour=3", "--second-pass=none", audio)[1])
    assert run("index", audio, "-o", tmp_path / "index")[0] == 0
    audio.rename(tmp_path / "elsewhere")
    found = rows_of(run("search", tmp_path / "index", *JSONL, "--false-alarms-per-hour=3")[1])
    pairs = [(a, b) for a in found for b in spotted if (a["file"], a["keyword"]) == (b["file"], b["keyword"])]
    differences = [a["score"] - b["score"] for a, b in pairs if abs(a["start"] - b["start"]) < 0.2]
    assert len(differences) == len(found) == len(spotted) == 1 + 40 * len(DEMO_HITS)
    assert abs(np.mean(differences)) < 0.1 and np.median(np.abs(differences)) < 0.15
    assert (tmp_path / "index").stat().st_size < 0.2e6 + 10e6 * 40 * len(speech) / 16000 / 3600


def test_an_index_grows_and_follows_changes(run, speech, tmp_path):
    def counts():
        status, _, error = run("index", tmp_path / "audio", "-o", tmp_path / "index")
        files = [row["file"][-5:] for row in rows_of(run("search", tmp_path / "index", *JSONL)[1])]
        assert status == 1 and "bad.wav" in error
        return files.count("a.wav"), files.count("b.wav")

    (tmp_path / "audio").mkdir()
    (tmp_path / "audio/bad.wav").write_text("no")
    soundfile.write(tmp_path / "audio/a.wav", speech, 16000)
    assert counts() == counts() == (7, 0)
    soundfile.write(tmp_path / "audio/a.wav", speech[:30000], 16000)
    soundfile.write(tmp_path / "audio/b.wav", speech, 16000)
    assert counts() == (1, 7)


def test_a_killed_run_leaves_no_part_of_a_recording(run, start, speech, tmp_path):
    os.mkfifo(pipe := tmp_path / "slow.raw")
    process = start("index", DEMO, pipe, "--raw=s16le", "--jobs=1", "-o", index := tmp_path / "index")
    with pipe.open("wb") as writer:
        writer.write(np.tile(speech, 32).tobytes())
        wait_until(lambda: sqlite3.connect(index).execute("SELECT count(*) FROM blocks").fetchone()[0] > 1)
        assert "another kwsdecode" in run("index", DEMO, "-o", index)[2]
        process.kill()
        process.wait()
    (tmp_path / "copy.flac").write_bytes(DEMO.read_bytes())
    assert run("index", tmp_path / "copy.flac", "-o", index)[0] == 0
    assert [row["keyword"] for row in rows_of(run("search", index, *JSONL)[1])] == 2 * DEMO_HITS


def test_an_index_outlives_its_model_and_takes_a_calibrated_copy(run, model, tmp_path):
    run("index", DEMO, "-o", index := tmp_path / "index")
    other = "--model", ROOT / "tests/formats/bundle1"
    assert run("search", index, "--pronounce=pw=P AE S W ER D", "-k", "pw", *other)[1].count("pw") == 1
    (tmp_path / "strict").mkdir()
    replace(model, calibration=model.calibration | {"measured": {"conference": 99.0}}).save(tmp_path / "strict")
    found = rows_of(run("search", index, *JSONL, "--model", tmp_path / "strict")[1])
    assert [row["keyword"] for row in found] == [keyword for keyword in DEMO_HITS if keyword != "conference"]


def test_other_files_are_neither_read_nor_harmed(run, tmp_path):
    (tmp_path / "talk.flac").write_bytes(DEMO.read_bytes())
    sqlite3.connect(tmp_path / "mine.db").execute("CREATE TABLE mine (x)")
    for name in ("talk.flac", "mine.db"):
        before = (tmp_path / name).read_bytes()
        for command in (("index", DEMO, "-o"), ("search", "-k", "stop"), ("monitor", DEMO, "-k", "stop", "--db")):
            status, _, error = run(*command, tmp_path / name)
            assert status == 1 and name in error and (tmp_path / name).read_bytes() == before


def files_in(run, index):
    found = rows_of(run("search", index, "-k", "password", "--format=jsonl")[1])
    return sorted("/".join(row["file"].split("/")[-2:]) for row in found)


@pytest.fixture
def archive(speech, tmp_path):
    for number, name in enumerate(["a.wav", "disk/b.wav", "year/c.wav"]):
        (path := tmp_path / "archive" / name).parent.mkdir(exist_ok=True)
        soundfile.write(path, speech[:40000] // (number + 1), 16000)
    return tmp_path / "archive"


@pytest.mark.parametrize("copy", [os.link, shutil.copyfile])
def test_a_moved_folder_is_not_doubled(run, archive, tmp_path, copy):
    run("index", archive, "-o", index := tmp_path / "index")
    shutil.copytree(archive, tmp_path / "moved", copy_function=copy)
    shutil.rmtree(archive)
    run("index", tmp_path / "moved", "-o", index)
    assert files_in(run, index) == ["disk/b.wav", "moved/a.wav", "year/c.wav"]


@pytest.mark.parametrize("is_link", [False, True])
def test_a_deleted_folder_is_dropped_but_an_absent_disk_is_not(run, archive, tmp_path, is_link):
    disk = archive / "disk"
    if is_link:
        disk = disk.rename(tmp_path / "mounted")
        (archive / "disk").symlink_to(disk)
    run("index", archive, "-o", index := tmp_path / "index")
    disk.rename(tmp_path / "unmounted")
    if not is_link:
        disk.mkdir()  # the bare mount point
    shutil.rmtree(archive / "year")
    run("index", archive, "-o", index, "--keep-deleted")
    assert len(files_in(run, index)) == 3
    run("index", archive, "-o", index)
    assert files_in(run, index) == ["archive/a.wav", "disk/b.wav"]


def test_an_emptied_folder_keeps_its_recordings_and_the_log_counts_both_kinds(run, archive, tmp_path, caplog):
    run("index", archive, "-o", index := tmp_path / "index")
    (archive / "disk/b.wav").unlink()
    (archive / "a.wav").unlink()
    run("index", archive, "-o", index)
    assert files_in(run, index) == ["disk/b.wav", "year/c.wav"]
    assert "dropped 1 recordings" in caplog.text and "kept 1 recordings" in caplog.text


def test_a_cut_off_file_is_indexed_up_to_the_cut(run, speech, tmp_path):
    whole = encoded(speech[:120000], "FLAC")
    (path := tmp_path / "a.flac").write_bytes(whole[: len(whole) * 2 // 3])
    for _ in range(2):
        assert run("index", path, "-o", index := tmp_path / "index")[0] == 1
        assert len(files_in(run, index)) == 1


def test_urls_that_differ_only_in_a_secret_do_not_replace_each_other(run, speech, tmp_path):
    answers = iter([encoded(speech[start:40000], "WAV") for start in (0, 500, 0)])
    with serving(lambda: [next(answers)]) as url:
        for key in "abc":
            assert run("index", f"{url}?key={key}", "-o", index := tmp_path / "index")[0] == 0
    assert len(files_in(run, index)) == 2


def test_sides_of_a_call_are_named_as_spot_names_them_and_follow_their_ids(run, speech, tmp_path):
    soundfile.write(tmp_path / "call.wav", np.stack([speech[:40000]] * 2, 1), 16000)
    for side in ("old", "new"):
        (tmp_path / "wav.scp").write_text(f"{side}-A call.wav\n{side}-B call.wav\n")
        (tmp_path / "reco2file_and_channel").write_text(f"{side}-A sw1 A\n{side}-B sw1 B\n")
        run("index", tmp_path / "wav.scp", "-o", index := tmp_path / "index")
    for command in (("search", index), ("spot", tmp_path / "wav.scp")):
        lines = run(*command, "-k", "password", "--format=ctm")[1].splitlines()
        assert [line.split()[:2] for line in lines] == [["sw1", "1"], ["sw1", "2"]]


def test_recordings_outside_the_given_folders_stay(run, archive, tmp_path):
    run("index", archive, "-o", index := tmp_path / "index")
    (archive / "a.wav").unlink()
    run("index", archive / "year", "-o", index)
    assert len(files_in(run, index)) == 3


def test_a_version_1_index_follows_its_files(run, archive, tmp_path):
    run("index", archive, "-o", index := tmp_path / "index")
    with closing(sqlite3.connect(index)) as connection:
        columns = [("recordings", name) for name in ("model", "file", "opening", "listed_file")]
        drops = "".join(f"ALTER TABLE {table} DROP COLUMN {name};" for table, name in columns)
        connection.executescript(f"{drops} DROP TABLE signatures; PRAGMA user_version = 1")
    (archive / "year").rename(archive / "2026")
    (archive / "a.wav").unlink()
    assert run("index", archive, "-o", index)[0] == 0
    assert files_in(run, index) == ["2026/c.wav", "disk/b.wav"]


def test_recordings_of_an_older_model_stay_as_they_were_beside_new_ones(run, tmp_path):
    search = "-k", "kitchen", "-k", "window", "-k", "password", "--false-alarms-per-hour=100", "--format=jsonl"
    shutil.copyfile(ROOT / "tests/formats/index1", index := tmp_path / "index")
    run("index", DEMO, "-o", tmp_path / "new")
    old, new = (rows_of(run("search", path, *search)[1]) for path in (index, tmp_path / "new"))
    assert index.read_bytes() == (ROOT / "tests/formats/index1").read_bytes()
    assert run("index", DEMO, "-o", index)[0] == 0
    assert old and new and rows_of(run("search", index, *search)[1]) == old + new


def test_search_refuses_what_the_index_has_baked_in(run, model):
    search = "search", ROOT / "tests/formats/index1", "-k", "kitchen"
    for name in ("filler_scale", "filler_beam"):
        status, _, error = run(*search, f"--set={name}=0.25")
        assert status == 1 and f"was made with {name}=" in error
    assert run(*search, "--set=keyword_beam=10")[0] == 0


def test_a_url_is_indexed_without_its_secrets(run, speech, tmp_path):
    with serving(lambda: [encoded(speech[:40000], "WAV")]) as url:
        run("index", f"{url}?track=1&token=hunter2", f"{url}?track=2&token=hunter2", "-o", index := tmp_path / "index")
    assert len(set(files_in(run, index))) == 2 and b"hunter2" not in index.read_bytes()
