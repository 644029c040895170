"""Report a model on the wake-word yardstick, beside its peers. For reporting only: nothing is tuned on this.

BENCHMARK is the folder with the yardstick's own yardstick.py, which builds and scores the recordings, and peers.py.
Figures go to exp/results. WORK keeps the recordings, peers' detections and adapted models between runs.
"""

import argparse
import csv
import json
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from kwsdecode import Model
from kwsdecode.scoring.det import Trials
from kwsdecode.scoring.report import format_table, plot_det, result_row
from kwsdecode.storage import read_jsonl, replacing, write_json

RESULTS = Path(__file__).parent.parent / "exp/results"
PEERS = {
    "porcupine": "Porcupine 1.9.5",
    "pocketsphinx": "PocketSphinx 5.1.1",
    "microwakeword": "microWakeWord",
    "openwakeword": "openWakeWord",
}
SWEEP_RATE = 20


class Yardstick:
    def __init__(self, benchmark: Path, work: Path) -> None:
        self.benchmark, self.work = benchmark, work
        self.scorer = runpy.run_path(str(benchmark / "yardstick.py"))

    def folder(self, snr: int) -> Path:
        folder = self.work / f"snr{snr}"
        if not (folder / "enrol").exists():
            subprocess.run(
                [sys.executable, self.benchmark / "yardstick.py", "build", folder, f"--snr={snr}"], check=True
            )
        return folder

    def recordings(self, snr: int) -> list[Path]:
        return sorted(self.folder(snr).glob("wav/*.wav"))

    def spot(self, snr: int, rate: float, *options: str | Path, keywords: Path | None = None) -> list[dict]:
        keywords = keywords or self.folder(snr) / "keywords.txt"
        arguments = "--keywords", keywords, f"--false-alarms-per-hour={rate}", "--format=jsonl", *options
        printed = kwsdecode("spot", *arguments, *self.recordings(snr))
        return [json.loads(line) for line in printed.splitlines()]

    def truth(self, snr: int) -> list[dict]:
        return self.scorer["read_tsv"](self.folder(snr) / "truth.tsv")

    def speech_hours(self) -> float:
        return sum(float(row["end"]) - float(row["start"]) for row in self.truth(10) if not row["keyword"]) / 3600

    def metrics(self, snr: int, detections: list[dict], calibrated: bool) -> dict:
        known = sorted({detection["keyword"] for detection in detections})
        table = self.scorer["measure"](self.folder(snr), detections, known)
        metrics = {name: table["mean"][name] for name in ("miss@1", "miss@0.5") if len(known) > 1}
        metrics |= {f"{keyword} miss@1": table[keyword]["miss@1"] for keyword in known}
        for rate in (1, 0.5) if calibrated else ():
            kept = [detection for detection in detections if detection["score"] >= -np.log10(rate)]
            asked = self.scorer["measure"](self.folder(snr), kept)["mean"]
            metrics |= {f"miss, asked for {rate}": asked["miss"], f"FA/h, asked for {rate}": asked["fa/h"]}
        return {name: round(float(value), 2) for name, value in metrics.items()}

    def trials(self, detections: list[dict]) -> list[Trials]:
        found, truth = [], self.truth(10)
        for keyword in sorted({detection["keyword"] for detection in detections}):
            spans = [(r["file"], float(r["start"]), float(r["end"])) for r in truth if r["keyword"] == keyword]
            hits, false_alarms = self.scorer["match"](spans, [d for d in detections if d["keyword"] == keyword])
            hits = np.pad(hits, (0, len(spans) - len(hits)), constant_values=-np.inf)
            found.append(Trials(keyword, hits, false_alarms, self.speech_hours()))
        return found

    def peer_file(self, peer: str, snr: int) -> Path:
        return self.benchmark / f"detections/{peer}.jsonl" if snr == 10 else self.work / f"{peer}-snr{snr}.jsonl"


def kwsdecode(*arguments: str | Path) -> str:
    return subprocess.run(
        [sys.executable, "-m", "kwsdecode", *arguments], stdout=subprocess.PIPE, check=True, text=True
    ).stdout


def save(name: str, rows: list[tuple[str, str, dict]]) -> None:
    results = [result_row(*row, f"python local/report_yardstick.py BENCHMARK WORK {name}") for row in rows]
    write_json(RESULTS / f"{name}.json", {"rows": results})
    print(format_table(results))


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
    rows, curves = [], {}
    for snr in (10, 30, 5):
        runs = {"kwsdecode, typed": yardstick.spot(snr, SWEEP_RATE)}
        files = {name: yardstick.peer_file(peer, snr) for peer, name in PEERS.items()}
        runs |= {name: read_jsonl(file) for name, file in files.items() if file.exists()}
        for name, detections in runs.items():
            rows.append((name, f"{snr} dB", yardstick.metrics(snr, detections, calibrated="kwsdecode" in name)))
            if snr == 10:
                trials = yardstick.trials(detections)
                curves[name + (f" ({trials[0].keyword} only)" if len(trials) == 1 else "")] = trials
    plot_det(curves, RESULTS / "accuracy.png")
    save("accuracy", rows)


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


if __name__ == "__main__":
    reports = {report.__name__: report for report in (peers, accuracy, adapted, false_alarms)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", type=Path, metavar="BENCHMARK")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("report", choices=reports)
    parser.add_argument("--peer-python", type=Path, help="for `peers`: a Python with the benchmark's requirements.txt")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["porcupine", "microwakeword"])
    parser.add_argument("--calibration-keywords", type=Path, default=RESULTS / "calibration_keywords.txt")
    arguments = parser.parse_args()
    reports[arguments.report](Yardstick(arguments.benchmark, arguments.work), arguments)
