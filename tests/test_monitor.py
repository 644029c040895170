"""After any interruption, the database holds what one unbroken run would have put there."""

import io
import json
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO_HITS, DEMO_KEYWORDS, DEMO_OPTIONS, ROOT, encoded, serving, spot, wait_until

from kwsdecode import Spotter
from kwsdecode.archive import folders
from kwsdecode.archive.database import opened, sole_writer
from kwsdecode.archive.hits import SCHEMA, Log
from kwsdecode.archive.watcher import Watcher
from kwsdecode.errors import InputError


def query(database, text):
    if not database.exists():
        return []
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(text).fetchall() if connection.execute("PRAGMA user_version").fetchone()[0] else []


def hits(database):
    return query(database, "SELECT keyword, start FROM hits ORDER BY recording, start")


def seconds_heard(database):
    return sum(seconds for (seconds,) in query(database, "SELECT speech + music + silence FROM heard"))


def assert_as_unbroken(database, samples, model, within=0.1):
    expected = sorted(spot(Spotter(DEMO_KEYWORDS, model=model), samples), key=lambda d: d.start)
    assert expected and hits(database) == [(d.keyword, pytest.approx(d.start, abs=within)) for d in expected]
    assert seconds_heard(database) == pytest.approx(len(samples) / 16000, abs=within)


@pytest.fixture(scope="module")
def programme(speech):
    """The same words at five speeds, so that no part repeats another."""
    return np.concatenate([soxr.resample(speech, 16000, 16000 * speed) for speed in (1, 1.03, 0.97, 1.06, 0.94)])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "radio").mkdir()
    return tmp_path / "radio"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "hits.db"


def test_hits_have_times_and_clips_that_hold_them(run, model, speech, folder, database):
    soundfile.write(folder / "fm_2026-03-01_1400.mp3", speech, 16000)
    (folder / "broken.wav").write_text("no")
    for _ in range(2):
        status, _, error = run("monitor", folder, *DEMO_OPTIONS, "--db", database, "--once")
        assert status == 1 and query(database, "SELECT count(*) FROM recordings WHERE error LIKE '%broken%'") == [(1,)]
    rows = query(database, "SELECT keyword, time, start, clip_start, clip FROM hits ORDER BY time")
    assert [row[0] for row in rows] == DEMO_HITS
    for keyword, when, start, clip_start, clip in rows:
        assert when == pytest.approx(datetime(2026, 3, 1, 14).timestamp() + start, abs=0.01)
        heard = spot(Spotter([keyword], 10, model=model), soundfile.read(io.BytesIO(clip))[0])
        assert any(abs(clip_start + d.start - start) < 0.15 for d in heard)


def test_speech_is_told_from_music_and_silence(run, speech, folder, database):
    from kwsdecode.simulate.noise import _music

    music = np.concatenate([_music(np.random.default_rng(seed)) for seed in range(3)])  # synthesised
    sounds = speech[: 15 * 16000] / 32768, music * 0.1 / music.std(), np.zeros(21 * 16000)
    soundfile.write(folder / "a.wav", np.concatenate(sounds).clip(-1, 1), 16000)
    run("monitor", folder, "-k", "stop", "--db", database, "--once")
    (heard,) = query(database, "SELECT total(speech), total(music), total(silence) FROM heard")
    assert heard == pytest.approx((15, 36, 21), abs=1.6) and not hits(database)


def test_files_that_grow_move_or_are_replaced(run, model, programme, speech, folder, database):
    monitor = "monitor", folder, *DEMO_OPTIONS, "--db", database, "--once"
    for end in (22000, 300000, 300100, 777777, len(programme)):  # the first is inside "password"
        soundfile.write(folder / "a.wav", programme[:end], 16000)
        run(*monitor)
    (folder / "a.wav").rename(folder / "b.wav")
    run(*monitor)
    assert_as_unbroken(database, programme, model)
    before = hits(database)
    soundfile.write(folder / "b.wav", np.concatenate([speech[-9000:], programme]), 16000)
    run(*monitor)
    assert hits(database)[: len(before)] == before and len(hits(database)) > 1.8 * len(before)


def test_a_new_keyword_is_sought_in_the_old_files(run, model, speech, folder, database):
    soundfile.write(folder / "a.flac", speech, 16000)
    for options in (DEMO_OPTIONS[:2], DEMO_OPTIONS):
        run("monitor", folder, *options, "--db", database, "--once")
    assert_as_unbroken(database, speech, model)


def test_a_folder_after_kill_9(start, model, programme, folder, database):
    samples = np.tile(programme, 6)
    monitor = "monitor", folder, *DEMO_OPTIONS, "--db", database
    for count in (10, 80, 150):
        process = start(*monitor)
        if count == 10:  # the file comes while it is watching
            wait_until(lambda: query(database, "SELECT * FROM about"))
            soundfile.write(folder / "a.wav", samples, 16000)
        wait_until(lambda count=count: len(hits(database)) >= count)
        process.kill()
        process.wait()
    assert seconds_heard(database) < len(samples) / 16000 and start(*monitor, "--once").wait() == 0
    assert_as_unbroken(database, samples, model)


def wav_stream(samples):
    header = bytearray(encoded(samples[:0], "WAV"))
    header[4:8] = header[40:44] = b"\xff" * 4
    return bytes(header) + samples.tobytes()


@pytest.mark.parametrize("replayed", [0, 20011, 150007, 10**7])
def test_a_stream_that_drops(start, model, programme, database, replayed):
    """The server goes on where it stopped, or some way back, or from the start. The first drop is inside a word."""
    ends = iter([(0, 285000), (285000, 700001), (700001, len(programme))])

    def respond():
        first, end = next(ends, (len(programme), len(programme)))
        yield wav_stream(programme[max(0, first - replayed) : end])

    with serving(respond) as url:
        start("monitor", url, *DEMO_OPTIONS, "--db", database)
        wait_until(lambda: seconds_heard(database) > len(programme) / 16000 - 0.05)
        time.sleep(0.7)  # for one more connection, which has nothing new
    assert_as_unbroken(database, programme, model, within=0.13)


def test_an_mp3_stream_after_kill_9(start, model, programme, database):
    data, killed = encoded(programme, "MP3", bitrate_mode="CONSTANT", compression_level=0.5), threading.Event()

    def respond():  # as Icecast does, it sends a new listener its last seconds
        yield data[len(data) // 3 :] if killed.is_set() else data[: len(data) // 2]
        killed.wait()

    with serving(respond) as url:
        process = start("monitor", url, *DEMO_OPTIONS, "--db", database)
        wait_until(lambda: len(hits(database)) >= 16)
        process.kill()
        process.wait()
        killed.set()
        assert start("monitor", url, *DEMO_OPTIONS, "--db", database, "--once").wait() == 0
    assert_as_unbroken(database, soundfile.read(io.BytesIO(data))[0], model, within=0.2)


def test_an_advertisement_that_airs_again_is_no_replay(run, model, programme, database):
    parts = programme[:600000], np.concatenate([programme[:200000], programme[800000:]])
    for part in parts:
        with serving(lambda part=part: [wav_stream(part)]) as url:
            if database.exists():
                with closing(sqlite3.connect(database)) as connection, connection:
                    connection.execute("UPDATE recordings SET name = ?", (url,))
            run("monitor", url, *DEMO_OPTIONS, "--db", database, "--once")
    assert_as_unbroken(database, np.concatenate(parts), model)


def test_a_restart_is_not_taken_for_a_short_replay(run, model, speech, database):
    """The connection drops just after a pause and an onset like those with which the programme begins."""
    pause = np.zeros(19200, np.int16)
    samples = np.concatenate([pause, speech[:100000], pause, speech[:16000], speech[100000:200000]])
    onset = np.flatnonzero(np.abs(speech) > 1000)[0]
    ends = iter([2 * len(pause) + 100000 + onset + 1600, len(samples)])
    with serving(lambda: [wav_stream(samples[: next(ends)])]) as url:
        for _ in range(2):
            run("monitor", url, *DEMO_OPTIONS, "--db", database, "--once")
    assert_as_unbroken(database, samples, model, within=0.13)


def test_a_tagged_mp3_keeps_its_hits_but_a_rerun_gets_its_own(run, speech, folder, database):
    monitor = "monitor", folder, "-k", "password", "--db", database, "--once"
    data = encoded(speech[:64000], "MP3")
    (folder / "current.mp3").write_bytes(data[: len(data) * 2 // 3])
    run(*monitor)
    (folder / "current.mp3").unlink()
    id3_tag = b"ID3\3\0\0\0\0\x10\0" + bytes(2048)
    (folder / "fm_2026-03-01_1400.mp3").write_bytes(id3_tag + data)
    run(*monitor)
    (folder / "fm_2026-03-01_1500.mp3").write_bytes(data)
    run(*monitor)
    times = [datetime.fromtimestamp(when) for (when,) in query(database, "SELECT time FROM hits ORDER BY time")]
    assert [f"{when:%F %H:%M}" for when in times] == ["2026-03-01 14:00", "2026-03-01 15:00"]


def test_an_unreadable_file_is_tried_again(run, speech, folder, database, monkeypatch):
    def fail(source):
        raise InputError(f"{source.name}: input/output error")

    monitor = "monitor", folder, "-k", "password", "--db", database, "--once"
    soundfile.write(folder / "a.wav", speech[:48000], 16000)
    with monkeypatch.context() as patch:
        patch.setattr(folders, "opening_of", fail)
        assert run(*monitor)[0] == 1
    assert run(*monitor)[0] == 0 and len(hits(database)) == 1
    assert query(database, "SELECT error FROM recordings") == [(None,)]


def test_bare_samples_in_a_folder(run, speech, folder, database):
    soxr.resample(speech[:48000], 16000, 8000).tofile(folder / "a.pcm")
    run("monitor", folder, "-k", "password", "--raw=s16le", "--sample-rate=8000", "--db", database, "--once")
    assert len(hits(database)) == 1 and seconds_heard(database) == pytest.approx(3)


def test_a_link_does_not_get_round_the_lock(run, folder, database, tmp_path):
    (tmp_path / "link.db").symlink_to(database)
    with sole_writer(database):
        assert "another kwsdecode" in run("monitor", folder, "-k", "stop", "--db", tmp_path / "link.db", "--once")[2]


def test_a_running_monitor_follows_its_keyword_file(start, speech, folder, database, tmp_path):
    soundfile.write(folder / "a.wav", speech[:64000], 16000)
    (listing := tmp_path / "keywords.txt").write_text("password")
    start("monitor", folder, "--keywords", listing, "--db", database)
    wait_until(lambda: hits(database))
    listing.write_text("password\nfollowed by")
    wait_until(lambda: len(hits(database)) > 1)
    assert [keyword for keyword, _ in hits(database)] == DEMO_HITS[:2]


def test_a_streams_keywords_can_change_at_any_moment(model, speech, database):
    spotters = [Spotter(keywords, model=model) for keywords in (DEMO_KEYWORDS, [*DEMO_KEYWORDS, "umbrella"])]
    with opened(database, SCHEMA, create=True) as connection:
        watcher = Watcher(spotters[0], Log.new(connection, "-"), lambda _: None, is_live=True)
        for count, chunk in enumerate(np.array_split(speech, 40)):
            watcher.feed(chunk)
            watcher.switch_to(spotters[count % 2])
        watcher.finish()
    assert_as_unbroken(database, speech, model)


def test_another_model_rescores_the_same_hits(run, model, speech, folder, database, tmp_path):
    soundfile.write(folder / "a.wav", speech[:64000], 16000)
    other = replace(model, verifier={name: array * np.float32(1.001) for name, array in model.verifier.items()})
    (tmp_path / "other").mkdir()
    other.save(tmp_path / "other")
    for options in ([], ["--model", tmp_path / "other"]):
        run("monitor", folder, *DEMO_OPTIONS, "--db", database, "--once", *options)
    rows = query(database, "SELECT id, model FROM hits ORDER BY id")
    assert [(number, scale.split()[0]) for number, scale in rows] == [(1, other.fingerprint), (2, other.fingerprint)]


def test_a_version_1_database_knows_its_files_after_they_grew_and_moved(run, model, speech, folder, database):
    monitor = "monitor", folder, *DEMO_OPTIONS, "--db", database, "--once"
    soundfile.write(folder / "a.wav", speech[:100000], 16000)
    run(*monitor)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            """DROP TABLE files; DROP TABLE signatures; DROP INDEX recordings_by_opening; DROP INDEX recordings_by_time;
            ALTER TABLE recordings DROP COLUMN opening; ALTER TABLE recordings DROP COLUMN has_wakes;
            DROP TABLE marks; PRAGMA user_version = 1"""
        )
    (folder / "a.wav").unlink()
    for name in ("b.wav", "c.flac"):
        soundfile.write(folder / name, speech, 16000)
        assert run(*monitor)[0] == 0
        assert_as_unbroken(database, speech, model)


def test_secrets_reach_neither_the_output_nor_the_database_nor_the_page(run, speech, database, tmp_path, caplog):
    shutil.copyfile(ROOT / "tests/formats/monitor1.db", database)
    page = tmp_path / "page.html"
    with serving(lambda: [wav_stream(speech[:48000])]) as url:
        with closing(sqlite3.connect(database)) as connection, connection:
            old = f"{url}?channel=3&token=hunter2"
            connection.execute("UPDATE recordings SET name = ?, error = ?", (old, f"{old}: it dropped"))
        run("report", database, "-o", page)
        assert "channel=3" in page.read_text() and "hunter2" not in page.read_text()
        urls = [f"{url}?channel={channel}&password=hunter{secret}" for channel, secret in ("12", "22", "23")]
        _, printed, _ = run("monitor", *urls, "-k", "password", "--db", database, "--once", "--format=jsonl")
    assert len({json.loads(line)["file"] for line in printed.splitlines()}) == 3
    assert "hunter" not in printed + caplog.text and b"hunter" not in database.read_bytes()
