"""`kwsdecode serve`, through the wyoming package's own client."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from argparse import ArgumentParser

import numpy as np
import pytest
import soxr
from conftest import DEMO_HITS, DEMO_KEYWORDS, KWSDECODE, ROOT, spot
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.wake import Detect

from kwsdecode import Spotter, Voice
from kwsdecode.cli import detector
from kwsdecode.cli.live import followed_keywords
from kwsdecode.live.history import record_of, remember
from kwsdecode.live.server import Server
from kwsdecode.live.session import Session
from kwsdecode.live.stream import LiveStream

MOST_CLIENTS = 110


@pytest.fixture(scope="module", autouse=True)
def state_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    (path := tmp_path_factory.mktemp("server") / "keywords.txt").write_text("\n".join(DEMO_KEYWORDS))
    return path


@pytest.fixture(scope="module")
def port(listing):
    options = "--keywords", listing, "--uri=tcp://127.0.0.1:0", f"--most-clients={MOST_CLIENTS}"
    with subprocess.Popen([*KWSDECODE, "serve", *options], stderr=subprocess.PIPE, text=True) as server:
        yield int(server.stderr.readline().rpartition(":")[2])
        server.kill()
        assert "Traceback" not in server.stderr.read()


def chunks(samples, rate=16000, width=2, channels=1, size=2048):
    data = samples.tobytes()
    return [AudioChunk(rate, width, channels, data[at : at + size]) for at in range(0, len(data), size)]


async def converse(port, events, seconds_each=0.0):
    """Send these, or call them, and return every answer."""
    async with AsyncTcpClient("127.0.0.1", port) as client:
        began, answers = time.monotonic(), []
        for count, event in enumerate([*events, Ping()]):
            await asyncio.sleep(began + count * seconds_each - time.monotonic())
            await (event() if callable(event) else client.write_event(event.event()))
        while (answer := await asyncio.wait_for(client.read_event(), 30)) and answer.type != "pong":
            answers.append(answer)
        return answers


def names(answers):
    return [answer.data.get("name", answer.type) for answer in answers]


def talk(port, *events):
    return asyncio.run(converse(port, events))


def test_it_listens_on_loopback_by_default(run):
    assert "tcp://127.0.0.1:10400" in " ".join(run("serve", "--help")[1].split())


def test_it_describes_its_keywords_and_finds_them(port, model, speech):
    info, *found = talk(port, Describe(), Detect(), AudioStart(16000, 2, 1, 5000), *chunks(speech), AudioStop())
    assert [each.name for each in Info.from_event(info).wake[0].models] == DEMO_KEYWORDS
    expected = spot(Spotter(DEMO_KEYWORDS, model=model), speech)
    assert [(e.data["name"], e.data["timestamp"]) for e in found] == [
        (d.keyword, 5000 + round(d.end * 1000)) for d in expected
    ]


def test_any_typed_name_in_any_form_of_audio(port, speech):
    wide = np.repeat(soxr.resample(speech, 16000, 44100).astype(np.int32) << 16, 2)
    first = Detect(["Thank_you"]), *chunks(wide, 44100, 4, 2, size=100001), AudioStop()
    second = Detect(["umbrella"], {"id": 7}), AudioStart(16000, 2, 1), *chunks(speech), AudioStop()
    answers = talk(port, *first, *second)
    assert names(answers) == ["Thank_you", "not-detected"] and answers[1].data["context"] == {"id": 7}


def test_keywords_change_while_a_stream_runs(port, listing, speech):
    async def edit():
        for text in ("пароль", "try again"):  # the first is refused, and harms nothing
            listing.write_text(text)
            await asyncio.sleep(1.3)

    audio = chunks(speech)
    try:
        answers = talk(
            port,
            Detect(["password"]),
            *audio[:40],
            Detect(["followed by"]),
            *audio[40:120],
            edit,
            Detect(),
            *audio[120:],
        )
        assert names(answers) == ["password", "followed by", "followed by", "try again"]
    finally:
        listing.write_text("\n".join(DEMO_KEYWORDS))
        time.sleep(1.3)


def test_a_change_at_any_moment_neither_loses_nor_doubles_a_keyword(model, speech):
    spotters = [Spotter(keywords, model=model) for keywords in (DEMO_KEYWORDS, [*DEMO_KEYWORDS, "umbrella"])]
    stream, found = LiveStream(spotters[0]), []
    for count, chunk in enumerate(np.array_split(speech, 150)):
        found += stream.process(chunk) + stream.switch_to(spotters[count % 2])
    expected = [(d.keyword, pytest.approx(d.end)) for d in spot(spotters[0], speech)]
    assert [(d.keyword, d.end) for d in found + stream.flush()] == expected


def header(type, **fields):
    return json.dumps({"type": type, **fields}).encode() + b"\n"


BAD_MESSAGES = {
    b"GET / HTTP/1.1\r\n\r\n": "not JSON",
    b"[1]\n": "malformed",
    b"[" * 60000 + b"\n": "malformed",
    b"x" * 100000: "first line is longer",
    header("audio-chunk", payload_length=10**12): "longer than",
    header("audio-chunk", data={"rate": 16000}): "malformed",
    header("audio-start", data={"rate": 1, "width": 2, "channels": 1}): "sample rate",
    header("audio-start", data={"rate": 16000, "width": 2, "channels": 0}): "channels",
    header("detect", data={"names": ["пароль"]}): "cannot pronounce",
    header("detect", data={"names": ["stop"] * 101}): "at most 100",
    header("detect", data={"names": "stop"}): "list of texts",
}


def refusal(port, message):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(message)
        return connection.makefile("rb").read().decode()


def test_a_hundred_streams_in_real_time_beside_bad_clients(port, speech):
    def misbehave():
        with (
            socket.create_connection(("127.0.0.1", port)) as stalled,
            socket.create_connection(("127.0.0.1", port)) as deaf,
        ):
            stalled.sendall(header("audio-chunk", payload_length=2048) + b"\0")
            deaf.sendall(header("describe") * 2000)
            with socket.create_connection(("127.0.0.1", port)) as vanished:
                vanished.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, np.int32([1, 0]).tobytes())
                vanished.sendall(header("audio-chunk", payload_length=2048))
            answers = {cause: refusal(port, message) for message, cause in BAD_MESSAGES.items()}
            time.sleep(3)
        return answers

    async def everyone():
        events = [AudioStart(16000, 2, 1), *chunks(speech[: 7 * 16000]), AudioStop()]
        return await asyncio.gather(asyncio.to_thread(misbehave), *(converse(port, events, 0.064) for _ in range(100)))

    refusals, *streams = asyncio.run(everyone())
    assert all('"error"' in answer and cause in answer for cause, answer in refusals.items())
    assert [names(answers) for answers in streams] == [DEMO_HITS[:4]] * 100


def test_one_client_too_many_is_told(port):
    connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(MOST_CLIENTS)]
    assert f"at most {MOST_CLIENTS} clients" in refusal(port, header("describe"))
    for connection in connections:
        connection.close()
    time.sleep(0.3)
    assert names(talk(port, Describe())) == ["info"]


def test_a_detection_names_its_speaker(start, speech, tmp_path):
    Voice.record("Allison", [speech[7 * 16000 :]]).save(tmp_path / "a.voice")
    options = "-k", "password", "--voice", tmp_path / "a.voice", "--uri=tcp://127.0.0.1:0"
    port = int(start("serve", *options, stderr=subprocess.PIPE, text=True).stderr.readline().rpartition(":")[2])
    answers = asyncio.run(converse(port, [*chunks(speech[: 5 * 16000]), AudioStop()]))
    assert [(answer.data["name"], answer.data["speaker"]) for answer in answers] == [("password", "Allison")]


@pytest.fixture
def served(tmp_path, speech):
    """Returns a function that saves the keyword file, and gives what a client that asks for some names then hears."""
    (path := tmp_path / "served.txt").write_text("password\nfollowed by | rate=1e-300")
    detector.add_detector(parser := ArgumentParser())
    keywords = followed_keywords(parser.parse_args(["--keywords", str(path)]))

    async def converse(asked):
        session = Session(keywords, "en")
        events = Detect(asked), *chunks(speech[:64000]), AudioStop()
        return [answer for event in events for answer in await session.answer(event.event())]

    def served(text, *asked):
        if text is not None:
            path.write_text(text)
            keywords.refresh()
            keywords.refresh()  # the file has now stayed the same for one look
        return names(asyncio.run(converse(list(asked))))

    return served


def test_a_name_in_another_spelling_is_the_same_keyword_at_the_same_rate(served):
    assert served(None, "PassWord", "Followed_By") == ["PassWord"]
    assert served("followed by", "Followed_By") == ["Followed_By"]


def test_a_deleted_keyword_wakes_no_more_until_it_is_back(served):
    assert served("followed by", "Password", "followed by") == ["followed by"]
    assert served(None, "password") == served("# none today") == served(None, "followed by") == ["not-detected"]
    assert served("password", "password") == ["password"]


def test_a_deleted_keyword_stays_deleted_after_a_restart(run, tmp_path, monkeypatch):
    meant = []

    async def ask(server, *_):
        meant.append(list(server._keywords.meant_by(["Pound_Key", "umbrella"])))

    monkeypatch.setattr(Server, "run", ask)
    for text in ("stop\npound key", "stop", "pound key"):
        (tmp_path / "keywords.txt").write_text(text)
        run("serve", "--keywords", tmp_path / "keywords.txt")
    assert meant == [["pound key", "umbrella"], ["umbrella"], ["pound key", "umbrella"]]


def test_served_keywords_of_version_1_are_read(tmp_path):
    (record := record_of(tmp_path / "keywords.txt")).parent.mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests/formats/served1.json", record)
    assert remember(tmp_path / "keywords.txt", ["go"]) == {"go", "hey robot", "stop"}


def test_no_failure_in_an_edited_file_ends_the_server(served, monkeypatch):
    monkeypatch.setattr(detector, "make_spotter", lambda _: {}["a fault in the graph"])
    assert served("anything") == ["password"]
