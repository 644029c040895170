"""Report a model on the search benchmark, beside transcribing and grepping. Nothing is trained or calibrated on this.

BENCHMARK is the folder with the benchmark's own search.py, which builds and scores the sets.
Figures go to exp/results. WORK keeps the recordings and the transcripts between runs.
"""

import argparse
import json
import math
import runpy
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from reporting import save

from kwsdecode import Model, Spotter
from kwsdecode.runtime.second_pass import WindowListener

SETS = ("read", "phone", "interviews")
SWEEP_RATE = 15
DEFAULT_SCORE = -math.log10(0.5)
PEER_SETS = ("interviews",)  # Whisper would take half an hour on each of the others


def built(args: argparse.Namespace, name: str) -> Path:
    folder = args.work / name
    if not (folder / "keywords.txt").exists():
        build = [sys.executable, args.benchmark / "search.py", "build", name, folder, "--clones", args.clones]
        subprocess.run(build, check=True)
    return folder


def audio_seconds(folder: Path) -> float:
    return sum(soundfile.info(path).duration for path in folder.glob("wav/*.wav"))


def spotted(folder: Path, measure, **options) -> dict:
    """One decode serves every rate, as a stricter rate gives a subset of the detections."""
    spotter = Spotter((folder / "keywords.txt").read_text().split(), SWEEP_RATE, **options)
    began = time.process_time()
    detections = [
        {"file": path.name, "keyword": detection.keyword, "score": detection.score}
        for path in sorted(folder.glob("wav/*.wav"))
        for detection in spotter.process_file(path)
    ]
    speed = audio_seconds(folder) / (time.process_time() - began)
    swept = measure(folder, detections)
    by_default = measure(folder, [detection for detection in detections if detection["score"] >= DEFAULT_SCORE])
    return {name: round(float(swept[name]), 1) for name in ("miss@0.5", "miss@0.1")} | as_run(by_default, speed)


def grepped(folder: Path, measure, peer_python: Path) -> dict:
    transcripts = folder / "whisper.json"
    if not transcripts.exists():
        command = [peer_python, Path(__file__).with_name("peers") / "transcribe.py", folder / "wav"]
        transcripts.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    heard = json.loads(transcripts.read_text())
    keywords = set((folder / "keywords.txt").read_text().split())
    found = [
        {"file": file, "keyword": word, "score": 1}
        for file, words in heard["words"].items()
        for word in keywords.intersection(words)
    ]
    return as_run(measure(folder, found), audio_seconds(folder) / heard["cpu_seconds"])


def as_run(figures: dict, speed: float) -> dict:
    missed, false_alarms = round(float(figures["miss"]), 1), round(figures["fa/h"], 2)
    return {"missed by default": missed, "FA/h by default": false_alarms, "audio s per CPU s": round(speed)}


def search(args: argparse.Namespace, measure) -> list:
    rows = []
    for name in SETS:
        folder = built(args, name)
        rows.append(("kwsdecode", name, spotted(folder, measure)))
        rows.append(("kwsdecode, --second-pass none", name, spotted(folder, measure, second_pass="none")))
        if name in PEER_SETS:
            rows.append(("Whisper base and grep", name, grepped(folder, measure, args.peer_python)))
    return rows


def ablation(args: argparse.Namespace, measure) -> list:
    """On the interviews, which are the one set that settings may be chosen on. Each row adds to the one before."""
    model = Model.load()
    listener = model.second_pass.listener
    as_listed = WindowListener(listener.encoder, listener.filler, np.eye(len(listener.variations), dtype=np.float32))
    earlier = Model.load(args.earlier_model)
    gates = {name: earlier.decoding[name] for name in ("keyword_beam", "least_llr", "least_sum")}
    systems = {
        "the model of release 0.2.0": {"model": earlier},
        "retrained on real conditions": {"second_pass": "none", "settings": gates | {"shortfall_weight": None}},
        "no hard gates": {"second_pass": "none"},
        "the second pass, listed pronunciations only": {
            "model": replace(model, second_pass=replace(model.second_pass, source=as_listed))
        },
        "pronunciations as they are said (the default)": {},
        "doubtful_scores=[-8, 8]": {"settings": {"doubtful_scores": (-8, 8)}},
    }
    folder = built(args, "interviews")
    return [(name, "interviews", spotted(folder, measure, **options)) for name, options in systems.items()]


if __name__ == "__main__":
    reports = {"search": search, "ablation": ablation}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", type=Path, metavar="BENCHMARK")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("report", choices=reports)
    parser.add_argument("--clones", type=Path, help="the repositories that the interviews are first built from")
    parser.add_argument("--peer-python", type=Path, help="for `search`: a Python with local/peers/requirements.txt")
    parser.add_argument("--earlier-model", type=Path, help="for `ablation`: kwsdecode/pretrained of release 0.2.0")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.benchmark))
    scorer = runpy.run_path(str(arguments.benchmark / "search.py"))["measure"]
    save(arguments.report, reports[arguments.report](arguments, scorer))
