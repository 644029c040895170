"""Time kwsdecode beside its peers in one run, then every command on a small and a large input.

Run it on an idle machine. RECORDINGS is a folder that the yardstick built. Figures go to exp/results.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from reporting import save
from time_commands import run, time_commands

from kwsdecode import Enrolment, Model, Spotter, Voice, VoiceSpotter
from kwsdecode.archive.search import IndexSearch
from kwsdecode.audio.source import Source
from kwsdecode.decode.batch import spot_sources
from kwsdecode.decode.dtw import Dtw
from kwsdecode.parallel import Pool
from kwsdecode.tuning.timing import times_real_time

ROUNDS = 3
COMMAND = "python local/report_speed.py BENCHMARK RECORDINGS PEER_PYTHON"
PEAK_MEMORY = (
    "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], stdout=-3); print(r.getrusage(-1)[2])"
)

Rows = list[tuple[str, str, dict]]


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    began = clock()
    work()
    return clock() - began


def best_of(contestants: dict, clock: Callable[[], float] = time.process_time) -> dict:
    """The contestants take turns, so that a busy moment spoils none."""
    rounds = [{name: seconds(work, clock) for name, work in contestants.items()} for _ in range(ROUNDS)]
    return {name: min(each[name] for each in rounds) for name in contestants}


def beside_peers(benchmark: Path, recordings: Path, peer_python: Path) -> Rows:
    wav, listing = recordings / "wav/00.wav", recordings / "keywords.txt"
    samples, model = soundfile.read(wav, dtype="int16")[0], Model.load()
    length = len(samples) / 16000
    first_pass = Spotter(listing.read_text().splitlines(), model=model, second_pass="none")
    four, thousand = Spotter(listing.read_text().splitlines(), model=model), Spotter(many_keywords(model), model=model)
    folders = sorted(recordings.glob("enrol/*"))
    ten = Spotter(enrolled=[Enrolment.record(str(n), sorted(folders[n % 4].iterdir())[n // 4 :]) for n in range(10)])

    voice = Voice.record("person", sorted(folders[0].iterdir())[:1])

    def peer(name: str) -> float:
        command = [peer_python, benchmark / "peers.py", name, listing, wav, "--speed"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return float(re.findall(r"(\d+) seconds of audio", printed)[-1])

    def streamed(spotter: Spotter) -> float:
        return times_real_time(spotter, samples)

    contestants = {
        ("kwsdecode", "4 keywords, 80 ms chunks"): lambda: streamed(four),
        ("kwsdecode", "4 keywords, a WAV file"): lambda: length / seconds(lambda: four.process_file(wav)),
        ("kwsdecode", "1 keyword, 80 ms chunks"): lambda: streamed(four.with_keywords(four.names[:1])),
        ("kwsdecode", "1,000 keywords, 80 ms chunks"): lambda: streamed(thousand),
        ("kwsdecode", "10 enrolled keywords, 80 ms chunks"): lambda: streamed(ten),
        ("kwsdecode", "4 keywords and a voice, 80 ms chunks"): lambda: streamed(
            VoiceSpotter(four.names, voices=[voice])
        ),
        ("kwsdecode, --second-pass none", "4 keywords, 80 ms chunks"): lambda: streamed(first_pass),
        ("kwsdecode, --second-pass none", "4 keywords, a WAV file"): lambda: (
            length / seconds(lambda: first_pass.process_file(wav))
        ),
        ("microWakeWord", "1 keyword, 80 ms chunks"): lambda: peer("microwakeword"),
        ("Porcupine 1.9.5", "4 keywords, its C call alone"): lambda: peer("porcupine"),
    }
    rounds = [{names: speed() for names, speed in contestants.items()} for _ in range(ROUNDS)]
    speeds = {names: max(each[names] for each in rounds) for names in contestants}
    fastest = max(speed for (system, _), speed in speeds.items() if not system.startswith("kwsdecode"))
    return [
        (*n, {"audio s per CPU s": round(x), "times the fastest peer": round(x / fastest, 2)})
        for n, x in speeds.items()
    ]


def many_keywords(model: Model) -> list[str]:
    return [word for word in model.common_words[500:] if len(word) > 4][:1000]


def at_scale(recordings: Path, scratch: Path) -> Rows:
    listing, wavs = recordings / "keywords.txt", sorted(recordings.glob("wav/*.wav"))[:4]
    samples, spotter = soundfile.read(wavs[0], dtype="int16")[0], Spotter(listing.read_text().splitlines())
    soundfile.write(scratch / "short.wav", samples[: 5 * 16000], 16000)
    rows: Rows = []
    for hours in (10, 1):
        with soundfile.SoundFile(long := scratch / "long.wav", "w", 16000, 1) as file:
            for _ in range(hours):
                file.write(np.resize(samples, 3600 * 16000))
        launch = [
            sys.executable,
            "-c",
            PEAK_MEMORY,
            sys.executable,
            "-m",
            "kwsdecode",
            "spot",
            "--keywords",
            listing,
            long,
        ]
        rows.append(
            ("`spot`", f"a {hours}-hour file", {"peak MB": round(int(subprocess.check_output(launch)) * 1024 / 1e6)})
        )
    for name, paths in {"a 1-hour file": [long], "four files": wavs}.items():
        sources = list(map(Source.of, paths))
        took = best_of(
            {n: lambda n=n, s=sources: list(spot_sources(spotter, s, Pool(n))) for n in (1, 2)}, time.perf_counter
        )
        rows.append(("two cores", name, {"seconds": round(took[2], 2), "times faster": round(took[1] / took[2], 2)}))

    run("index", *wavs, "-o", file := scratch / "index")
    searching = IndexSearch(file, spotter.model, lambda model: Spotter(spotter.names, model=model))
    took = best_of(
        {
            "spot": lambda: list(map(spotter.process_file, wavs)),
            "search": lambda: list(searching.outcomes(1)),
        }
    )
    figures = {"seconds": round(took["search"], 2), "times faster": round(took["spot"] / took["search"], 1)}
    rows.append(("`search` against `spot`", "four files, after start-up", figures))

    waits = {
        ("`spot`", "a 5 s file"): lambda: run("spot", "--keywords", listing, scratch / "short.wav"),
        ("`--help`", ""): lambda: run("--help"),
        ("building a Spotter", "1,000 keywords"): lambda: Spotter(many_keywords(spotter.model)),
    }
    return rows + [(*names, {"seconds": round(x, 2)}) for names, x in best_of(waits, time.perf_counter).items()]


def dtw_beside_peers(recordings: Path, peer_python: Path, scratch: Path) -> Rows:
    model = Model.load()
    outputs = model.outputs(soundfile.read(recordings / "wav/00.wav", dtype="int16")[0])
    stream = model.encoder.embed(outputs.reshape(len(outputs), -1))
    np.savez(scratch / "dtw.npz", stream=stream, templates=(templates := stream[100:350].reshape(10, 25, -1)))
    timer = [peer_python, Path(__file__).with_name("peers") / "time_dtw.py", scratch / "dtw.npz"]
    took = best_of({"kwsdecode": lambda: Dtw(list(templates)).feed(stream)}) | json.loads(
        subprocess.check_output(timer)
    )
    return [(name, "10 templates, 21 minutes", {"CPU ms": round(1000 * x)}) for name, x in took.items()]


def main(benchmark: Path, recordings: Path, peer_python: Path, only: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        reports = {
            "speed": lambda: beside_peers(benchmark, recordings, peer_python),
            "scale": lambda: at_scale(recordings, Path(folder)),
            "dtw_speed": lambda: dtw_beside_peers(recordings, peer_python, Path(folder)),
            "commands": lambda: time_commands(recordings, Path(folder)),
        }
        for name in only or reports:
            save(name, reports[name](), COMMAND)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in ("benchmark", "recordings", "peer_python"):
        parser.add_argument(argument, type=Path, metavar=argument.upper())
    parser.add_argument("--only", nargs="+", choices=("speed", "scale", "dtw_speed", "commands"))
    main(**vars(parser.parse_args()))
