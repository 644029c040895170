"""False rejects against false alarms per hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

BOOTSTRAP_DRAWS = 400
KEYWORDS_IN_A_SAMPLE = 20  # this many stand for keywords in general, and are resampled too
FEWEST_FALSE_ALARMS = 3  # that a rate must allow in the negative audio, for its threshold to mean much


@dataclass(frozen=True)
class Trials:
    """One keyword's results."""

    keyword: str
    hits: np.ndarray  # a score for each time it was said; -inf where nothing was detected
    false_alarms: np.ndarray  # scores
    hours: float  # of negative audio

    def allowed(self, rates: np.ndarray | float) -> np.ndarray:
        return np.floor(np.multiply(rates, self.hours) + 1e-9).astype(int)

    def threshold(self, rates: np.ndarray | float) -> np.ndarray:
        """Scores above this give at most that many false alarms per hour."""
        ranked = np.append(np.sort(self.false_alarms)[::-1], -np.inf)
        return ranked[np.minimum(self.allowed(rates), len(ranked) - 1)]

    def miss_percent(self, rates: np.ndarray | float) -> np.ndarray:
        return self._missed(self.threshold(rates))

    def resampled_miss_percent(self, rate: float, prior: float, rng: np.random.Generator) -> np.ndarray:
        """Bootstrap draws. Both the spoken keywords and the false alarms that set the threshold are a sample.

        `prior` hits and misses are added, so that ten hits out of ten do not look like certainty.
        """
        allowed = int(self.allowed(rate))
        ranked = np.append(np.sort(self.false_alarms)[::-1][: 2 * allowed + 30], -np.inf)
        seen = rng.poisson(1, (BOOTSTRAP_DRAWS, len(ranked) - 1)).cumsum(axis=1)
        missed = self._missed(ranked[(seen <= allowed).sum(axis=1)]) / 100
        return 100 * rng.beta(missed * len(self.hits) + prior, (1 - missed) * len(self.hits) + prior)

    def _missed(self, thresholds: np.ndarray) -> np.ndarray:
        return 100 * np.searchsorted(np.sort(self.hits), thresholds, side="right") / len(self.hits)


def percent(share: Any) -> float:
    """A share from 0 to 1 as results.json holds it."""
    return round(100 * float(share), 2)


def pooled(keywords: Sequence[Trials]) -> Trials:
    """All keywords under one threshold, which tests whether their scores are comparable."""
    hits = np.concatenate([k.hits for k in keywords])
    false_alarms = np.concatenate([k.false_alarms for k in keywords])
    return Trials("pooled", hits, false_alarms, sum(k.hours for k in keywords))


def mean_miss_percent(keywords: Sequence[Trials], rates: np.ndarray | float) -> np.ndarray:
    return np.mean([keyword.miss_percent(rates) for keyword in keywords], axis=0)


def at_default_rate(keywords: Sequence[Trials], threshold: float) -> dict[str, float]:
    """What a user gets from a Spotter's default threshold, as the mean over keywords."""
    missed = np.mean([(k.hits < threshold).mean() for k in keywords])
    rate = np.mean([(k.false_alarms >= threshold).sum() / k.hours for k in keywords])
    return {"miss, asked for 0.5": percent(missed), "FA/h, asked for 0.5": round(float(rate), 2)}


def measure(keywords: Sequence[Trials], rates: Sequence[float]) -> dict[str, Any]:
    """Percent missed at each rate, as the mean over keywords with a threshold for each, and its 95% interval."""
    rng = np.random.default_rng(0)
    hours = min(keyword.hours for keyword in keywords)
    metrics: dict[str, Any] = {
        "keywords": len(keywords),
        "positives": sum(len(k.hits) for k in keywords),
        "hours": round(hours, 3),
    }
    notes = []
    for rate in rates:
        each = np.array([keyword.resampled_miss_percent(rate, 0.5 / len(keywords), rng) for keyword in keywords])
        if len(keywords) >= KEYWORDS_IN_A_SAMPLE:
            each = np.take_along_axis(each, rng.integers(len(keywords), size=each.shape), axis=0)
        draws = each.mean(axis=0)
        missed = float(mean_miss_percent(keywords, rate))
        # Resampling shifts extreme thresholds. One keyword's spread hides that, but a mean over hundreds would not.
        interval = np.percentile(draws - np.median(draws) + missed, [2.5, 97.5]).clip(0, 100)
        metrics[f"miss@{rate:g}"] = round(missed, 2)
        metrics[f"miss@{rate:g} interval"] = interval.round(2).tolist()
        if rate * hours < FEWEST_FALSE_ALARMS:
            notes.append(
                f"{hours:.2g} hours of negative audio is too little to measure {rate:g} per hour; "
                f"that needs {FEWEST_FALSE_ALARMS / rate:.2g} or more"
            )
    if len(keywords) > 1:
        metrics |= {f"pooled miss@{rate:g}": round(float(pooled(keywords).miss_percent(rate)), 2) for rate in rates}
    return metrics | ({"notes": notes} if notes else {})
