"""Audio that is easy to pass over is searched: in lists, in further sound tracks, and under unusual names."""

import gzip
import io
import json
import sqlite3
import subprocess
from contextlib import closing
from itertools import permutations

import av
import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, KWSDECODE, ROOT, encoded, rows_of, serving

from kwsdecode import InputError
from kwsdecode.audio.files import read_audio, read_blocks
from kwsdecode.audio.lists import find_sources
from kwsdecode.audio.network import playlist_entries
from kwsdecode.corpora.readers import read_corpus
from kwsdecode.lang.text import without_tags
from kwsdecode.stage import run_stage


def muxed(container_format, *tracks):
    with av.open(file := io.BytesIO(), "w", format=container_format) as container:
        streams = [container.add_stream("aac", rate=16000, layout="mono") for _ in tracks]
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
            frame.sample_rate = 16000
            frame.pts = 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def names_in(folder):
    return [source.name.removeprefix(f"{folder}/") for source in find_sources([str(folder)])]


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_lists_in_subfolders_are_followed_once(tmp_path):
    lists = {"train": "1 /a.wav\n2 /b.wav", "train/split2/1": "1 /a.wav", "train/.backup": "3 /x.wav", "z": "1 /c.wav"}
    write_files(tmp_path, {f"{name}/wav.scp": text for name, text in lists.items()} | {"stray.wav": ""})
    assert names_in(tmp_path) == ["1", "2", "z/wav.scp:1", "stray.wav"]


def test_lhotse_manifests_beside_stray_audio_are_followed(tmp_path):
    recording = {"id": "far", "sources": [{"type": "file", "channels": [0], "source": str(DEMO)}]}
    cut = {"id": "cut", "start": 0, "duration": 1, "recording": recording}
    for name, entry in (("recordings", recording), ("cuts", cut)):
        (tmp_path / f"{name}_dev.jsonl.gz").write_bytes(gzip.compress(json.dumps(entry).encode()))
    (tmp_path / "stray.wav").touch()
    assert names_in(tmp_path) == ["far", "stray.wav"]


def test_unusual_names_are_searched_or_reported(run, speech, tmp_path):
    said = speech[:40000]
    for name in ("voicemail", "call.wav.1"):
        (tmp_path / name).write_bytes(encoded(said, "WAV"))
    for name in ("exchange.sln16", "unknown.raw"):
        (tmp_path / name).write_bytes(said.tobytes())
    (tmp_path / "README").write_text("Calls of last week")
    status, out, error = run("spot", "-k", "password", "--format=jsonl", tmp_path)
    assert [row["file"].rpartition("/")[2] for row in rows_of(out)] == ["call.wav.1", "exchange.sln16", "voicemail"]
    assert status == 1 and error.count("kwsdecode:") == 1 and "unknown.raw: bare samples need --raw" in error


@pytest.mark.parametrize(("suffix", "subtype"), [("gsm", "GSM610"), ("ulaw", "ULAW"), ("alaw", "ALAW")])
def test_a_telephone_exchanges_files_are_read(speech, tmp_path, suffix, subtype):
    (path := tmp_path / f"a.{suffix}").write_bytes(encoded(speech[:32000:2], "RAW", 8000, subtype=subtype))
    assert np.corrcoef(read_audio(path)[:30000], speech[:30000])[0, 1] > 0.9


def test_every_sound_track_of_a_video_is_searched(run, speech, tmp_path):
    (path := tmp_path / "talk.mkv").write_bytes(muxed("matroska", np.zeros(40000, np.int16), speech[:40000]))
    assert [row["file"] for row in rows_of(run("spot", "-k", "password", "--format=jsonl", path)[1])] == [
        f"{path}#track2"
    ]
    assert run("spot", "-k", "password", "--format=ctm", path)[1].startswith("talk#track2 1 ")
    assert "password" in run("spot", "-k", "password", "--format=audacity", path)[1]


def test_a_url_says_that_only_its_first_sound_track_is_read(speech, caplog):
    with serving(lambda: [muxed("matroska", speech[:16000], speech[:16000])]) as url:
        assert len(read_audio(url)) >= 16000
    assert f"{url}: only the first of its 2 sound tracks" in caplog.text


def test_enhance_says_that_it_took_the_first_sound_track(run, speech, tmp_path, caplog):
    (path := tmp_path / "talk.mkv").write_bytes(muxed("matroska", speech[:16000], speech[:16000]))
    formats = ROOT / "tests/formats"
    options = "--voice", formats / "voice1.voice", "--front-end", formats / "talkers1/front_end.onnx"
    status, _, error = run("enhance", path, *options, "-o", tmp_path / "alone.wav")
    assert not status and "talk.mkv: only the first of its 2 sound tracks" in error + caplog.text


def test_monitor_reports_all_that_it_does_not_search(run, speech, tmp_path):
    folder = tmp_path / "calls"
    write_files(folder, {"a.pcm": "samples", "far/wav.scp": f"a {DEMO}\n", "near/wav.scp": "b b.wav\n"})
    (folder / "near/b.wav").write_bytes(encoded(speech[:8000], "WAV"))
    (folder / "talk.mkv").write_bytes(muxed("matroska", speech[:40000], speech[:40000]))
    for run_number in range(2):
        status, out, _ = run("monitor", folder, "-k", "password", "--once", "--db", tmp_path / "hits.db")
        assert status == 1 and out.count("password") == (run_number == 0)
        with closing(sqlite3.connect(tmp_path / "hits.db")) as database:
            rows = database.execute("SELECT error FROM recordings WHERE error NOT NULL ORDER BY name").fetchall()
        causes = "a.pcm: bare samples need --raw", "far/wav.scp: monitor does not", "talk.mkv: only the first of its 2"
        assert all(cause in error for cause, (error,) in zip(causes, rows, strict=True))


@pytest.mark.parametrize("container_format", ["ipod", "matroska"])
def test_damage_in_a_container_is_a_warning_or_at_the_end_an_error(speech, tmp_path, caplog, container_format):
    whole = muxed(container_format, speech)
    (path := tmp_path / "a").write_bytes(whole)
    length = len(read_audio(path))
    assert not caplog.text
    path.write_bytes(whole[:5000] + bytes(3000) + whole[8000:])
    assert len(read_audio(path)) == pytest.approx(length, abs=1600) and "a damaged stretch" in caplog.text
    path.write_bytes(whole[:-30000] + bytes(28000) + whole[-2000:])
    blocks = []
    with pytest.raises(InputError, match=r"after \d+ s \(it should last"):
        blocks.extend(read_blocks(path))
    assert sum(map(len, blocks)) > length / 2


def test_files_of_any_two_formats_can_be_joined(speech, tmp_path):
    said = speech[8000:24000]
    files = {name: encoded(said, name) for name in ("WAV", "FLAC", "AIFF", "OGG", "MP3")}
    files |= {name: muxed(name, said) for name in ("ipod", "matroska", "adts")}
    files["tagged MP3"] = b"ID3\4\0\0\0\0\1\0" + bytes(128) + encoded(soxr.resample(said, 16, 48), "MP3", 48000)
    alone = {}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        alone[name] = read_audio(tmp_path / name)
    for first, second in permutations(files, 2):
        if not ("MP3" in first and "MP3" in second):  # which are decoded as one
            (path := tmp_path / f"{first} then {second}").write_bytes(files[first] + files[second])
            assert np.array_equal(read_audio(path), np.concatenate([alone[first], alone[second]])), path.name


def test_joined_m4a_files_are_all_read(speech, tmp_path):
    (path := tmp_path / "a.m4a").write_bytes(muxed("ipod", speech[:16000]) + muxed("ipod", speech[:32000]))
    assert len(read_audio(path)) / 16000 == pytest.approx(3, abs=0.2)


def test_damage_in_an_m4a_file_does_not_shift_later_times(speech, tmp_path):
    data = bytearray(muxed("ipod", speech[:64000]))
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    (path := tmp_path / "a.m4a").write_bytes(data)
    assert len(read_audio(path)) / 16000 == pytest.approx(4, abs=0.1)


def test_a_cut_off_file_gives_one_line_of_error(speech, tmp_path):
    (path := tmp_path / "a.flac").write_bytes(encoded(speech[:80000], "FLAC", 22050)[:30000])
    error = subprocess.run([*KWSDECODE, "spot", "-k", "stop", path], capture_output=True, text=True).stderr
    assert len(error.splitlines()) == 1 and "a.flac" in error


def test_sphere_that_only_sph2pipe_can_read_is_left_to_it(tmp_path):
    (tmp_path / "a.sph").write_bytes(b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\n")
    (tmp_path / "wav.scp").write_text("a sph2pipe -f wav -p -c 1 a.sph |\n")
    with pytest.raises(InputError, match="--allow-commands"):
        find_sources([str(tmp_path)])


def test_xml_playlists_are_followed():
    asx = '<ASX version="3.0"><Entry><REF HREF="http://a.example/x?a=1&amp;b=2"/></Entry></ASX>'
    xspf = '<?xml version="1.0"?><playlist><track><location> http://a.example/x?a=1&amp;b=2</location></track>'
    assert playlist_entries(asx) == playlist_entries(xspf) == ["http://a.example/x?a=1&b=2"]


def test_a_stage_notices_changes_behind_a_linked_subfolder(tmp_path):
    write_files(tmp_path, {"in/a.txt": "a", "elsewhere/b.txt": "b"})
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    builds = []
    for text in ("b", "b", "changed"):
        (tmp_path / "elsewhere/b.txt").write_text(text)
        run_stage(tmp_path / "out", {}, [tmp_path / "in"], builds.append)
    assert len(builds) == 2


def test_a_corpus_takes_in_linked_subfolders(speech, tmp_path):
    write_files(tmp_path, {"corpus/1/1-1.trans.txt": "1-1-0 PLEASE", "elsewhere/2-1.trans.txt": "2-1-0 PLEASE"})
    for name in ("corpus/1/1-1-0.flac", "elsewhere/2-1-0.flac"):
        soundfile.write(tmp_path / name, speech[:8000], 16000)
    (tmp_path / "corpus/2").symlink_to(tmp_path / "elsewhere")
    assert len(read_corpus(tmp_path / "corpus")) == 2


def test_a_transcribed_stereo_recording_is_mixed(speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([0 * speech[:32000], speech[:32000]], 1), 16000)
    (tmp_path / "a.txt").write_text("please")
    read_corpus(tmp_path).to_file(cuts := tmp_path / "cuts.jsonl")
    assert np.allclose(read_audio(find_sources([str(cuts)])[0]), speech[:32000] / 65536)


def test_named_sounds_and_pronunciation_marks_are_not_words():
    assert without_tags("so (laughs) the(2) *cough* %hesitation end_1 (I think)") == "so the end (I think)"


@pytest.mark.parametrize("keyword", ["alexa,computer", "alexa|computer", "list.txt"])
def test_a_list_given_as_one_keyword_is_refused(run, tmp_path, monkeypatch, keyword):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_text("alexa\n")
    status, _, error = run("spot", "-k", keyword, DEMO)
    assert status == 1 and ("several keywords" in error or "--keywords" in error)
