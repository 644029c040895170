"""Report a model on the wake-word yardstick, beside its peers. For reporting only: nothing is tuned on this.

BENCHMARK is the folder with the yardstick's own yardstick.py, which builds and scores the recordings, and peers.py.
Figures go to exp/results. WORK keeps the recordings, peers' detections and adapted models between runs.
"""

import argparse
import csv
import json
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr
from reporting import PEERS, RESULTS, SWEEP_RATE, Yardstick, kwsdecode, run_report, save

from kwsdecode import Model, Spotter
from kwsdecode.scoring.report import plot_det
from kwsdecode.storage import read_jsonl, replacing


def peers(yardstick: Yardstick, args: argparse.Namespace) -> None:
    """Run peers at the other noise levels. The benchmark has their stored runs for 10 dB."""
    for peer in args.peers:
        for snr in (5, 30):
            if not yardstick.peer_file(peer, snr).exists():
                arguments = peer, yardstick.folder(snr) / "keywords.txt", *yardstick.recordings(snr)
                with replacing(yardstick.peer_file(peer, snr)) as temporary, temporary.open("w") as output:
                    subprocess.run(
                        [args.peer_python, yardstick.benchmark / "peers.py", *arguments], stdout=output, check=True
                    )


def accuracy(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """A peer that has not been run at a noise level keeps the row that it has."""
    rows, curves, earlier = [], {}, json.loads((RESULTS / "accuracy.json").read_text())["rows"]
    for snr in (10, 30, 5):
        runs = {"kwsdecode, typed": yardstick.spot(snr, SWEEP_RATE)}
        files = {name: yardstick.peer_file(peer, snr) for peer, name in PEERS.items()}
        runs |= {name: read_jsonl(file) for name, file in files.items() if file.exists()}
        for name, detections in runs.items():
            rows.append((name, f"{snr} dB", yardstick.metrics(snr, detections, calibrated="kwsdecode" in name)))
            if snr == 10:
                trials = yardstick.trials(detections)
                curves[name + (f" ({trials[0].keyword} only)" if len(trials) == 1 else "")] = trials
        absent = (row for row in earlier if row["test_set"] == f"{snr} dB" and row["system"] not in runs)
        rows += [(row["system"], row["test_set"], row["metrics"]) for row in absent]
    plot_det(curves, RESULTS / "accuracy.png")
    save("accuracy", rows)


def conditions(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """The wake words without noise, at default settings: as they are, on an 8 kHz line, and over another talker."""
    clips, rng = yardstick.scorer["load_clips"](yardstick.benchmark / "audio"), np.random.default_rng(0)

    def loudest(samples: np.ndarray) -> float:
        return yardstick.scorer["frame_levels"](samples).max()

    def over_a_talker(said: np.ndarray) -> np.ndarray:
        talk = clips["speech"][rng.integers(len(clips["speech"]))][2]
        talk = np.resize(np.roll(talk, rng.integers(len(talk))), len(said))
        return said + talk * (10**-0.5 * loudest(said) / loudest(talk))

    changes = {
        "as they are": lambda said: said,
        "at 8 kHz": lambda said: soxr.resample(soxr.resample(said, 16000, 8000), 8000, 16000),
        "over a talker 10 dB down": over_a_talker,
    }
    keywords = sorted({keyword for _, keyword, _ in clips["keyword"]})
    spotters = {"kwsdecode": Spotter(keywords), "kwsdecode, --second-pass none": Spotter(keywords, second_pass="none")}
    rows = []
    for condition, change in changes.items():
        heard = [(keyword, change(np.pad(said, 16000)).clip(-1, 1)) for _, keyword, said in clips["keyword"]]
        for name, spotter in spotters.items():
            found = [keyword in {d.keyword for d in spotter.process_recording([said])} for keyword, said in heard]
            rows.append((name, condition, {"missed by default": round(100 * (1 - float(np.mean(found))), 1)}))
    save("conditions", rows)


def adapted(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """The recordings are the five clips of each keyword that the yardstick keeps out of its test."""
    folder, rows = yardstick.folder(10), []
    recordings = "--recordings", folder / "enrol"
    for name, options in {"synthesised speech": (), "synthesised speech and five recordings": recordings}.items():
        model = yardstick.work / f"adapted{len(rows)}"
        kwsdecode("adapt", "--keywords", folder / "keywords.txt", *options, "-o", model)
        detections = yardstick.spot(10, SWEEP_RATE, "--model", model)
        rows.append((f"adapted on {name}", "10 dB", yardstick.metrics(10, detections, calibrated=True)))
    save("adapted", rows)


def false_alarms(yardstick: Yardstick, args: argparse.Namespace) -> None:
    """Fifty keywords that calibration never saw, on the read speech. Where one is really said, it is no alarm."""
    units, seen = Model.load().units, set(args.calibration_keywords.read_text(encoding="utf-8").splitlines())
    with (yardstick.benchmark / "audio/clips.tsv").open(newline="") as table:
        said = {r["id"]: units.words(r["text"]) for r in csv.DictReader(table, delimiter="\t") if r["role"] == "speech"}
    typed = Path(__file__).with_name("typical_keywords.txt").read_text().splitlines()
    vocabulary = sorted({word for words in said.values() for word in words if len(word) > 3} - seen - set(typed))
    keywords = [text for text in typed if text not in seen][:30]
    keywords += np.random.default_rng(0).choice(vocabulary, 50 - len(keywords), replace=False).tolist()
    listing = yardstick.work / "unseen_keywords.txt"
    listing.write_text("\n".join(keywords))
    rows = []
    for snr in (10, 30):
        clips = [row for row in yardstick.truth(snr) if not row["keyword"]]
        detections = yardstick.spot(snr, 5, keywords=listing)
        for d in detections:
            inside = (c for c in clips if c["file"] == Path(d["file"]).name and d["end"] - float(c["start"]) > 0)
            d["clip"] = next((c["clip"] for c in inside if d["end"] < float(c["end"]) + 0.5), None)
        for rate in (5, 1, 0.5):
            counts = Counter(
                (d["keyword"], d["clip"]) for d in detections if d["clip"] and d["score"] >= -np.log10(rate)
            )
            alarms = dict.fromkeys(keywords, 0)
            for (keyword, clip), count in counts.items():
                alarms[keyword] += max(
                    0, count - f" {'  '.join(said[clip])} ".count(f" {'  '.join(units.words(keyword))} ")
                )
            per_hour = np.array([*alarms.values()]) / yardstick.speech_hours()
            figures = {
                "mean FA/h": per_hour.mean(),
                "90th percentile": np.percentile(per_hour, 90),
                "worst": per_hour.max(),
            }
            rows.append(
                (f"asked for {rate} per hour", f"{snr} dB", {k: round(float(v), 2) for k, v in figures.items()})
            )
    save("false_alarms", rows)


def precision(yardstick: Yardstick, _: argparse.Namespace) -> None:
    kwsdecode("onnx", "--float", "-o", model := yardstick.work / "float")
    runs = {"int8, the default": (), "float, in onnxruntime": ("--model", model)}
    rows = [(n, "10 dB", yardstick.metrics(10, yardstick.spot(10, SWEEP_RATE, *o), True)) for n, o in runs.items()]
    save("precision", rows)


def latency(yardstick: Yardstick, args: argparse.Namespace) -> None:
    """From the word's end, as PocketSphinx aligns it at 30 dB, to the end of the chunk that reports it at 10 dB."""
    aligner = [args.peer_python, Path(__file__).with_name("peers") / "align_with_pocketsphinx.py", yardstick.folder(30)]
    said = [
        json.loads(line) for line in subprocess.run(aligner, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    ]
    porcupine = [d for d in read_jsonl(yardstick.peer_file("porcupine", 10)) if d["score"] >= 0.5]
    runs = {("Porcupine 1.9.5", "32 ms chunks"): [(d["file"], d["keyword"], d["end"]) for d in porcupine]}
    keywords, files = sorted({word["keyword"] for word in said}), sorted({word["file"] for word in said})
    for name, chunk, settings in (("", 1280, {}), ("", 512, {}), (", sure_llr=null", 1280, {"sure_llr": None})):
        spotter, reports = Spotter(keywords, settings=settings), []
        for file in files:
            spotter.reset()
            samples = soundfile.read(yardstick.folder(10) / "wav" / file, dtype="int16")[0]
            ends = range(chunk, len(samples), chunk)
            reports += [
                (file, d.keyword, end / 16000) for end in ends for d in spotter.process(samples[end - chunk : end])
            ]
        runs[f"kwsdecode{name}", f"{chunk // 16} ms chunks"] = reports
    rows = []
    for names, reports in runs.items():
        delays = [
            at - w["end"]
            for w in said
            for *key, at in reports
            if key == [w["file"], w["keyword"]] and -0.3 < at - w["end"] < 1.5
        ]
        median, late = np.percentile(delays, [50, 95]) * 1000
        rows.append((*names, {"words": len(delays), "median (ms)": round(median), "p95 (ms)": round(late)}))
    save("latency", rows)


def enrolled(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """From the five clips of each keyword that the yardstick keeps out of its test."""
    rows = []
    for name, with_text in {"five recordings": False, "five recordings and the text": True}.items():
        options = []
        for clips in sorted(yardstick.folder(10).glob("enrol/*")):
            file = yardstick.work / f"{clips.name}{'.text' * with_text}.kw"
            kwsdecode("enroll", clips.name, clips, *(["--text", clips.name] if with_text else []), "-o", file)
            options += ["--enrolled", file]
        printed = kwsdecode(
            "spot", *options, f"--false-alarms-per-hour={SWEEP_RATE}", "--format=jsonl", *yardstick.recordings(10)
        )
        rows.append(
            (name, "10 dB", yardstick.metrics(10, list(map(json.loads, printed.splitlines())), calibrated=True))
        )
    save("enrolled", [*rows, ("the text alone", "10 dB", yardstick.metrics(10, yardstick.spot(10, SWEEP_RATE), True))])


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["porcupine", "microwakeword"])
    parser.add_argument("--calibration-keywords", type=Path, default=RESULTS / "calibration_keywords.txt")


if __name__ == "__main__":
    run_report(__doc__, (peers, accuracy, conditions, adapted, false_alarms, precision, latency, enrolled), add_options)
