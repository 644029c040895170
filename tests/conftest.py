import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

from kwsdecode import Model
from kwsdecode.audio.files import read_audio

# A shell ignores Ctrl-C in its background jobs, and the commands that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "demo/prompts.flac"


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def speech():
    """Real speech that no model was trained on, as int16. demo/README.md has its words."""
    return (read_audio(DEMO) * 32768).astype(np.int16)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "corpora/mini").is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def oracles():
    if "KWSDECODE_ORACLES" not in os.environ:
        pytest.skip("needs k2, Kaldi and pykaldi: run .ci/oracles.sh DIR and set KWSDECODE_ORACLES=DIR")
    return Path(os.environ["KWSDECODE_ORACLES"])


@pytest.fixture
def run(capsys):
    """Run the command line in this process. Returns its status, output and error text."""
    from kwsdecode.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        code = stopped.value.code
        return (1, out, f"{err}{code}\n") if isinstance(code, str) else (code, out, err)

    return run


def spot(spotter, samples, chunk_sizes=None):
    spotter.reset()
    chunks = [samples] if chunk_sizes is None else np.split(samples, np.cumsum(chunk_sizes))
    return [detection for chunk in chunks for detection in spotter.process(chunk)] + spotter.flush()


def random_lm(rng, num_units, order):
    from kwsdecode.graph.phone_lm import estimate_phone_lm

    sequences = [[*rng.integers(1, num_units, rng.integers(2, 9)).tolist(), 0] for _ in range(150)]
    return estimate_phone_lm(sequences, num_units, order)


def random_words(rng, num_units, count):
    """Each has one or two pronunciations."""
    spell = lambda: tuple(rng.integers(1, num_units, rng.integers(1, 4)).tolist())  # noqa: E731
    return [list(dict.fromkeys(spell() for _ in range(rng.integers(1, 3)))) for _ in range(count)]


def assert_same(first, second):
    assert [(d.keyword, d.start, d.end) for d in first] == [(d.keyword, d.start, d.end) for d in second]
    for name in ("score", "llr", "confidence"):
        np.testing.assert_allclose([getattr(d, name) for d in first], [getattr(d, name) for d in second], atol=1e-3)


KWSDECODE = [sys.executable, "-m", "kwsdecode"]
DEMO_KEYWORDS = ["password", "conference", "followed by", "try again"]
DEMO_OPTIONS = [f"--keyword={keyword}" for keyword in DEMO_KEYWORDS]
DEMO_HITS = ["password", "followed by", "conference", "followed by", "conference", "try again", "conference"]


def rows_of(printed):
    return [json.loads(line) for line in printed.splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def start():
    """Start the command line as another process, which is killed after the test."""
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([*KWSDECODE, *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@contextmanager
def serving(respond):
    """A URL on loopback. For each request, respond() yields the bytes to send, after which the connection drops."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                for data in respond():
                    self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/radio"
        finally:
            server.shutdown()


def encoded(samples, format, rate=16000, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, format=format, **options)
    return file.getvalue()
