"""Keywords with and without a second talker, a detector's misses on them behind a front end, and what that costs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.errors import require
from kwsdecode.recipes.target_speaker.front_end_training import si_sdr
from kwsdecode.recipes.target_speaker.keyword_speech import examples_of, without_keywords
from kwsdecode.recipes.target_speaker.settings import FrontEndData, FrontEndSettings
from kwsdecode.recipes.target_speaker.speakers import Speaker, tested_speakers
from kwsdecode.runtime.bundle import Model
from kwsdecode.scoring.det import at_default_rate, measure
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.effects import change_speed, change_tempo
from kwsdecode.simulate.recordings import ALONE_TEMPO, PAUSE_SECONDS
from kwsdecode.simulate.surroundings import lay_out
from kwsdecode.tuning.timing import times_real_time
from kwsdecode.voices.front_end import FRONT_END_FILE, FrontEnd
from kwsdecode.voices.spotter import VoiceSpotter
from kwsdecode.voices.voice import Voice

RMS = 0.03
OTHER_SPEEDS = (0.9, 1.1)
OTHER_KEYWORDS = 20  # the commonest long words, which no front end is trained for
MIN_LETTERS = 6
PAIRS = 200
TIMED_SECONDS = 60

Said = tuple[np.ndarray, str | None]  # speech, and the keyword that it is


def write_tests(data: FrontEndData, hearings: int, directory: Path) -> None:
    """Two test sets of each speaker's keywords, said alone or cut out and slowed, among their other speech.

    Both go through the speakers in order. "clean" has one recording of each, and "talker" has `hearings` of each.
    """
    speakers = tested_speakers(data.talkers)
    rng = np.random.default_rng(0)
    everything = [utterance for speaker in speakers for utterance in speaker.tested]
    counts = Counter(w for u in everything if u.word_spans is not None for w in u.words if len(w) >= MIN_LETTERS)
    others = [word for word, _ in counts.most_common() if word not in data.keywords][:OTHER_KEYWORDS]
    keywords = [keyword for keyword in (*data.keywords, *others) if examples_of(keyword, everything)]
    for keyword in data.keywords:
        require(keyword in keywords, f"no test speaker says '{keyword}'")
    free = {u.id for u in without_keywords(everything, keywords, Model.load(data.model).units)}
    running = [u for u in everything if u.id in free and len(u.words) > 2]
    require(len({u.speaker for u in running}) > 1, "fewer than two test speakers have sentences without the keywords")
    clean = TestSet(directory / "clean", "clean", keywords)
    mixed = TestSet(directory / "talker", "second talker", keywords)
    for speaker, hearing in product(speakers, range(hearings)):
        said = [*_keywords_of(speaker, keywords, rng), *((u.samples, None) for u in speaker.tested if u.id in free)]
        own, references = _in_turn(said, rng)
        second = _talking([u for u in running if u.speaker != speaker.name], len(own), rng)
        mixed.add(own + second, references, len(own) / SAMPLE_RATE)
        if not hearing:
            clean.add(own, references, sum(len(samples) for samples, keyword in said if not keyword) / SAMPLE_RATE)
    clean.save()
    mixed.save()


def _keywords_of(speaker: Speaker, keywords: Sequence[str], rng: np.random.Generator) -> Iterator[Said]:
    for keyword, utterance in ((keyword, utterance) for keyword in keywords for utterance in speaker.tested):
        for samples in examples_of(keyword, [utterance]):
            is_cut = len(samples) < len(utterance.samples)
            yield change_tempo(samples.astype(np.float32), rng.uniform(*ALONE_TEMPO)) if is_cut else samples, keyword


def _in_turn(said: Sequence[Said], rng: np.random.Generator) -> tuple[np.ndarray, list[dict[str, Any]]]:
    clips, keywords = zip(*(said[n] for n in rng.permutation(len(said))), strict=True)
    pauses = (rng.uniform(*PAUSE_SECONDS, len(clips)) * SAMPLE_RATE).astype(int)
    samples, spans = lay_out((at_level(clip, RMS) for clip in clips), [SAMPLE_RATE, *pauses])
    timed = zip(keywords, spans / SAMPLE_RATE, strict=True)
    return samples, [{"keyword": keyword, "start": start, "end": end} for keyword, (start, end) in timed if keyword]


def _talking(utterances: Sequence[Utterance], length: int, rng: np.random.Generator) -> np.ndarray:
    """Sentence after sentence, as loud as the first talker, each at a speed of its own so that few are heard twice."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        samples = utterances[int(rng.integers(len(utterances)))].samples
        parts.append(at_level(change_speed(samples, rng.uniform(*OTHER_SPEEDS)), RMS))
    return np.concatenate(parts)[:length]


def evaluate_front_end(tests: Path, data: FrontEndData, settings: FrontEndSettings, trained: Path) -> dict[str, Any]:
    test_sets = [TestSet.read(tests / name) for name in ("talker", "clean")]
    speakers = tested_speakers(data.talkers)
    spotter = Spotter(data.keywords if settings.keep == "keywords" else test_sets[0].keywords, model=data.model)
    path = trained / FRONT_END_FILE
    front_ends: list[FrontEnd | None]  # one for each speaker, or one for all
    if settings.keep == "voice":
        front_ends = [FrontEnd(path, Voice(s.name, [u.samples for u in s.enrolled])) for s in speakers]
    else:
        front_ends = [None if settings.keep == "everything" else FrontEnd(path)]
    results = {}
    for test_set in test_sets:
        trials = test_set.score(spotter.names, _detections(spotter.unthresholded(), front_ends, test_set.recordings))
        for name, own in (("given", trials[: len(data.keywords)]), ("other", trials[len(data.keywords) :])):
            if own:
                figures = measure(own, [1]) | at_default_rate(own, spotter.thresholds[0])
                results[f"{test_set.name}, {name} keywords"] = figures
    if settings.keep == "voice":
        results["two sentences"] = {"SI-SDR gain, dB": _separation_gain(speakers, front_ends)}
    timed = VoiceSpotter(spotter.names[:4], model=spotter.model, front_end=front_ends[-1])
    return results | {"cost": _cost(timed, read_audio(test_sets[-1].recordings[-1]))}


def _detections(
    spotter: Spotter, front_ends: Sequence[FrontEnd | None], recordings: Sequence[Path]
) -> Iterator[tuple[Path, list[Detection]]]:
    for path in recordings:
        front_end = front_ends[int(path.stem) * len(front_ends) // len(recordings)]
        blocks = [read_audio(path)]
        yield path, list(spotter.process_recording(front_end.enhance(blocks) if front_end else blocks))


def _separation_gain(speakers: Sequence[Speaker], front_ends: Sequence[Any]) -> float:
    """On two speakers' sentences from one corpus, at 0 dB, cut to the shorter one."""
    sentences = {s: own for s in speakers if (own := [u.samples for u in s.tested if len(u.words) > 2])}
    rng = np.random.default_rng(0)
    gains = []
    for speaker in sentences:
        rivals = [other for other in sentences if other is not speaker and other.corpus == speaker.corpus]
        front_end = front_ends[speakers.index(speaker)]
        for other in rng.choice(len(rivals), -(-PAIRS // len(sentences))) if rivals else ():
            pair = [sentences[s][rng.integers(len(sentences[s]))] for s in (speaker, rivals[other])]
            target, second = (at_level(samples[: min(map(len, pair))], RMS) for samples in pair)
            output = np.concatenate(list(front_end.enhance([target + second])))
            after, before = si_sdr(torch.tensor(np.array([output, target + second])), torch.tensor(target)).tolist()
            gains.append(after - before)
    require(bool(gains), "no test corpus has two speakers with sentences")
    return round(float(np.mean(gains)), 2)


def _cost(spotter: VoiceSpotter, samples: np.ndarray) -> dict[str, Any]:
    figures = {"audio s per CPU s": round(times_real_time(spotter, np.resize(samples, TIMED_SECONDS * SAMPLE_RATE)))}
    if front_end := spotter.front_end:
        figures["parameters"] = front_end.file.facts["parameters"]
        figures["delay, ms"] = round(1000 * front_end.most_delay_seconds)
    return figures
