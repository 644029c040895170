"""`spot --clips` and `--supercut`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import DEMO_HITS, DEMO_OPTIONS, encoded, rows_of, serving

from kwsdecode.formats.output import Output

RATE = 16000


@pytest.fixture(autouse=True)
def talk(tmp_path, monkeypatch, speech):
    monkeypatch.chdir(tmp_path)
    soundfile.write("talk.wav", speech, RATE)


def samples_in(path):
    return soundfile.read(path, dtype="int16")[0]


def clips_in(folder):
    return [samples_in(path) for path in sorted(Path(folder).glob("0*.wav"))]


def assert_cut_from(channels, clips, rows, context):
    assert len(clips) == len(rows) > 0
    for clip, row in zip(clips, rows, strict=True):
        first = max(0, round((row["start"] - context) * RATE))
        end = round((row["end"] + context) * RATE)
        np.testing.assert_allclose(clip, channels[row.get("channel", 1) - 1][first:end], atol=1)


def test_each_clip_is_its_detection_with_context_and_the_supercut_joins_them(run, speech):
    command = "spot", "talk.wav", *DEMO_OPTIONS, "--format=jsonl", "--clips", "out", "--supercut", "out/all.flac"
    rows = rows_of(run(*command)[1])
    assert [row["keyword"] for row in rows] == DEMO_HITS
    assert_cut_from([speech], clips := clips_in("out"), rows, 1)
    joined = np.concatenate([part for clip in clips for part in (clip, np.zeros(4800))][:-1])
    np.testing.assert_allclose(samples_in("out/all.flac"), joined, atol=1)

    assert run("spot", "mistyped.wav", "-k", "password", "--clips", "out")[0] == 1 and len(clips_in("out")) == len(rows)
    Path("out/notes.txt").write_text("mine")
    assert rows_of(run(*command)[1]) == rows
    assert run("spot", "talk.wav", "-k", "../password", "--clips", "out", "--context", 0)[0] == 0
    (only,) = Path("out").glob("*.wav")
    assert only.name.endswith("s_-password.wav") and Path("out/notes.txt").exists() and Path("out/all.flac").exists()


@pytest.mark.parametrize("is_stream", [False, True])
def test_clips_come_from_their_own_channel_of_a_file_or_a_stream(run, speech, is_stream):
    channels = [np.tile(speech, 2), np.roll(np.tile(speech, 2), 3 * RATE)]
    soundfile.write("call.wav", np.stack(channels, axis=1), RATE)
    with serving(lambda: [Path("call.wav").read_bytes()]) as url:
        options = "--split-channels", "--format=jsonl", "--clips", "out", "--context", 4
        rows = rows_of(run("spot", url if is_stream else "call.wav", *DEMO_OPTIONS, *options)[1])
    assert {row["channel"] for row in rows} == {1, 2}
    assert_cut_from(channels, clips_in("out"), rows, 4)


def test_ctrl_c_on_a_stream_keeps_the_clips_so_far(run, speech, monkeypatch):
    def add_until_interrupted(output, *_):
        output.count += 1
        if output.count == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Output, "add", add_until_interrupted)
    with serving(lambda: [encoded(speech, "WAV")]) as url:
        assert run("spot", url, *DEMO_OPTIONS, "--clips", "out", "--supercut", "all.wav")[0] == 130
    clips = clips_in("out")
    assert len(clips) == 3 and len(samples_in("all.wav")) == sum(map(len, clips)) + 2 * 4800


@pytest.mark.parametrize("name", ["all.mp3", "all.OGG"])
def test_a_supercut_in_a_lossy_format_with_and_without_detections(run, name):
    assert run("spot", "talk.wav", "-k", "conference", "--supercut", name)[0] == 0
    assert 7 < soundfile.info(name).duration < 10
    assert run("spot", "talk.wav", "-k", "umbrella", "--supercut", name)[0] == 0
    assert not samples_in(name).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("talk.wav --supercut talk.wav --force", "is an input"),
        (". --supercut talk.wav --force", "is an input"),
        ("talk.wav --supercut mine/notes.wav", "--force"),
        ("talk.wav --supercut all.txt", "must end in"),
        ("talk.wav --clips mine", "--force"),
        ("talk.wav --clips . --force", "overlaps the input"),
        (". --clips out", "overlaps the input"),
        ("talk.wav --context 2", "needs --clips"),
    ],
)
def test_nothing_else_is_replaced(run, options, cause):
    Path("mine").mkdir()
    Path("mine/notes.wav").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    status, printed, error = run("spot", "-k", "password", *options.split())
    assert status == 1 and cause in error and not printed
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
