"""Keywords with and without a second talker, a detector's misses on them behind a front end, and what that costs."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import require
from kwsdecode.recipes.target_speaker.front_end_training import si_sdr
from kwsdecode.recipes.target_speaker.keyword_speech import examples_of, without_keywords
from kwsdecode.recipes.target_speaker.settings import FrontEndData, FrontEndSettings
from kwsdecode.recipes.target_speaker.speakers import Speaker, tested_speakers
from kwsdecode.runtime.bundle import Model
from kwsdecode.scoring.det import at_default_rate, measure
from kwsdecode.scoring.matching import trials_of
from kwsdecode.simulate.effects import change_speed, change_tempo
from kwsdecode.simulate.recordings import ALONE_TEMPO, PAUSE_SECONDS
from kwsdecode.storage import read_text, write_json
from kwsdecode.voices.front_end import FRONT_END_FILE, FrontEnd
from kwsdecode.voices.spotter import VoiceSpotter
from kwsdecode.voices.voice import Voice

INDEX_FILE, CLEAN, TALKER = "tests.json", "clean", "second talker"
RMS, OTHER_SPEEDS = 0.03, (0.9, 1.1)
OTHER_KEYWORDS, LEAST_LETTERS = 20, 6  # the commonest words of this length, which no front end is told of
PAIRS, TIMED_SECONDS, CHUNK_SAMPLES = 200, 60, 1280
log = logging.getLogger(__name__)

Said = tuple[np.ndarray, str | None]  # speech, and the keyword that it is


def write_tests(data: FrontEndData, hearings: int, directory: Path) -> None:
    """A recording of each test speaker: keywords said alone or cut out and slowed, among their other speech."""
    speakers, rng = tested_speakers(data.talkers), np.random.default_rng(0)
    everything = [utterance for speaker in speakers for utterance in speaker.tested]
    counts = Counter(w for u in everything if u.word_spans is not None for w in u.words if len(w) >= LEAST_LETTERS)
    others = [word for word, _ in counts.most_common() if word not in data.keywords][:OTHER_KEYWORDS]
    keywords = [keyword for keyword in (*data.keywords, *others) if examples_of(keyword, everything)]
    for keyword in data.keywords:
        require(keyword in keywords, f"no test speaker says '{keyword}'")
    free = {u.id for u in without_keywords(everything, keywords, Model.load(data.model).units)}
    running = [u for u in everything if u.id in free and len(u.words) > 2]
    require(len({u.speaker for u in running}) > 1, "fewer than two test speakers have sentences without the keywords")
    recordings: list[dict[str, Any]] = []
    for number, speaker in enumerate(speakers):
        Voice(speaker.name, [u.samples for u in speaker.enrolled]).save(directory / f"{number}.voice")
        for hearing in range(hearings):
            said = [*_keywords_of(speaker, keywords, rng), *((u.samples, None) for u in speaker.tested if u.id in free)]
            own, references = _in_turn(said, rng)
            second = _talking([u for u in running if u.speaker != speaker.name], len(own), rng)
            other_seconds = sum(len(samples) for samples, keyword in said if not keyword) / SAMPLE_RATE
            heard = {TALKER: (own + second, len(own) / SAMPLE_RATE)} | (
                {} if hearing else {CLEAN: (own, other_seconds)}
            )
            for condition, (samples, seconds) in heard.items():
                soundfile.write(directory / (file := f"{len(recordings)}.wav"), samples.clip(-1, 1), SAMPLE_RATE)
                about = {"file": file, "voice": f"{number}.voice", "condition": condition, "seconds": seconds}
                recordings.append(about | {"references": [reference | {"file": file} for reference in references]})
    write_json(directory / INDEX_FILE, {"keywords": keywords, "recordings": recordings})
    log.info("%d speakers; the keywords are %s", len(speakers), ", ".join(keywords))


def _keywords_of(speaker: Speaker, keywords: Sequence[str], rng: np.random.Generator) -> Iterator[Said]:
    for keyword, utterance in ((keyword, utterance) for keyword in keywords for utterance in speaker.tested):
        for samples in examples_of(keyword, [utterance]):
            is_cut = len(samples) < len(utterance.samples)
            yield change_tempo(samples.astype(np.float32), rng.uniform(*ALONE_TEMPO)) if is_cut else samples, keyword


def _in_turn(said: Sequence[Said], rng: np.random.Generator) -> tuple[np.ndarray, list[dict[str, Any]]]:
    parts, references, at = [np.zeros(SAMPLE_RATE, np.float32)], [], 1.0
    for samples, keyword in (said[n] for n in rng.permutation(len(said))):
        references += [{"keyword": keyword, "start": at, "end": at + len(samples) / SAMPLE_RATE}] if keyword else []
        parts.append(np.pad(at_level(samples, RMS), (0, int(rng.uniform(*PAUSE_SECONDS) * SAMPLE_RATE))))
        at += len(parts[-1]) / SAMPLE_RATE
    return np.concatenate(parts), references


def _talking(utterances: Sequence[Utterance], length: int, rng: np.random.Generator) -> np.ndarray:
    """Sentence after sentence, as loud as the first talker, each at a speed of its own so that few are heard twice."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        samples = utterances[int(rng.integers(len(utterances)))].samples
        parts.append(at_level(change_speed(samples, rng.uniform(*OTHER_SPEEDS)), RMS))
    return np.concatenate(parts)[:length]


def evaluate_front_end(tests: Path, data: FrontEndData, settings: FrontEndSettings, trained: Path) -> dict[str, Any]:
    index = json.loads(read_text(tests / INDEX_FILE))
    path = trained / FRONT_END_FILE
    groups = {"given keywords": list(data.keywords), "other keywords": index["keywords"][len(data.keywords) :]}
    groups = {
        name: own for name, own in groups.items() if own and (settings.keep != "keywords" or name == "given keywords")
    }
    spotter = Spotter([keyword for own in groups.values() for keyword in own], model=data.model)
    default, front_end = spotter.thresholds[0], FrontEnd(path) if settings.keep in ("keywords", "words") else None
    spotter.set_thresholds([-np.inf] * len(spotter.names))
    results = {}
    for condition in (TALKER, CLEAN):
        recordings, found = [x for x in index["recordings"] if x["condition"] == condition], []
        for recording in recordings:
            if settings.keep == "voice":
                front_end = FrontEnd(path, Voice.load(tests / recording["voice"]))
            blocks = [read_audio(tests / recording["file"])]
            detections = spotter.process_recording(front_end.enhance(blocks) if front_end else blocks)
            found += [{"file": recording["file"], **vars(detection)} for detection in detections]
        for name, keywords in groups.items():
            results[f"{condition}, {name}"] = _misses(keywords, recordings, found, default)
    if settings.keep == "voice":
        results["two sentences"] = {"SI-SDR gain, dB": _separation_gain(path, tested_speakers(data.talkers))}
    results["cost"] = _cost(VoiceSpotter(spotter.names[:4], model=spotter.model, front_end=front_end), blocks[0])
    return results


def _misses(keywords: Sequence[str], recordings: Sequence[Any], found: Sequence[Any], default: float) -> dict[str, Any]:
    references = [reference for recording in recordings for reference in recording["references"]]
    trials = trials_of(keywords, references, found, sum(recording["seconds"] for recording in recordings) / 3600)
    return measure(trials, [1]) | at_default_rate(trials, default)


def _separation_gain(path: Path, speakers: Sequence[Speaker]) -> float:
    """On two speakers' sentences from one corpus, at 0 dB, cut to the shorter one."""
    sentences = {s: own for s in speakers if (own := [u.samples for u in s.tested if len(u.words) > 2])}
    rng, gains = np.random.default_rng(0), []
    for speaker in sentences:
        rivals = [other for other in sentences if other is not speaker and other.corpus == speaker.corpus]
        front_end = FrontEnd(path, Voice(speaker.name, [u.samples for u in speaker.enrolled]))
        for other in rng.choice(len(rivals), -(-PAIRS // len(sentences))) if rivals else ():
            pair = [sentences[s][rng.integers(len(sentences[s]))] for s in (speaker, rivals[other])]
            target, second = (at_level(samples[: min(map(len, pair))], RMS) for samples in pair)
            output = np.concatenate(list(front_end.enhance([target + second])))
            after, before = si_sdr(torch.tensor(np.array([output, target + second])), torch.tensor(target)).tolist()
            gains.append(after - before)
    require(bool(gains), "no test corpus has two speakers with sentences")
    return round(float(np.mean(gains)), 2)


def _cost(spotter: VoiceSpotter, samples: np.ndarray) -> dict[str, Any]:
    chunks = np.resize(samples, (TIMED_SECONDS * SAMPLE_RATE // CHUNK_SAMPLES, CHUNK_SAMPLES))
    began = time.thread_time()
    for chunk in chunks:
        spotter.process(chunk)
    speed, own = round(TIMED_SECONDS / (time.thread_time() - began)), spotter.front_end
    size = (
        {"parameters": own.file.facts["parameters"], "delay, ms": round(1000 * own.most_delay_seconds)} if own else {}
    )
    return {"audio s per CPU s": speed} | size
