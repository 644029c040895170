from functools import cache

import numpy as np
import pytest
from sklearn import metrics

from kwsdecode.decode.dtw import WARP_COST, Dtw
from kwsdecode.enrolment.averaging import average
from kwsdecode.recipes import ranking
from kwsdecode.runtime.projection import unit_length


def best_match(cosines, end):
    """Over every path, by the definition: its mean cosine, and its length."""

    @cache
    def best(t, j):
        if j < 0:
            return (0.0, 0) if j == -1 and t >= -1 else (-np.inf, 0)
        ways = [
            (n, 1, cosines[t - n + 1 : t + 1, j].mean() - cost)
            for n, cost in ((1, 0), (2, WARP_COST), (3, 3 * WARP_COST))
            if n <= t + 1
        ]
        ways += [(1, 2, cosines[t, j - 1 : j + 1].sum() - WARP_COST)] if j and t >= 0 else []
        return max(
            ((best(t - n, j - m)[0] + gain, best(t - n, j - m)[1] + n) for n, m, gain in ways), default=(-np.inf, 0)
        )

    total, length = best(end, cosines.shape[1] - 1)
    return total / cosines.shape[1], length


@pytest.mark.parametrize("dimensions", [3, 8, 39])
def test_dtw_finds_the_best_path_however_the_stream_is_cut(dimensions):
    rng = np.random.default_rng(dimensions)
    frames, *templates = (
        unit_length(rng.normal(size=(n, dimensions))).astype(np.float32) for n in (60, 1, 15, 2, 21, 7)
    )
    dtw = Dtw(templates)
    scores, spans = map(np.concatenate, zip(*map(dtw.feed, np.split(frames, [0, 1, 9, 10, 37])), strict=True))
    for n, template in enumerate(templates):
        for end in range(0, 60, 3):
            score, length = best_match(frames @ template.T, end)
            assert (
                (scores[end, n], spans[end, n]) == pytest.approx((score, length), abs=1e-5)
                if score > -np.inf
                else scores[end, n] < -9
            )


def test_averaging_recovers_a_sequence_from_warped_noisy_copies():
    rng = np.random.default_rng(0)
    true = unit_length(rng.normal(size=(8, 30)))
    copies = [np.repeat(true, rng.integers(1, 4, 8), axis=0) for _ in range(7)]
    cosines = average([unit_length(x + rng.normal(0, 0.15, x.shape)).astype(np.float32) for x in copies]) @ true.T
    assert list(dict.fromkeys(cosines.argmax(axis=1))) == list(range(8)) and np.median(cosines.max(axis=1)) > 0.92


def test_the_equal_error_rate_is_where_the_two_errors_meet():
    rng = np.random.default_rng(0)
    is_true = rng.random(500) < 0.3
    scores = (rng.normal(size=500) + is_true).round(1)
    false, true, _ = metrics.roc_curve(is_true, scores)
    assert ranking.equal_error_rate(is_true, scores) == pytest.approx(
        false[np.abs(false + true - 1).argmin()], abs=0.02
    )


def test_a_match_cannot_begin_in_the_clip_before():
    template = np.eye(8, dtype=np.float32)
    dtw = Dtw([template])
    second_half = np.repeat(template[4:], 2, axis=0)
    alone = dtw.best_scores(second_half)
    dtw.best_scores(template[:4])
    assert dtw.best_scores(second_half) == alone < 0.6


def test_a_keywords_threshold_comes_from_the_other_fold():
    low, high = (np.array([1.0, 2]), np.array([0.0])), (np.array([11.0, 12]), np.array([10.0]))
    assert ranking.balanced_f1(*zip(low, low, strict=True), np.array([0, 1])) == 1
    assert ranking.balanced_f1(*zip(low, high, strict=True), np.array([0, 1])) == pytest.approx((0 + 2 / 3) / 2)
