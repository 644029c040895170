"""The files that the manual's examples name, made from the demo recording. A name's form says what it holds."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from conftest import DEMO, ROOT

from kwsdecode import Enrolment, Model, Spotter, Voice
from kwsdecode.archive.review import Review
from kwsdecode.audio.fbank import fbank
from kwsdecode.cli import main

RATE = 16000
SPEECH = soundfile.read(DEMO, dtype="int16")[0]
FIRST_PROMPT = SPEECH[: int(3.4 * RATE)]
TRANSCRIPT = "please enter your password followed by the pound key"
# Five takes of "password", at different levels.
TAKES = [(SPEECH[int(0.7 * RATE) : int(1.55 * RATE)] * gain).astype(np.int16) for gain in (1, 0.9, 0.8, 0.7, 0.6)]
CHUNKS = [SPEECH[start : start + 1280] for start in range(0, len(SPEECH), 1280)]

# What the Python examples take as given.
VARIABLES = {
    "Spotter": Spotter,
    "chunks": CHUNKS,
    "blocks": CHUNKS,
    "clips": TAKES,
    "samples": SPEECH,
    "keywords": ["password"],
    "feature_chunks": np.split(fbank(SPEECH)[:90], 3),
}
TEXTS = {
    r".*\.kwlist\.xml": '<kwlist compareNormalize="lowercase"><kw kwid="1"><kwtext>password</kwtext></kw></kwlist>',
    r".*\.ecf\.xml": '<ecf><excerpt audio_filename="talk" channel="1" tbeg="0" dur="15" source_type="bnews"/></ecf>',
    r".*\.rttm": "LEXEME talk 1 0.78 0.72 password lex allison <NA>",
    r".*\.ctm": "talk 1 0.78 0.72 password",
    r".*wav\.scp": f"talk {DEMO}",
    r"(mine|.*lexicon.*)\.txt": "nginx EH N JH IH N EH K S",
    r".*\.txt": "password\nconference",
}


def provide(name, is_for_enrolment):
    """Make the file or folder `name` in the working directory, if it is missing and has a known form."""
    path = Path(name)
    if path.exists() or path.is_absolute() or ".." in path.parts or not re.fullmatch(r"[\w./-]+", name):
        return
    if len(path.parts) > 1 and (ROOT / path).exists():
        Path(path.parts[0]).symlink_to(ROOT / path.parts[0])
        return
    if path.suffix or name.endswith("/"):
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".wav", ".flac", ".mp3", ".ogg"):
        soundfile.write(path, TAKES[0] if is_for_enrolment else SPEECH, RATE)
    elif path.suffix == ".kw":
        Enrolment.record(path.stem, TAKES).save(path)
    elif path.suffix == ".voice":
        Voice.record(path.stem, [SPEECH]).save(path)
    elif path.suffix == ".db":
        _run("monitor", "-k", "conference", "--once", DEMO, "--db", path)
    elif path.name == "marks.json":
        _write_marks(path)
    elif re.fullmatch(r"(\w+_|.+/)model", name):
        path.mkdir(parents=True)
        replace(Model.load(), keywords=("password",) if "trained" in path.parts else ()).save(path)
    elif name.endswith("/"):
        _make_folder(path, is_for_enrolment)
    elif text := next((text for pattern, text in TEXTS.items() if re.fullmatch(pattern, name)), None):
        path.write_text(f"{text}\n")


def _make_folder(path, is_for_enrolment):
    path.mkdir()
    if is_for_enrolment or path.name == "said":
        for number, take in enumerate(TAKES):
            soundfile.write(path / f"{number}.wav", take, RATE)
    elif path.name == "clips":  # a subfolder for each class
        for label in ("yes", "no"):
            _make_folder(path / label, is_for_enrolment=True)
    else:
        soundfile.write(path / "talk.wav", FIRST_PROMPT, RATE)
        (path / "talk.txt").write_text(TRANSCRIPT)


def _write_marks(path):
    """Every hit of a database that the page has named, marked wrong."""
    if not any(Path().glob("*.db")):
        provide("hits.db", is_for_enrolment=False)
    review = Review.read(min(Path().glob("*.db")))
    hits = [hit | {"mark": "wrong"} for hit in review.hits]
    marks = {"format_version": 2, "database": review.database_id, "speech_hours": review.speech_hours, "hits": hits}
    path.write_text(json.dumps(marks))


def _run(*arguments):
    try:
        main(list(map(str, arguments)))
    except SystemExit as stopped:
        assert stopped.code == 0
