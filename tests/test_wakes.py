"""`--keep`, `--cooldown` and `--zeroconf`. No test here sends anything beyond loopback."""

import asyncio
import io
import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock, MagicMock

import numpy as np
import pytest
import soundfile
from conftest import DEMO_HITS, DEMO_OPTIONS, rows_of, wait_until
from test_server import chunks, names, talk
from wyoming.audio import AudioStart, AudioStop
from wyoming.wake import Detect

from kwsdecode import Spotter
from kwsdecode.archive import wakes
from kwsdecode.archive.review import Review
from kwsdecode.errors import InputError
from kwsdecode.live import discovery, microphone
from kwsdecode.live.keywords import Keywords
from kwsdecode.live.server import Server
from kwsdecode.live.waking import Waking

RATE = 16000


@pytest.fixture(autouse=True)
def zeroconf(monkeypatch, tmp_path):
    """A mock in place of the network."""
    monkeypatch.chdir(tmp_path)
    mock = MagicMock()
    mock.return_value.__aenter__.return_value = AsyncMock()
    mock.return_value.__aexit__.return_value = False
    monkeypatch.setattr(discovery, "AsyncZeroconf", mock)
    monkeypatch.setattr(discovery, "_own_address", lambda: "192.0.2.7")
    return mock


@pytest.fixture
def listen(run, monkeypatch):
    def listen(samples, *options):
        monkeypatch.setattr(microphone, "input_devices", list)
        monkeypatch.setattr(microphone, "record", lambda _: np.array_split(samples, len(samples) // 640))
        status, printed, _ = run("listen", "--format=jsonl", *options)
        assert status == 0
        return rows_of(printed)

    return listen


def kept():
    return Review.read(Path("wakes.db"))


def assert_clips_are_from(speech):
    with closing(sqlite3.connect("wakes.db")) as database:
        rows = database.execute("SELECT start, end, clip_start, clip FROM hits").fetchall()
    for start, end, clip_start, mp3 in rows:
        said = speech[round(max(0, start - 2) * RATE) : round((end + 1) * RATE)]
        clip = soundfile.read(io.BytesIO(mp3))[0]
        assert clip_start == pytest.approx(max(0, start - 2)) and np.corrcoef(said, clip)[0, 1] > 0.95


def test_listen_keeps_the_audio_that_woke_it_and_counts_the_speech(listen, speech):
    began = time.time()
    listen(speech, *DEMO_OPTIONS, "--keep", "wakes.db")
    review = kept()
    assert sorted(hit["keyword"] for hit in review.hits) == sorted(DEMO_HITS)
    assert all(began - 5 < hit["time"] < time.time() for hit in review.hits)
    assert review.has_wakes
    assert review.recordings == {1: "microphone"} and Path("wakes.db").stat().st_mode & 0o077 == 0
    assert 0.8 * len(speech) < review.speech_hours * 3600 * RATE < len(speech) + 1
    assert_clips_are_from(speech)


def test_false_wakes_are_marked_and_calibrated_away(run, listen, speech):
    said = np.tile(speech, 4)
    options = "-k", "pass", "--false-alarms-per-hour=20"  # which wakes on "password"
    assert len(listen(said, *options, "--keep", "wakes.db")) >= 4
    marks = [{"id": hit["id"], "mark": "wrong"} for hit in kept().hits]
    Path("marks.json").write_text(json.dumps({"format_version": 2, "database": kept().database_id, "hits": marks}))
    assert run("report", "wakes.db")[0] == run("marks", "wakes.db", "marks.json")[0] == 0
    assert run("calibrate", "--marks", "wakes.db", "-o", "mine")[0] == 0
    assert listen(said, *options, "--model", "mine") == []


@pytest.mark.parametrize(
    ("marks", "still_firing"),
    [("www..", [3, 4]), ("www.rw", [3, 4, 5]), ("rrr.www", [0, 1, 2, 3, 4, 5, 6])],
)
def test_rare_false_wakes_go_too_unless_more_true_ones_would_and_no_threshold_falls(run, model, marks, still_firing):
    spotter = Spotter(["hey robot"], model=model)
    raw_scores = [spotter.raw_score("hey robot", 0.4 + 0.2 * rank) for rank in range(len(marks))]
    hit = {"keyword": "hey robot", "model": spotter.raw_scale("hey robot")}
    verdicts = map({"w": "wrong", "r": "right"}.get, marks)
    hits = [hit | {"raw_score": score, "mark": mark} for score, mark in zip(raw_scores, verdicts, strict=True)]
    content = {"format_version": 2, "speech_hours": 1000, "has_wakes": True, "hits": hits}
    Path("marks.json").write_text(json.dumps(content))
    assert run("calibrate", "--marks", "marks.json", "-o", "mine")[0] == 0
    threshold = Spotter(["hey robot"], model="mine").raw_score("hey robot", spotter.thresholds[0])
    assert [rank for rank, score in enumerate(raw_scores) if score >= threshold] == still_firing
    assert threshold >= spotter.raw_score("hey robot", spotter.thresholds[0]) - 1e-6


def test_a_database_that_fails_does_not_stop_the_listening(listen, speech, monkeypatch, caplog):
    monkeypatch.setattr(wakes.Log, "add", MagicMock(side_effect=sqlite3.OperationalError("database or disk is full")))
    assert [row["keyword"] for row in listen(speech, *DEMO_OPTIONS, "--keep", "wakes.db")] == DEMO_HITS
    assert "disk is full" in caplog.text


def test_keep_replaces_no_other_file(run):
    Path("notes.db").write_text("mine")
    status, _, error = run("serve", "-k", "stop", "--uri=tcp://127.0.0.1:0", "--keep", "notes.db")
    assert status == 1 and "--force" in error and Path("notes.db").read_text() == "mine"


def test_a_cooldown_is_for_each_keyword_and_runs_from_its_last_wake(listen, speech):
    everything = listen(speech, *DEMO_OPTIONS)
    _, second, third = (row for row in everything if row["keyword"] == "conference")
    first_end = next(row["end"] for row in everything if row["keyword"] == "conference")
    cooldown = (second["end"] + third["end"]) / 2 - first_end
    woken = listen(speech, *DEMO_OPTIONS, "--cooldown", cooldown, "--keep", "wakes.db")
    assert second not in woken and third in woken and {row["keyword"] for row in woken} == set(DEMO_HITS)
    assert len(kept().hits) == len(woken)


def test_a_cooldown_runs_on_between_streams_by_the_clock(model, speech, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("kwsdecode.live.cooldown.time", MagicMock(monotonic=lambda: now[0]))
    open_stream = Waking(cooldown_seconds=20).streams_of("client")
    counts = []
    for pause in (0, 5, 15):
        now[0] += pause
        counts.append(len(open_stream(Spotter(["password"], model=model)).process(speech[: 3 * RATE])))
    assert counts == [1, 0, 1]


def test_serve_keeps_each_clients_wakes_and_gives_each_a_cooldown(start, model, speech):
    options = "-k", "password", "--uri=tcp://127.0.0.1:0", "--keep", "wakes.db", "--cooldown=600"
    server = start("serve", *options, stderr=subprocess.PIPE, text=True)
    port = int(server.stderr.readline().rpartition(":")[2])
    stream = AudioStart(RATE, 2, 1), *chunks(speech[: 4 * RATE]), AudioStop()
    assert names(talk(port, *stream, *stream)) == ["password", "not-detected"]
    # This one changes its keywords on the way, and then vanishes without ending its stream.
    events = *chunks(speech[: 3 * RATE]), Detect(["try_again"]), *chunks(speech[3 * RATE :])
    assert names(talk(port, *events)) == ["password", "try_again"]
    heard_seconds = lambda: sum(sum(row[2:]) for row in kept().heard)  # noqa: E731
    wait_until(lambda: heard_seconds() == pytest.approx(8 + len(speech) / RATE, abs=0.01))
    server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate()[1]
    assert sorted(hit["keyword"] for hit in kept().hits) == ["password", "password", "try_again"]
    assert set(kept().recordings.values()) == {"client 127.0.0.1"}
    assert_clips_are_from(speech)


def serve_for_a_moment(model, zeroconf_name):
    async def serve():
        server = Server(Keywords(Spotter(["stop"], model=model), lambda: None, []), "en", 1, Waking())
        await asyncio.wait_for(server.run("tcp://127.0.0.1:0", zeroconf_name), 0.2)

    with pytest.raises(TimeoutError):
        asyncio.run(serve())


def test_the_server_is_announced_only_on_request_and_is_withdrawn(model, zeroconf, monkeypatch):
    monkeypatch.setattr(discovery, "reachable_address", lambda bound: ("192.0.2.7", bound[0][1]))
    serve_for_a_moment(model, None)
    zeroconf.assert_not_called()
    serve_for_a_moment(model, "kitchen")
    zeroconf.assert_called_once_with(interfaces=["192.0.2.7"])
    (service,) = zeroconf.return_value.__aenter__.return_value.async_register_service.await_args.args
    assert (service.type, service.name) == ("_wyoming._tcp.local.", "kitchen._wyoming._tcp.local.")
    assert service.parsed_addresses() == ["192.0.2.7"] and service.port > 0
    zeroconf.return_value.__aexit__.assert_awaited_once()
    with pytest.raises(InputError, match="cannot announce"):
        serve_for_a_moment(model, "too long " * 9)


def test_only_an_address_that_others_can_reach_is_announced(run, zeroconf):
    assert discovery.reachable_address([("::", 1, 0, 0), ("0.0.0.0", 2)]) == ("192.0.2.7", 2)
    assert discovery.reachable_address([("192.0.2.9", 3)]) == ("192.0.2.9", 3)
    for uri in ("tcp://127.0.0.1:0", f"unix://{Path('s').absolute()}"):
        status, _, error = run("serve", "-k", "stop", "--uri", uri, "--zeroconf")
        assert status == 1 and "other machines can reach" in error
    zeroconf.assert_not_called()
