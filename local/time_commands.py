"""Every command and API call on a small and a large input, for report_speed.py. A command that it lacks is an error."""

import asyncio
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import soundfile
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.ping import Ping

from kwsdecode import Diariser, Enrolment, FrontEnd, Model, Spotter, Voice, VoiceSpotter
from kwsdecode.cli import catalogue

CONF = Path(__file__).parent.parent / "conf"
SIZES = {"small": (5, 100, 2), "large": (1200, 1000, 5)}  # seconds of audio, synthesised utterances, enrolment clips
UNTIMED = {"download", "label", "listen"}  # the network's pace, Whisper's, and the microphone's
LANG = "--lang lang --lm lm"
ALIGNED = "features --alignments aligned"
FEW_STEPS = "--set steps=20 --set batch_seconds=20"
NOISE = "--set augment.noise_clips=1"
CLIPS = f"--words word_clips --test-words word_clips --test-speech {ALIGNED}"
TALKERS = f"{FEW_STEPS} {NOISE} --speech {ALIGNED} --test held_out"
NAMING = ("check", "--alone", "--flat-start", "--voice", "--extract")
LINES = f"""
spot --keywords keywords.txt audio/a.wav
check --keywords keywords.txt
enroll word clips -o word.kw
enroll person clips --voice -o person.voice
spot --keywords keywords.txt --voice person.voice audio/a.wav
spot --keywords keywords.txt --extract --voice person.voice audio/a.wav
enhance audio/a.wav --voice person.voice -o enhanced.wav
diarize audio/a.wav --voice person.voice
evaluate -k alexa --positives clips --negatives audio -o evaluation
calibrate --keywords keywords.txt audio -o calibrated
profile audio/a.wav
onnx -o onnx
index audio -o index
search index --keywords keywords.txt
monitor audio --keywords keywords.txt --once
report hits.db
score --ecf ecf.xml --rttm words.rttm --kwlist terms.xml --kwslist found.xml
graph --keywords keywords.txt -o graph
log-likelihoods audio/a.wav -o a.ark
adapt -k alexa --recordings clips --set synthesised=0 --set steps=5 -o adapted
synthesise {CONF}/smoke/words.txt --utterances COUNT -o corpus
synthesise {CONF}/smoke/foreign.txt --alone --utterances 3COUNT -o words
data check words
prepare corpus --dev-share 0.3 -o manifests
lang -o lang
features manifests/train.jsonl.gz -o features
features manifests/dev.jsonl.gz -o held_out
phone-lm features --lang lang -o lm
align features held_out -o aligned
align corpus --flat-start {FEW_STEPS} {NOISE} -o flat
extract-words aligned --speech features --set audio_format=wav -o word_clips
train {ALIGNED} {LANG} --config {CONF}/smoke/tdnnf.yaml {FEW_STEPS} -o weights
export weights {LANG} -o exported
train-verifier {ALIGNED} --config {CONF}/smoke/verifier.yaml --set hours=0.1 --set epochs=5 -o verified
fit-calibration {ALIGNED} --config {CONF}/smoke/calibration.yaml -o fitted
add-encoder {ALIGNED} --held-out features --config {CONF}/smoke/encoder.yaml -o encoded
test-set {ALIGNED} --lang lang --keywords 20 -o test
decode test --system ours -o decoded
det decoded -o det
sweep grid.yaml {ALIGNED} {LANG} -o points
sweep-report grid.yaml {LANG} --points points --test-set test --speech features -o swept
compare-embeddings {CONF}/embeddings/06_triplet.yaml {FEW_STEPS} {NOISE} {CLIPS} -o embeddings
compare-qbe {CONF}/qbe/1_dtw_mfcc.yaml --corpus words --monolingual flat --multilingual flat -o qbe
prepare-wake-word --corpus words -k bolaki --negatives features --set training_rooms=2 --set test_rooms=2 -o wake
compare-wake-words {CONF}/wake_word/best.yaml {FEW_STEPS} {NOISE} --data wake -o wake_models
compare-commands {CONF}/commands/tiny_cnn.yaml {FEW_STEPS} --corpus words -o command_models
compare-voice-models {CONF}/target_speaker/voice.yaml {TALKERS} -o voices
compare-front-ends {CONF}/target_speaker/front_ends/4_spex.yaml {TALKERS} --hearings 1 -o front_ends
compare-diarisers {CONF}/target_speaker/diarisers/2_cosine.yaml {TALKERS} --conversations 5 -o diarisers
join-results voices/report/results.json diarisers/report/results.json -o joined
"""

Timing = tuple[str, float]


def run(*arguments: str | Path, cwd: Path | None = None) -> str:
    command = [Path(sys.executable).with_name("kwsdecode"), *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, arguments))}: {done.stderr}")
    return done.stdout


def lay_out(recordings: Path, seconds: int, utterances: int, clips: int, folder: Path) -> None:
    for name in ("audio", "clips"):
        (folder / name).mkdir(parents=True)
    soundfile.write(
        folder / "audio/a.wav", soundfile.read(recordings / "wav/00.wav", seconds * 16000, dtype="int16")[0], 16000
    )
    for clip in sorted(recordings.glob("enrol/alexa/*"))[:clips]:
        (folder / "clips" / clip.name).symlink_to(clip.absolute())
    terms = range(utterances * 20)  # each is said once and found once
    kwlist = "".join(f'<kw kwid="{n}"><kwtext>w{n}</kwtext></kw>' for n in terms)
    hit = '<kw file="a" channel="1" tbeg="{0}" dur="1" score="1" decision="YES"/>'
    found = '<detected_kwlist kwid="{0}">' + hit + "</detected_kwlist>"
    files = {
        "keywords.txt": (recordings / "keywords.txt").read_text(),
        "grid.yaml": "training: {steps: 20, batch_seconds: 20, augment: {noise_clips: 1}}\ngrid: [network.width: 32]",
        "ecf.xml": f'<ecf><excerpt audio_filename="a" channel="1" tbeg="0" dur="{len(terms)}"/></ecf>',
        "words.rttm": "".join(f"LEXEME a 1 {n} 1 w{n} lex s <NA>\n" for n in terms),
        "terms.xml": f"<kwlist>{kwlist}</kwlist>",
        "found.xml": f"<kwslist>{''.join(map(found.format, terms))}</kwslist>",
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def commands(utterances: int, folder: Path) -> Iterator[Timing]:
    for line in LINES.replace("3COUNT", str(utterances + 200)).replace("COUNT", str(utterances)).strip().splitlines():
        words, began = shlex.split(line), time.perf_counter()
        run(*words, cwd=folder)
        yield (
            " ".join([words[0], *(w for w in words[1:] if w in NAMING)]),
            time.perf_counter() - began,
        )


def served(folder: Path) -> Timing:
    """One client sends the audio as fast as it can, in Home Assistant's 64 ms chunks."""

    async def converse(port: int) -> None:
        async with AsyncTcpClient("127.0.0.1", port) as client:
            for event in [
                *(AudioChunk(16000, 2, 1, data[at : at + 2048]) for at in range(0, len(data), 2048)),
                AudioStop(),
                Ping(),
            ]:
                await client.write_event(event.event())
            while (await client.read_event()).type != "pong":
                pass

    data = soundfile.read(folder / "audio/a.wav", dtype="int16")[0].tobytes()
    command = [
        sys.executable,
        "-m",
        "kwsdecode",
        "serve",
        "--keywords",
        folder / "keywords.txt",
        "--uri=tcp://127.0.0.1:0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        port, began = int(server.stderr.readline().rpartition(":")[2]), time.perf_counter()
        asyncio.run(converse(port))
        server.kill()
    return "serve, once started", time.perf_counter() - began


def calls(folder: Path) -> Iterator[Timing]:
    keywords, samples = (
        (folder / "keywords.txt").read_text().splitlines(),
        soundfile.read(folder / "audio/a.wav", dtype="int16")[0],
    )
    spotter, enrolment = Spotter(keywords), Enrolment.load(folder / "word.kw")
    voice = Voice.load(folder / "person.voice")
    for name, call in {
        "Model.load()": Model.load,
        "Spotter(keywords)": lambda: Spotter(keywords),
        "Spotter(enrolled=...)": lambda: Spotter(enrolled=[enrolment]),
        "Spotter.process()": lambda: spotter.process(samples),
        "Spotter.flush(), reset() and clone()": lambda: (spotter.flush(), spotter.reset(), spotter.clone()),
        "Spotter.with_keywords()": lambda: spotter.with_keywords(["weather"]),
        "Spotter.process_file()": lambda: spotter.process_file(folder / "audio/a.wav"),
        "Voice.record()": lambda: Voice.record("person", sorted((folder / "clips").iterdir())),
        "VoiceSpotter(voices=...).process()": lambda: VoiceSpotter(keywords, voices=[voice]).process(samples),
        "FrontEnd().enhance()": lambda: list(FrontEnd(voice=voice).enhance([samples])),
        "Diariser().diarise()": lambda: Diariser([voice]).diarise([samples]),
        "Enrolment.record()": lambda: Enrolment.record("word", sorted((folder / "clips").iterdir())),
    }.items():
        began = time.perf_counter()
        call()
        yield name, time.perf_counter() - began


def time_commands(recordings: Path, scratch: Path) -> list[tuple[str, str, dict]]:
    listed = set(catalogue.MODULES)
    if missing := listed - UNTIMED - {"serve", *(line.split()[0] for line in LINES.strip().splitlines())}:
        sys.exit(f"add these commands to {__file__}: {', '.join(sorted(missing))}")
    rows = []
    for size, (seconds, utterances, clips) in SIZES.items():
        lay_out(recordings, seconds, utterances, clips, folder := scratch / size)
        timings = [*commands(utterances, folder), served(folder), *calls(folder)]
        rows += [(f"`{name}`", size, {"seconds": round(took, 2)}) for name, took in timings]
    return rows
