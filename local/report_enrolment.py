"""Report `enroll` on the Arabic Speech Commands, a language that the model has never heard. Figures go to exp/results.

Keywords are enrolled from five of the corpus's training speakers, and tested on its validation and test speakers.
"""

import argparse
import csv
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from reporting import save

from kwsdecode import Enrolment, InputError, Model, Spotter
from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.decode.dtw import Dtw
from kwsdecode.recipes.query_by_example.features import mfcc_frames, standardised
from kwsdecode.recipes.ranking import balanced_f1
from kwsdecode.runtime.projection import unit_length
from kwsdecode.scoring.det import Trials, mean_miss_percent

SHOTS, DRAWS = 5, 5
SLOT_SAMPLES, LEAD_SAMPLES = 24000, 4000  # each one-second clip has a slot in the stream
PEER_WORDS = slice(None, None, 4)  # local-wake is too slow for all forty
COMMAND = "python local/report_enrolment.py ARABIC PEER_PYTHON"


def listed(corpus: Path, *parts: str) -> list[tuple[str, Path]]:
    rows = (row for part in parts for row in csv.DictReader((corpus / f"{part}.csv").read_text().splitlines()))
    return [(row["class"], corpus / row["file"]) for row in rows]


def draw(clips: list[tuple[str, Path]], rng: np.random.Generator) -> dict[str, list[Path]]:
    takes = defaultdict(lambda: defaultdict(list))
    for word, path in clips:
        takes[word][path.name.partition("_")[0]].append(path)
    return {
        w: [rng.choice(own[s]) for s in rng.choice(sorted(own), SHOTS, replace=False)]
        for w, own in sorted(takes.items())
    }


def ours(shots: dict[str, list[Path]], stream: np.ndarray, model: Model) -> np.ndarray:
    """[slots, keywords]: the best detection that ends in each slot. What gives none has the least score."""
    enrolled = []
    for word, paths in shots.items():
        try:
            enrolled.append(Enrolment.record(word, paths, model=model))
        except InputError as error:  # as a user would, leave out the clip that is refused
            print(error)
            enrolled.append(
                Enrolment.record(word, [path for path in paths if str(path) not in str(error)], model=model)
            )
    spotter, scores = (
        Spotter(enrolled=enrolled, model=model).unthresholded(),
        np.full((len(stream) // SLOT_SAMPLES, len(shots)), -99.0),
    )
    for d in spotter.process_recording([stream]):
        at = min(int(d.end * 16000) // SLOT_SAMPLES, len(scores) - 1), spotter.names.index(d.keyword)
        scores[at] = max(scores[at], d.score)
    return scores


def mfcc_dtw(shots: dict[str, list[Path]], stream: np.ndarray) -> np.ndarray:
    """[slots, keywords, examples]"""
    frames, clips = mfcc_frames(stream), [read_audio(path) for paths in shots.values() for path in paths]
    examples = [unit_length(standardised(mfcc_frames(clip[speech_span(clip, 0.03)] * 32768), frames)) for clip in clips]
    scores = Dtw(examples).feed(unit_length(standardised(frames, frames)))[0]
    return scores.reshape(len(stream) // SLOT_SAMPLES, -1, len(shots), SHOTS).max(axis=1)


def local_wake(shots: dict[str, list[Path]], stream: np.ndarray, python: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        soundfile.write(wav := Path(name, "stream.wav"), stream, 16000)
        for number, paths in enumerate(shots.values()):
            (folder := Path(name, "examples", f"{number:02d}")).mkdir(parents=True)
            for path in paths:
                shutil.copy(path, folder)
        subprocess.run(
            [python, Path(__file__).with_name("peers") / "local_wake.py", wav, folder.parent, Path(name, "out.npy")],
            check=True,
        )
        distances = np.load(Path(name, "out.npy"))
    return -np.roll(distances, -1, axis=0).reshape(len(stream) // SLOT_SAMPLES, -1, len(shots)).min(axis=1)


def figures(scores: list[np.ndarray], keywords: list[str], said: np.ndarray) -> dict[str, float]:
    """`scores` has an array for each draw."""
    positives = [own[said == word] for each in scores for word, own in zip(keywords, each.T, strict=True)]
    negatives = [own[said != word] for each in scores for word, own in zip(keywords, each.T, strict=True)]
    trials = [Trials("", p, n, len(n) * SLOT_SAMPLES / 16000 / 3600) for p, n in zip(positives, negatives, strict=True)]
    f1 = balanced_f1(positives, negatives, np.arange(len(positives)) % len(keywords) % 2)
    return {"five-shot F1": round(f1, 3), "miss@1": round(float(mean_miss_percent(trials, 1)), 1)}


def main(arabic: Path, peer_python: Path) -> None:
    rng, model = np.random.default_rng(0), Model.load()
    tests = listed(arabic, "val", "test")
    tests = [tests[n] for n in rng.permutation(len(tests))]
    stream = rng.normal(0, 3, (len(tests), SLOT_SAMPLES))  # a faint hiss, as digital silence upsets MFCCs
    for slot, (_, path) in zip(stream, tests, strict=True):
        clip = read_audio(path)[:16000]
        slot[LEAD_SAMPLES:][: len(clip)] += clip * 32700
    stream, said = stream.ravel().astype(np.int16), np.array([word for word, _ in tests])
    draws = [draw(listed(arabic, "train"), rng) for _ in range(DRAWS)]
    keywords, mfcc = list(draws[0]), [mfcc_dtw(shots, stream) for shots in draws]
    scores = {"`enroll`": [ours(shots, stream, model) for shots in draws]}
    scores |= {
        "MFCC DTW, mean of five": [x.mean(axis=2) for x in mfcc],
        "MFCC DTW, best of five": [x.max(axis=2) for x in mfcc],
    }
    rows = [(name, "40 words, 5 draws", figures(own, keywords, said)) for name, own in scores.items()]
    fired = np.array(scores["`enroll`"]) >= -np.log10(0.5)
    is_said = said[:, None] == np.array(keywords)
    rows[0][2]["miss, asked for 0.5"] = round(100 * (1 - fired[:, is_said].mean()), 1)
    rows[0][2]["FA/h, asked for 0.5"] = round(fired[:, ~is_said].mean() * 3600 * 16000 / SLOT_SAMPLES, 2)
    some = {name: [own[0][:, PEER_WORDS]] for name, own in scores.items()}
    some["local-wake"] = [local_wake({word: draws[0][word] for word in keywords[PEER_WORDS]}, stream, peer_python)]
    rows += [(name, "10 words, 1 draw", figures(own, keywords[PEER_WORDS], said)) for name, own in some.items()]
    save("enrolment", rows, COMMAND)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in ("arabic", "peer_python"):
        parser.add_argument(argument, type=Path, metavar=argument.upper())
    main(**vars(parser.parse_args()))
