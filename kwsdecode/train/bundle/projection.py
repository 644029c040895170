"""Give a bundle its encoder for enrolled keywords: a projection, a background, and their calibration."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.spotter import Detection, Spotter
from kwsdecode.enrolment.enrolment import Enrolment
from kwsdecode.enrolment.trimming import trimmed
from kwsdecode.errors import InputError, require
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import Encoder, principal_components
from kwsdecode.scoring.matching import match
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.recordings import Excerpt, Placed, simulate
from kwsdecode.simulate.surroundings import Surroundings

SHOTS, KEYWORD_SECONDS, MOST_ALONE = 5, (0.4, 1.2), 4
RATES = (300, 100, 30, 10, 3, 1, 0.3, 0.1)  # at which the curve is measured, if there are enough false alarms
FEWEST_ALARMS = 20
log = logging.getLogger(__name__)

Phrase = tuple[str, ...]
Recording = tuple[np.ndarray, list[Placed]]


@dataclass(frozen=True)
class EncoderSettings:
    dimensions: int = 40
    background_minutes: float = 30.0
    keywords: int = 200

    def __post_init__(self) -> None:
        require(self.dimensions > 0 and self.keywords > 0, "settings 'dimensions' and 'keywords' must be positive")
        require(self.background_minutes >= 5, "setting 'background_minutes' must be at least 5")


def add_encoder(
    model: Model,
    groups: Sequence[Sequence[Utterance]],
    held_out: Sequence[Utterance],
    noise: NoiseBank,
    settings: EncoderSettings,
) -> Model:
    """Each group, such as one of other languages, has an equal share of the background. Keywords are of the first."""
    rng, surroundings = np.random.default_rng(0), Surroundings(0.5, (5, 20), reverb_share=0.2)
    seconds = settings.background_minutes * 60 / len(groups)
    samples = np.concatenate([_background(group, noise, surroundings, seconds, rng) for group in groups])
    outputs = model.outputs(samples).reshape(-1, model.network.outputs)
    mean, components = principal_components(outputs)
    arrays = {"mean": mean, "projection": np.ascontiguousarray(components[:, : settings.dimensions])}
    arrays["background"] = np.rint(Encoder(arrays).embed(outputs) * 127).astype(np.int8)
    arrays |= {"margins": np.array([-1.0, 1.1]), "scores": np.array([-2.5, 0]), "sharpening": np.array([0.2, 0])}
    model = replace(model, encoder=Encoder(arrays))

    said = _phrases(held_out)
    enrolments = _enrolments(model, groups[0], said, noise, settings.keywords, rng)
    if not enrolments:
        log.warning("no held-out phrase is said by %d other speakers, so enrolled keywords get rough thresholds", SHOTS)
        return model
    alone = [excerpt for each in enrolments for excerpt in said[tuple(each.name.split())][:MOST_ALONE]]
    recordings = list(simulate([*map(Excerpt.whole, held_out), *alone], noise, surroundings, 600, rng))
    keyword_hours = len(enrolments) * sum(utterance.seconds for utterance in held_out) / 3600
    arrays |= _curve(_trials(model, enrolments, recordings)[1], keyword_hours)
    with_text = [replace(each, text=each.name) for each in enrolments]
    arrays["sharpening"] = _sharpening(model, arrays, with_text, recordings, keyword_hours)
    return model


def _background(
    group: Sequence[Utterance], noise: NoiseBank, surroundings: Surroundings, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    """Running speech, and as often a word or two said alone."""
    chosen = [group[n] for n in rng.integers(len(group), size=int(seconds))]
    firsts = [int(rng.integers(len(utterance.words))) for utterance in chosen]
    excerpts = [
        Excerpt(utterance, first, min(first + int(rng.integers(1, 4)), len(utterance.words)), alone=True)
        if n % 2
        else Excerpt.whole(utterance)
        for n, (utterance, first) in enumerate(zip(chosen, firsts, strict=True))
    ]
    return next(simulate(excerpts, noise, surroundings, seconds, rng))[0]


def _phrases(utterances: Sequence[Utterance]) -> dict[Phrase, list[Excerpt]]:
    found = defaultdict(list)
    for utterance in utterances:
        spans = np.asarray(utterance.word_spans) / SAMPLE_RATE
        for first, end in ((n, n + size) for size in (1, 2) for n in range(len(spans) + 1 - size)):
            if KEYWORD_SECONDS[0] <= spans[end - 1, 1] - spans[first, 0] <= KEYWORD_SECONDS[1]:
                found[tuple(utterance.words[first:end])].append(Excerpt(utterance, first, end, alone=True))
    return found


def _enrolments(
    model: Model,
    utterances: Sequence[Utterance],
    said: dict[Phrase, list[Excerpt]],
    noise: NoiseBank,
    count: int,
    rng: np.random.Generator,
) -> list[Enrolment]:
    """Phrases that the held-out speech has too, and that are long enough to be chosen as keywords."""
    phrases, enrolments = _phrases(utterances), list[Enrolment]()
    candidates = [phrase for phrase in sorted(said) if len("".join(phrase)) >= 6]
    for phrase in (candidates[n] for n in rng.permutation(len(candidates))):
        speakers = list({excerpt.utterance.speaker: excerpt for excerpt in phrases.get(phrase, ())}.values())
        if len(speakers) >= SHOTS and len(enrolments) < count:
            spoken = simulate(speakers[:SHOTS], noise, Surroundings(), 0, rng)
            try:
                clips = [np.rint(trimmed(model, samples) * INT16_SCALE).astype(np.int16) for samples, _ in spoken]
            except InputError:
                continue
            enrolments.append(Enrolment(" ".join(phrase), None, clips))
    return enrolments


def _trials(
    model: Model, enrolments: Sequence[Enrolment], recordings: Sequence[Recording]
) -> tuple[np.ndarray, np.ndarray]:
    """The scores of all hits, and of all false alarms. Without a text these are raw scores."""
    spotter = Spotter(enrolled=enrolments, model=model).unthresholded()
    references, detections = [], []

    def row(file: int, d: Detection) -> dict:
        return {"file": file, "keyword": d.keyword, "end": d.end, "score": d.score if enrolments[0].text else d.llr}

    for file, (samples, placed) in enumerate(recordings):
        detections += [row(file, detection) for detection in spotter.process_recording([samples])]
        for each in placed:
            words, seconds = each.excerpt.words, each.word_seconds
            for first, last in ((n, n + more) for more in (0, 1) for n in range(len(words) - more)):
                if (text := " ".join(words[first : last + 1])) in spotter.names:
                    references.append(
                        {"file": file, "keyword": text, "start": seconds[first, 0], "end": seconds[last, 1]}
                    )
    hits, false_alarms = match(references, detections)
    return hits, np.sort([alarm["score"] for alarm in false_alarms])[::-1]


def _curve(false_alarms: np.ndarray, keyword_hours: float) -> dict[str, np.ndarray]:
    rates = [rate for rate in RATES if FEWEST_ALARMS <= rate * keyword_hours < len(false_alarms)]
    if len(rates) < 2:
        log.warning("there is too little held-out speech to calibrate enrolled keywords")
        return {}
    margins = false_alarms[[int(rate * keyword_hours) for rate in rates]]
    log.info("raw scores at %s false alarms per hour: %s", rates, margins.round(2))
    return {"margins": margins, "scores": -np.log10(rates)}


def _sharpening(
    model: Model, arrays: dict, enrolments: Sequence[Enrolment], recordings: Sequence[Recording], keyword_hours: float
) -> np.ndarray:
    """The recordings' share of the score that misses least, and the bonus that keeps the typed keywords' rate."""
    results = {}
    for share in (0, 0.2, 0.4):
        arrays["sharpening"] = np.array([share, 0])
        hits, false_alarms = _trials(model, enrolments, recordings)
        threshold = np.append(false_alarms, 0)[min(int(keyword_hours), len(false_alarms))]
        results[share] = np.mean(hits <= threshold), threshold
        log.info(
            "with a text, and %.1f of the score from the recordings: %.1f%% missed", share, 100 * results[share][0]
        )
    best = min((0.2, 0.4), key=lambda share: results[share][0])
    return np.array([best, results[0][1] - results[best][1]])
