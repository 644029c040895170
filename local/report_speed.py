"""Time kwsdecode beside its peers, in one run, in seconds of audio per CPU second. Figures go to exp/results.

Run it on an idle machine. RECORDINGS is a folder that the yardstick built.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import soundfile

from kwsdecode import Model, Spotter
from kwsdecode.scoring.report import format_table, result_row
from kwsdecode.storage import write_json

CHUNK = 1280  # 80 ms
ROUNDS = 3


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def wall_seconds(*arguments: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("kwsdecode"), *arguments], capture_output=True, check=True)
    return time.perf_counter() - began


def main(benchmark: Path, recordings: Path, peer_python: Path) -> None:
    wav, listing = recordings / "wav/00.wav", recordings / "keywords.txt"
    samples, model = soundfile.read(wav, dtype="int16")[0], Model.load()
    seconds, chunks = len(samples) / 16000, [samples[at : at + CHUNK] for at in range(0, len(samples), CHUNK)]
    many = [word for word in model.common_words[500:] if len(word) > 4][:1000]
    four, thousand = Spotter(listing.read_text().splitlines(), model=model), Spotter(many, model=model)

    def peer(name: str) -> float:
        command = [peer_python, benchmark / "peers.py", name, listing, wav, "--speed"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return float(re.findall(r"(\d+) seconds of audio", printed)[-1])

    def streamed(spotter: Spotter) -> float:
        return seconds / cpu_seconds(lambda: [spotter.process(chunk) for chunk in chunks])

    contestants = {
        ("kwsdecode", "4 keywords, 80 ms chunks"): lambda: streamed(four),
        ("kwsdecode", "4 keywords, a WAV file"): lambda: seconds / cpu_seconds(lambda: four.process_file(wav)),
        ("kwsdecode", "1,000 keywords, 80 ms chunks"): lambda: streamed(thousand),
        ("microWakeWord", "1 keyword, 80 ms chunks"): lambda: peer("microwakeword"),
        ("Porcupine 1.9.5", "4 keywords, its C call alone"): lambda: peer("porcupine"),
    }
    rounds = [{names: run() for names, run in contestants.items()} for _ in range(ROUNDS)]
    speeds = {names: max(each[names] for each in rounds) for names in contestants}
    fastest_peer = max(speed for (system, _), speed in speeds.items() if system != "kwsdecode")
    rows = [
        (*names, {"audio s per CPU s": round(x), "times the fastest peer": round(x / fastest_peer, 2)})
        for names, x in speeds.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(short := Path(folder) / "short.wav", samples[: 5 * 16000], 16000)
        waits = {
            "`spot` on a 5 s file": lambda: wall_seconds("spot", "--keywords", listing, short),
            "`--help`": lambda: wall_seconds("--help"),
            "building a Spotter of 1,000 keywords": lambda: cpu_seconds(lambda: Spotter(many)),
        }
        rows += [
            ("kwsdecode", name, {"seconds": round(min(run() for _ in range(ROUNDS)), 2)}) for name, run in waits.items()
        ]
    results = [result_row(*row, "python local/report_speed.py BENCHMARK RECORDINGS PEER_PYTHON") for row in rows]
    write_json(Path(__file__).parent.parent / "exp/results/speed.json", {"rows": results})
    print(format_table(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in ("benchmark", "recordings", "peer_python"):
        parser.add_argument(argument, type=Path, metavar=argument.upper())
    main(**vars(parser.parse_args()))
