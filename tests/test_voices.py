"""The bundled voice model, SpEx and SEND. The owner is the demo's reader; the other talkers are synthesised."""

import csv
import pickle

import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, DEMO_KEYWORDS, assert_same, rows_of, spot
from pyannote.database.util import load_rttm

from kwsdecode import Diariser, FrontEnd, InputError, Spotter, Voice, VoiceSpotter
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.synthesis import speak_at_random
from kwsdecode.voices.diariser import Word
from kwsdecode.voices.rttm import read_ctm

RATE, SPLIT = 16000, 7 * 16000  # the reader is enrolled on what follows the split, and tested on what comes before
SENTENCES = ["the weather will turn cold by the evening", "a small boat drifted down the river", "nobody answered"]


def synthesised(text, voice="en-us+m3"):
    return at_level(speak_at_random(text, voice, np.random.default_rng(0)), 0.1)


@pytest.fixture(scope="module")
def reader(speech):
    return Voice.record("the reader", np.array_split(speech[SPLIT:], 3))


@pytest.fixture(scope="module")
def robot():
    return Voice.record("=robot", map(synthesised, SENTENCES))


@pytest.fixture(scope="module")
def talk(speech):
    """The reader for seven seconds, then the robot, then a stranger. Each says "password"."""
    others = [synthesised("I forgot my password. Sorry about that", voice) for voice in ("en-us+m3", "en-us+f2")]
    return np.concatenate([at_level(speech[:SPLIT], 0.1), *(np.pad(x, RATE // 2) for x in others)])


@pytest.fixture
def files(reader, robot, talk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader.save("reader.voice")
    robot.save("robot.voice")
    soundfile.write("talk.wav", talk, RATE)


def test_who_said_it(reader, robot, talk):
    plain = spot(Spotter(["password"], 20), talk)
    named = spot(VoiceSpotter(["password"], 20, voices=[reader, robot]), talk)
    assert_same(plain, named)
    assert [d.speaker for d in named] == ["the reader", "=robot", None]
    assert spot(VoiceSpotter(["password"], 20, voices=[reader], only_voices=True), talk) == named[:1]
    assert not spot(VoiceSpotter(["password"], voices=[reader], only_voices=True, least_similarity=0.99), talk)


@pytest.mark.parametrize("extracts", [False, True])
def test_chunks_resets_and_copies_change_nothing(reader, talk, extracts):
    spotter = VoiceSpotter(DEMO_KEYWORDS, 20, voices=[reader], front_end=FrontEnd(voice=reader) if extracts else None)
    whole = spot(spotter, talk)
    assert len(whole) >= 3
    spotter.process(talk[:30000])
    for twin in (spotter, spotter.clone(), pickle.loads(pickle.dumps(spotter))):
        cut = spot(twin, talk, np.random.default_rng(0).integers(0, 3000, 120))
        assert_same(whole, cut)
        assert [d.similarity for d in cut] == pytest.approx([d.similarity for d in whole], abs=1e-3)
    assert_same(whole, list(spotter.process_recording(np.array_split(talk, 7))))


def test_a_reused_buffer_another_rate_and_a_second_stream(reader, talk):
    spotter, buffer = VoiceSpotter(["password"], 20, 48000, voices=[reader]), np.zeros(4800, np.float32)
    for _ in range(2):
        found = []
        for chunk in soxr.resample(talk[:SPLIT], RATE, 48000).reshape(-1, 4800):
            buffer[:] = chunk
            found += spotter.process(buffer)
        assert [d.speaker for d in found + spotter.flush()] == ["the reader"]


def test_extraction_keeps_the_enrolled_talker_in_step(reader, robot, speech):
    own = at_level(speech[:SPLIT], 0.05)
    other = np.resize(synthesised("please put all of these boxes in the garage before it starts to rain"), SPLIT) / 2
    for voice, target, rest in ((reader, own, other), (robot, other, own)):
        output = np.concatenate(list(FrontEnd(voice=voice).enhance([own + other])))
        assert 10 * np.log10(np.square(rest).sum() / np.square(output - target).sum()) > 3


@pytest.mark.parametrize("length", [0, 1, 159, 641, 5000])
def test_extraction_gives_as_many_samples_as_it_takes(reader, length):
    assert sum(map(len, FrontEnd(voice=reader).enhance([np.zeros(length, np.int16)]))) == length


def test_turns_across_blocks_and_in_any_order_of_voices(reader, robot, talk):
    long, period = np.tile(talk, 4), len(talk) / RATE
    turns = Diariser([reader, robot]).diarise(np.array_split(long, 11))[0]
    assert sorted(turns) == sorted(Diariser([robot, reader]).diarise([long])[0])
    for repeat in range(4):
        for second, name in ((1, "the reader"), (5, "the reader"), (8.2, "=robot")):
            assert [t.speaker for t in turns if t.start <= repeat * period + second <= t.end] == [name]
    assert Diariser([reader]).diarise([])[0] == Diariser([reader]).diarise([np.zeros(RATE, np.int16)])[0] == []


def test_the_commands(run, files, tmp_path):
    assert run("enroll", "me", DEMO, "--voice", "-o", "me.voice")[0] == 0
    spotting = "spot", "-k", "password", "--false-alarms-per-hour=20", "talk.wav", "--voice=me.voice"
    assert [x["speaker"] for x in rows_of(run(*spotting, "--format=jsonl")[1])] == ["me", None, None]
    assert "speaker" not in rows_of(run(*spotting[:-1], "--format=jsonl")[1])[0]
    assert len(rows_of(run(*spotting, "--format=jsonl", "--extract", "--only-voices")[1])) == 1
    table = csv.DictReader(run(*spotting, "--voice=robot.voice", "--format=csv")[1].splitlines())
    assert [row["speaker"] for row in table] == ["me", "'=robot", ""]
    assert " me " in run(*spotting)[1] and "\tme: password" in run(*spotting, "--format=audacity")[1]

    assert run("enhance", "talk.wav", "--voice", "me.voice", "-o", "me.flac")[0] == 0
    kept = soundfile.read("me.flac")[0]
    assert len(kept) == soundfile.info("talk.wav").frames and kept[:SPLIT].std() > 2 * kept[SPLIT:].std()

    (tmp_path / "talk.ctm").write_text("talk 1 1.0 0.5 password\ntalk 1 7.5 0 <sc>\ntalk 1 7.7 0.4 forgot 0.9\n")
    status, printed, _ = run("diarize", "talk.wav", "--voice=reader.voice", "--voice=robot.voice", "--words=talk.ctm")
    (tmp_path / "talk.rttm").write_text(printed)
    assert status == 0 and load_rttm("talk.rttm")["talk"].argmax() == "the_reader"
    words = [line.split()[5:8] for line in printed.splitlines() if line.startswith("LEXEME")]
    assert words == [["password", "lex", "the_reader"], ["forgot", "lex", "=robot"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spot -k stop talk.wav --only-voices", "--only-voices needs --voice"),
        ("spot -k stop talk.wav --extract --voice reader.voice --voice robot.voice", "give exactly one"),
        ("spot -k stop talk.wav --voice talk.wav", "not an enrolled voice"),
        ("spot talk.wav --enrolled reader.voice", "is an enrolled voice, not an enrolled keyword"),
        ("spot -k stop talk.wav --voice reader.voice --least-similarity 50", "from -1 to 1"),
        ("spot -k stop talk.wav --front-end talk.wav", "not a front end"),
        ("enroll me talk.wav -o me.voice", "is made with --voice"),
        ("enroll me silence.wav --voice -o me.voice", "silence.wav: it is silent"),
        ("enhance talk.wav -o out.wav", "give exactly one"),
        ("enhance talk.wav --voice reader.voice -o ./talk.wav", "is an input"),
        ("enhance absent.wav --voice reader.voice -o silence.wav --force", "absent.wav"),
        ("diarize talk.wav --voice reader.voice --words other.ctm", "no words for the recording 'talk'"),
    ],
)
def test_refusals_lose_nothing(run, files, tmp_path, line, message):
    soundfile.write("silence.wav", np.zeros(RATE), RATE)
    (tmp_path / "other.ctm").write_text("other 1 0 1 word\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, error = run(*line.split())
    assert status == 1 and message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_clip_of_someone_else_gets_a_warning(speech, caplog):
    Voice.record("me", [*np.array_split(speech, 4), synthesised(SENTENCES[0])])
    assert [record.getMessage()[:13] for record in caplog.records] == ["clip 5 sounds"]


def test_ctm_as_people_save_it(tmp_path):
    text = "\ufeff;; a comment\r\n\r\na\tA\t2.0\t0.5\tlater\t0.9\r\na A 0 0 <SC>\r\nb 1 0 1 x\r\n a A 1 .25 née \r\n"
    (path := tmp_path / "a.ctm").write_bytes(text.encode())
    assert read_ctm(path) == {"a": [Word("née", 1, 1.25, True), Word("later", 2, 2.5)], "b": [Word("x", 0, 1)]}
    for line in ("a 1 1,5 0,2 word", "a 1 nan 1 word", "a 1 1 -1 word", "a 1 1 word"):
        path.write_text(f"a 1 0 1 fine\n{line}\n")
        with pytest.raises(InputError, match="line 2"):
            read_ctm(path)
