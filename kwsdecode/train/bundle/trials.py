"""Decode simulated recordings for many keywords at once, and say which hypotheses are right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.search.evidence import renumber_rows
from kwsdecode.lang.endings import spoken_endings
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Units
from kwsdecode.scoring.matching import Row, match
from kwsdecode.simulate.conditions import MIXED
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.phrases import as_keyword, find_references, near_miss, random_phrase
from kwsdecode.simulate.recordings import Excerpt, Placed, simulate

RECORDING_SECONDS = 240
RUNNING_SHARE = 0.7  # of a recording; the rest is phrases said alone


@dataclass(frozen=True)
class TrialSettings:
    hours: float = 24.0  # of simulated recordings
    running_keywords: int = 220  # in each recording
    alone_keywords: int = 90
    near_misses: int = 100
    alone_weight: float = 3.0  # of a hit between two pauses, which is how wake words and commands are mostly said


@dataclass(frozen=True)
class Trial:
    keywords: list[Keyword]
    samples: np.ndarray
    references: list[Row]

    @classmethod
    def of(cls, keywords: list[Keyword], samples: np.ndarray, placed: Sequence[Placed], units: Units) -> "Trial":
        """A keyword that is said with an ending is a reference too, as it is meant to fire."""
        endings = {keyword.text: spoken_endings(keyword, units) for keyword in keywords}
        return cls(keywords, samples, list(find_references(keywords, placed, endings=endings)))


@dataclass(frozen=True)
class Outcome:
    hypotheses: np.ndarray
    evidence: np.ndarray
    raw_scores: np.ndarray
    is_hit: np.ndarray  # for each hypothesis
    is_alone: np.ndarray  # for each hypothesis: whether it hits a keyword that has a pause on both sides
    hit_scores: np.ndarray  # for each reference; -inf where nothing hit it


def random_trials(
    utterances: Sequence[Utterance], noise: NoiseBank, units: Units, settings: TrialSettings
) -> Iterator[Trial]:
    """Recordings whose keywords are phrases that they hold, and near misses of those."""
    rng = np.random.default_rng(0)
    mean_seconds = np.mean([utterance.seconds for utterance in utterances])
    utterance_count = int(np.ceil(RUNNING_SHARE * RECORDING_SECONDS / mean_seconds))
    for _ in range(max(1, round(settings.hours * 3600 / RECORDING_SECONDS))):
        running = [utterances[n] for n in rng.integers(len(utterances), size=utterance_count)]
        alone = [random_phrase(utterances, rng) for _ in range(settings.alone_keywords)]
        said = alone + [random_phrase(running, rng) for _ in range(settings.running_keywords)]
        # Half the near misses are of phrases said alone, or anything between two pauses would be trusted.
        sources = [rng.integers(len(alone) if rng.random() < 0.5 else len(said)) for _ in range(settings.near_misses)]
        typed = [as_keyword(phrase.words, phrase.spellings) for phrase in said]
        typed += [near_miss(said[n], utterances, rng) for n in sources]
        keywords = list({keyword.text: keyword for keyword in typed}.values())
        samples, placed = next(simulate([*map(Excerpt.whole, running), *alone], noise, MIXED, np.inf, rng))
        yield Trial.of(keywords, samples, placed, units)


def run_trial(decoder: Decoder, trial: Trial) -> Outcome | None:
    """None if the search found nothing at all."""
    batches = [[array.copy() for array in batch] for batch in decoder.decode([trial.samples])]
    if not batches:
        return None
    hypotheses, evidence, scores = map(np.concatenate, zip(*batches, strict=True))
    renumber_rows(hypotheses)
    columns = hypotheses["keyword"].tolist(), decoder.seconds(hypotheses["end"] + 1).tolist(), scores.tolist()
    detections = [
        {"file": "", "keyword": trial.keywords[keyword].text, "end": end, "score": score, "index": index}
        for index, (keyword, end, score) in enumerate(zip(*columns, strict=True))
    ]
    hit_scores, is_hit = _hits(trial.references, detections, len(scores))
    alone = [reference for reference in trial.references if reference["style"] in ("alone", "cut out")]
    is_alone = _hits(alone, [detections[index] for index in np.flatnonzero(is_hit)], len(scores))[1]
    return Outcome(hypotheses, evidence, scores, is_hit, is_alone, hit_scores)


def _hits(references: Sequence[Row], detections: Sequence[Row], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each reference's score, and which of `count` hypotheses are hits among these detections."""
    hit_scores, false_alarms = match(references, detections)
    is_hit = np.zeros(count, bool)
    is_hit[[detection["index"] for detection in detections]] = True
    is_hit[[detection["index"] for detection in false_alarms]] = False
    return hit_scores, is_hit
