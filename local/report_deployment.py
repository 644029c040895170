"""Report on forms of audio, the index, term-weighted value and speech detection. Figures go to exp/results.

BENCHMARK and WORK are as for report_yardstick.py. For reporting only: nothing is tuned on this.
"""

import argparse
import json
from collections import Counter
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import soundfile
import soxr
from reporting import SWEEP_RATE, Yardstick, kwsdecode, run_report, save

from kwsdecode import Model, Spotter
from kwsdecode.archive.activity import Activity
from kwsdecode.audio.files import audio_files_in, read_audio

TERM_WORDS, TERM_PHRASES, LEAST_TERM_PHONES = 200, 100, 6
ASTERISK = Path("/usr/share/asterisk")


def write_with_pyav(path: Path, samples: np.ndarray, rate: int, codec: str, bit_rate: int) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 16000, rate)[None], "fltp", "mono")
        frame.sample_rate = rate
        file.mux(stream.encode(frame) + stream.encode(None))


def forms(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """The share of the 16 kHz WAV's detections that each form of the first recording gives, at default settings."""
    samples = read_audio(yardstick.recordings(10)[0])
    spotter = Spotter((yardstick.folder(10) / "keywords.txt").read_text().splitlines())
    expected, peak, rows = spotter.process_file(yardstick.recordings(10)[0]), np.abs(samples).max(), []

    def stored(rate: int, subtype: str | None = None, changed: np.ndarray = samples, channels: int = 1):
        return lambda path: soundfile.write(
            path, np.tile(soxr.resample(changed, 16000, rate).clip(-1, 1)[:, None], channels), rate, subtype
        )

    def clipped(share: float) -> np.ndarray:
        return (samples / np.quantile(np.abs(samples), 1 - share)).clip(-1, 1)

    writers = {
        "44.1 kHz stereo, 24 bits.wav": stored(44100, "PCM_24", channels=2),
        "48 kHz float.wav": stored(48000, "FLOAT"),
        "8 bits.wav": stored(16000, "PCM_U8", samples / peak),
        "22 kHz.flac": stored(22050),
        "44.1 kHz, 64 kb a second.mp3": lambda path: write_with_pyav(path, samples, 44100, "libmp3lame", 64000),
        "44.1 kHz, 64 kb a second.m4a": lambda path: write_with_pyav(path, samples, 44100, "aac", 64000),
        "16 kb a second.opus": lambda path: write_with_pyav(path, samples, 16000, "libopus", 16000),
        "peaks at -30 dB.wav": stored(16000, changed=samples / peak / 31.6),
        "peaks at -40 dB.wav": stored(16000, changed=samples / peak / 100),
        "DC offset of 0.3.wav": stored(16000, changed=samples * 0.6 + 0.3),
        "1% of samples clipped.wav": stored(16000, changed=clipped(0.01)),
        "5% of samples clipped.wav": stored(16000, changed=clipped(0.05)),
        "8 kHz mu-law.wav": stored(8000, "ULAW"),
    }
    for name, write in writers.items():
        write(path := yardstick.work / name)
        found = spotter.process_file(path)
        kept = sum(any(d.keyword == e.keyword and abs(d.end - e.end) < 0.5 for d in found) for e in expected)
        figures = {"detections": len(found), "% of the WAV's": round(100 * kept / len(expected))}
        rows.append((path.suffix[1:].upper(), path.stem, figures))
        path.unlink()
    save("forms", [("WAV", "16 kHz", {"detections": len(expected), "% of the WAV's": 100}), *rows])


def index(yardstick: Yardstick, _: argparse.Namespace) -> None:
    recordings, file = yardstick.recordings(10), yardstick.work / "yardstick.index"
    file.unlink(missing_ok=True)
    kwsdecode("index", *recordings, "-o", file)
    options = (
        "--keywords",
        yardstick.folder(10) / "keywords.txt",
        f"--false-alarms-per-hour={SWEEP_RATE}",
        "--format=jsonl",
    )
    found = list(map(json.loads, kwsdecode("search", file, *options).splitlines()))
    size = {
        "MB per hour": round(file.stat().st_size / 1e6 / sum(soundfile.info(x).duration / 3600 for x in recordings), 2)
    }
    spotted = yardstick.metrics(10, yardstick.spot(10, SWEEP_RATE, "--second-pass=none"), True)
    save(
        "index",
        [
            ("`spot --second-pass none`", "10 dB", spotted),
            ("`search`", "10 dB", yardstick.metrics(10, found, True) | size),
        ],
    )


def twv(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """LibriSpeech test-clean, with random terms from its transcripts. The bundled model aligns the reference."""
    folder, units = yardstick.work / "test-clean", Model.load().units
    if not folder.exists():
        folder.mkdir()
        for name, text, samples in yardstick.scorer["load_clips"](yardstick.benchmark / "audio")["speech"]:
            soundfile.write(folder / f"{name}.wav", samples, 16000)
            (folder / f"{name}.txt").write_text(text)
    files = {name: yardstick.work / f"test-clean.{name}" for name in ("ecf", "rttm", "kwlist", "kwslist")}
    kwsdecode("align", folder, "--format", "ctm", "-o", aligned := yardstick.work / "test-clean-aligned")
    words = [line.split() for line in (aligned / "words.ctm").read_text().splitlines()]
    files["rttm"].write_text("".join(f"LEXEME {' '.join(word)} lex {word[0]} <NA>\n" for word in words))
    ecf, kwlist = (
        ElementTree.Element("ecf"),
        ElementTree.Element("kwlist", language="english", compareNormalize="lowercase"),
    )
    for name in sorted({word[0] for word in words}):
        seconds = str(soundfile.info(folder / f"{name}.wav").duration)
        ElementTree.SubElement(ecf, "excerpt", audio_filename=name, channel="1", tbeg="0", dur=seconds)
    pairs = {f"{a[4]} {b[4]}" for a, b in pairwise(words) if a[0] == b[0] and min(len(a[4]), len(b[4])) > 3}
    for pool, count in (({word[4] for word in words}, TERM_WORDS), (pairs, TERM_PHRASES)):
        long = sorted(t for t in pool if sum(len(units.spell(word)[0]) for word in t.split()) >= LEAST_TERM_PHONES)
        for text in np.random.default_rng(0).choice(long, count, replace=False):
            ElementTree.SubElement(ElementTree.SubElement(kwlist, "kw", kwid=f"KW{len(kwlist)}"), "kwtext").text = text
    ElementTree.ElementTree(ecf).write(files["ecf"])
    ElementTree.ElementTree(kwlist).write(files["kwlist"])
    files["kwslist"].write_text(
        kwsdecode("spot", folder, "--kwlist", files["kwlist"], "--format=kwslist", "--list-down-to=10")
    )
    found = json.loads(kwsdecode("score", *(f"--{name}={path}" for name, path in files.items()), "--format=json"))
    figures = {"ATWV": round(found["atwv"], 4), "MTWV": round(found["mtwv"], 4)}
    figures |= {name.replace("_", " "): found[name] for name in ("terms", "targets", "hits", "false_alarms")}
    save("twv", [("default settings", "test-clean", figures)])


def activity(yardstick: Yardstick, _: argparse.Namespace) -> None:
    """Needs Debian's asterisk-moh-opsound-wav, and asterisk-core-sounds-{es,fr,it,ru}-wav."""
    model, rows = Model.load(), []
    noisy = read_audio(yardstick.recordings(10)[0])
    spans = [row for row in yardstick.truth(10) if row["file"] == "00.wav" and not row["keyword"]]
    prompts = [
        path
        for language in ("es", "fr", "it", "ru")
        for path in sorted(ASTERISK.glob(f"sounds/{language}_*_*/vm-*.wav"))
    ]
    sounds = {
        "English in noise, 10 dB": [
            noisy[int(float(row["start"]) * 16000) : int(float(row["end"]) * 16000)] for row in spans
        ],
        "four other languages, 8 kHz": list(map(read_audio, prompts)),
        "five pieces of music, 8 kHz": list(map(read_audio, audio_files_in(ASTERISK / "moh"))),
    }
    for name, parts in sounds.items():
        labeller, samples, seconds = Activity(model), np.concatenate(parts), Counter()
        labeller.hear(samples)
        labeller.see(model.network.stream().outputs_of(samples))
        for span in labeller.spans():
            seconds[span.kind] += (span.end - span.first) / 16000
        shares = {f"% {kind}": round(100 * seconds[kind] / seconds.total()) for kind in ("speech", "music", "silence")}
        rows.append(("`monitor`", name, {"minutes": round(seconds.total() / 60), **shares}))
    save("activity", rows)


if __name__ == "__main__":
    run_report(__doc__, (forms, index, twv, activity))
