"""Fit a model's calibration on held-out speech, for keywords in general."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.calibration import UNCALIBRATED_OFFSETS, Calibration, describe_keyword
from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import InputError, require
from kwsdecode.lang.keyword import Keyword
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict
from kwsdecode.simulate.conditions import CONDITIONS, MIXED
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.phrases import as_keyword, random_phrase
from kwsdecode.simulate.recordings import Excerpt, simulate
from kwsdecode.train.bundle.trials import Trial, run_trial

RECORDING_SECONDS = 120
HIGHEST_RATE = 15  # on the curve: beyond it the search drops hypotheses, and the curve goes on straight
FEWEST_EVENTS = 20  # behind each point of the curve
COMMON_WORDS = 8000
RIDGE = 3.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CalibrationSettings:
    keywords: int = 1500
    least_offset: float | None = None  # default: that of an uncalibrated model, less 2
    caution: float = 1.2  # plan for this many times the false alarms that were counted

    def __post_init__(self) -> None:
        require(self.keywords > 0 and self.caution > 0, "settings 'keywords' and 'caution' must be positive")


@dataclass(frozen=True)
class Scores:
    """Raw scores, each with the index of its keyword. A reference with no hypothesis has -inf."""

    keywords: list[str]
    features: np.ndarray  # [keywords, describe_keyword]
    hours: float
    false_alarms: np.ndarray
    false_alarm_keyword: np.ndarray
    hits: np.ndarray
    hit_keyword: np.ndarray


def common_words(utterances: Sequence[Utterance]) -> list[str]:
    counts = Counter(word for utterance in utterances for word in utterance.words)
    return [word for word, count in counts.most_common(COMMON_WORDS) if count > 1]


def gather_scores(model: Model, utterances: Sequence[Utterance], noise: NoiseBank, count: int) -> Scores:
    """The speech is heard twice, clean and in mixed conditions. Lone phrases are added, as they pass for keywords."""
    rng = np.random.default_rng(1)
    keywords = _sample_keywords(model, utterances, count, rng)
    index_of = {keyword.text: index for index, keyword in enumerate(keywords)}
    decoder = Decoder(model, keywords, from_dict(DecodeSettings, model.decoding))
    excerpts = [*map(Excerpt.whole, utterances), *(random_phrase(utterances, rng) for _ in utterances[::2])]
    columns = []
    for surroundings in (CONDITIONS["clean"], MIXED):
        for samples, placed in simulate(excerpts, noise, surroundings, RECORDING_SECONDS, rng):
            trial = Trial.of(keywords, samples, placed, model.units)
            if outcome := run_trial(decoder, trial):
                wrong = ~outcome.is_hit
                said = np.array([index_of[reference["keyword"]] for reference in trial.references], int)
                running = np.array([reference["style"] == "running" for reference in trial.references], bool)
                false_alarms = outcome.raw_scores[wrong], outcome.hypotheses["keyword"][wrong]
                columns.append((*false_alarms, outcome.hit_scores[running], said[running]))
    if not columns:
        raise InputError("the search found nothing in this speech, so there is nothing to calibrate on")
    features = np.array([describe_keyword(keyword, model.filler) for keyword in keywords])
    return Scores(
        [keyword.text for keyword in keywords],
        features,
        2 * sum(u.seconds for u in utterances) / 3600,
        *map(np.concatenate, zip(*columns, strict=True)),
    )


def _sample_keywords(
    model: Model, utterances: Sequence[Utterance], count: int, rng: np.random.Generator
) -> list[Keyword]:
    """Phrases that were said, other words of the language, and pairs of words that nobody would say by chance."""
    vocabulary = [word for word in model.common_words if len(word) > 2] or [u.words[0] for u in utterances]
    keywords = {}
    for kind in rng.random(count):
        if kind < 0.4:
            phrase = random_phrase(utterances, rng)
            keyword = as_keyword(phrase.words, phrase.spellings)
        else:  # frequent words are likelier, but not by as much as in text
            words = [vocabulary[int(len(vocabulary) * rng.random() ** 2)] for _ in range(1 if kind < 0.8 else 2)]
            keyword = as_keyword(words, [model.units.spell(word) for word in words])
        keywords[keyword.text] = keyword
    return list(keywords.values())


def fit_calibration(scores: Scores, score_kind: str, settings: CalibrationSettings) -> Calibration:
    """Predict where each keyword's false alarms lie, then read the curve off all keywords' false alarms together."""
    least = UNCALIBRATED_OFFSETS[score_kind] - 2 if settings.least_offset is None else settings.least_offset
    features, hours = scores.features, scores.hours
    order = np.lexsort((-scores.false_alarms, scores.false_alarm_keyword))
    edges = np.searchsorted(scores.false_alarm_keyword[order], np.arange(len(features) + 1))
    # The mean of the best scores is steadier than the one at a given rank.
    top = max(3, round(2 * hours))
    best = [scores.false_alarms[order[first:end][:top]] for first, end in zip(edges, edges[1:], strict=False)]
    levels = np.array(
        [np.pad(b.clip(min=least - 4), (0, top - len(b)), constant_values=least - 4).mean() for b in best]
    )
    penalty = RIDGE * np.diag(np.arange(features.shape[1]) > 0)
    weights = np.linalg.solve(features.T @ features + penalty, features.T @ levels)

    # The curve is measured on the keywords that the floor leaves alone; for the others it errs on the safe side.
    free = np.ones(len(features), bool)
    for _ in range(2):
        counted = free[scores.false_alarm_keyword]
        margins = scores.false_alarms - (features @ weights)[scores.false_alarm_keyword]
        curve = _rate_curve(margins[counted], hours * free.sum() / settings.caution)
        shift = float(curve.margin(np.zeros(1))[0])
        weights[0] += shift
        free = features @ weights >= min(least, np.median(features @ weights))
    margins_at_knots = tuple(margin - shift for margin in curve.margins)
    calibration = Calibration(tuple(weights.tolist()), least, margins_at_knots, curve.scores)
    hit_scores = calibration.score(scores.hits - np.maximum(features @ weights, least)[scores.hit_keyword])
    log.info("calibrated on %d keywords and %.1f hours", len(features), hours)
    return replace(calibration, miss_weights=_fit_misses(scores, hit_scores))


def _rate_curve(margins: np.ndarray, keyword_hours: float) -> Calibration:
    """The margins of the 20th best false alarm, the 60th, the 180th and so on, against their rates."""
    ranked = np.sort(margins)[::-1]
    ranks = [rank for rank in FEWEST_EVENTS * 3 ** np.arange(20) if rank < len(ranked)]
    ranks = ranks[:2] + [rank for rank in ranks[2:] if rank / keyword_hours <= HIGHEST_RATE]
    knots = {float(ranked[rank]): float(-np.log10(rank / keyword_hours)) for rank in reversed(ranks)}
    if len(knots) < 2:
        raise InputError(
            f"the held-out speech gave only {len(margins)} false alarms, too few to calibrate on; add more"
        )
    return Calibration(margins=tuple(knots), scores=tuple(knots.values()))


def _fit_misses(scores: Scores, hit_scores: np.ndarray) -> tuple[float, ...]:
    """Logistic regression of a miss on the keyword and the threshold, with each keyword counting once."""
    if not len(hit_scores):
        return ()
    thresholds = np.repeat([-1.0, 0.0, 1.0], len(hit_scores))
    x = np.column_stack([np.tile(scores.features[scores.hit_keyword], (3, 1)), thresholds])
    missed = np.tile(hit_scores, 3) < thresholds
    share = np.tile(1 / np.bincount(scores.hit_keyword)[scores.hit_keyword], 3)

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x @ w
        value = share @ (np.logaddexp(0, odds) - missed * odds) + RIDGE * w[1:] @ w[1:]
        return value, x.T @ (share * (special.expit(odds) - missed)) + 2 * RIDGE * np.r_[0, w[1:]]

    return tuple(optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x.tolist())
