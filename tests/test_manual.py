"""Every command and Python example in the manual runs, page by page, in a folder that holds the files that it names."""

import os
import re
import shlex
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from conftest import ROOT, encoded, serving
from manual_files import RATE, SPEECH, VARIABLES, provide

from kwsdecode.cli import parse

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/*.md"))]
# The options of kwsdecode's commands and of the recipes are still checked in these.
CANNOT_RUN = {
    r"kwsdecode listen": "needs a microphone",
    r"^recipes/|kwsdecode (train|adapt) |--flat-start": "trains for minutes or hours; .ci runs the smoke recipes",
    r"extract-words aligned_sw": "needs the output of a flat start",
    r"--front-end exp/": "needs a front end that a recipe has trained",
    r"^dask |--scheduler": "needs a cluster; test_cluster.py starts one",
    r"local/decode_with_kaldi": "needs Kaldi or pykaldi; tests/oracles runs it",
    r"^(python )?local/": "measures a published table, on a benchmark that must be downloaded",
    r"^(pip|make|git) ": "installs or tests the project; .ci/run does so",
}
PROGRAMS = r"kwsdecode|recipes/\S+|local/\S+|python|pip|make|git|dask|torchrun|arecord|sqlite3"
COMMAND = re.compile(rf"(\w+=\S+ +)*({PROGRAMS})( |$)")
OUTPUT_OPTIONS = {"-o", "--output", "--db", "--database", "--plot", "--cut", "--save", "--clips", "--supercut", ">"}
URL = re.compile(r"\b(https?|rtsps?|rtmps?)://[^\s\"']+")
# Stand-ins for the programs that the examples use beside kwsdecode.
PRELUDE = """
set -o pipefail
kwsdecode() { "$PYTHON" -m kwsdecode "$@"; }
arecord() { cat microphone.raw; }
sqlite3() { "$PYTHON" -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))' "$@"; }
"""


def examples(page):
    """Each is ("python", code) or ("shell", command), in the page's order."""
    text = (ROOT / page).read_text()
    for block in re.finditer(r"^```(\w*)\n(.*?)^```|^    ((?:[^\n]*\\\n)*[^\n]*)", text, re.DOTALL | re.MULTILINE):
        language, fenced, indented = block.groups()
        if language == "python":
            yield "python", fenced
            continue
        for line in (fenced or indented or "").replace("\\\n", " ").splitlines():
            line = line.strip().removeprefix("$ ")
            if COMMAND.match(line) or re.search(r"(\||&&) *kwsdecode ", line):
                yield "shell", line


def is_runnable(command):
    return not any(re.search(pattern, command) for pattern in CANNOT_RUN)


def simple_commands(line):
    """The words of each part of a pipeline or an && list."""
    parts = [[]]
    for word in shlex.split(line, comments=True):
        if word in ("|", "&&", "&"):
            parts.append([])
        else:
            parts[-1].append(word)
    return [words for words in parts if words]


@pytest.mark.parametrize("page", PAGES)
def test_every_option_that_the_manual_shows_exists(page):
    for words in (words for kind, line in examples(page) if kind == "shell" for words in simple_commands(line)):
        if ">" in words:
            words = words[: words.index(">")]
        if words[0].startswith("recipes/"):  # a recipe reads its options in order, and stops at --help
            subprocess.run([ROOT / words[0], *words[1:], "--help"], check=True, stdout=subprocess.DEVNULL)
        elif (
            "kwsdecode" in words and words[0] in ("kwsdecode", "torchrun") and words[-1] not in ("--help", "--version")
        ):
            assert callable(parse(words[words.index("kwsdecode") + 1 :]).run)


def test_the_examples_are_found_and_each_excuse_is_needed():
    found = [example for page in PAGES for example in examples(page)]
    commands = [line for kind, line in found if kind == "shell"]
    assert len(found) - len(commands) >= 4 and sum(map(is_runnable, commands)) >= 40
    assert [pattern for pattern in CANNOT_RUN if not any(re.search(pattern, line) for line in commands)] == []


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("microphone.raw").write_bytes(SPEECH.tobytes())
    namespace = dict(VARIABLES)
    with serving(lambda: [encoded(SPEECH, "MP3", RATE)]) as station:
        for kind, text in examples(page):
            if kind == "python":
                run_python(URL.sub(station, text), namespace)
            elif is_runnable(text):
                run_shell(URL.sub(station, text))


def run_python(code, namespace):
    saved = re.findall(r'\.save\("(.*?)"', code)
    for name in re.findall(r'"(.*?)"', code):
        if name not in saved:
            provide(name, is_for_enrolment=False)
    exec(code, namespace)


def run_shell(line):
    parts = simple_commands(line)
    written = {name for words in parts for option, name in pairwise(words) if option in OUTPUT_OPTIONS}
    for words in parts:
        for name in words[1:]:
            if name not in written:
                provide(name, is_for_enrolment="enroll" in words)
    if parts[0][:2] == ["kwsdecode", "serve"]:
        run_server(parts[0])
        return
    line = line.replace("kwsdecode monitor", "kwsdecode monitor --once")
    environment = os.environ | {"PYTHON": sys.executable}
    ended = subprocess.run(["bash", "-c", PRELUDE + line], env=environment, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, f"{line}\n{ended.stderr}"


def run_server(words):
    """On a free loopback port, whatever the example says, until it announces its address."""
    command = [sys.executable, "-m", *words, "--uri=tcp://127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        announcement = server.stderr.readline()
        server.send_signal(signal.SIGTERM)
    assert "tcp://127.0.0.1:" in announcement, f"{shlex.join(words)}\n{announcement}"
