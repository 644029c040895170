import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from kwsdecode.formats.nist import Claim, Excerpt, Lexeme
from kwsdecode.scoring.twv import Reference, matched, scored_seconds


@pytest.mark.parametrize(
    ("ecf", "case", "expected"),
    [
        ("test5", "test5", (35, 17, 10, -36.6813, 0.2)),
        ("test5.short", "test5", (25, 17, 0, 0.6333, 0.6333)),
        ("test8", "test8.cantonese", (2, 1, 0, 0.5, 0.5)),
    ],
)
def test_the_figures_that_nists_own_tool_prints(run, shared, ecf, case, expected):
    names = {"ecf": f"{ecf}.ecf.xml", "rttm": f"{case}.rttm"} | {k: f"{case}.{k}.xml" for k in ("kwlist", "kwslist")}
    found = json.loads(run("score", *(f"--{k}={shared / 'nist' / v}" for k, v in names.items()), "--format=json")[1])
    assert tuple(round(found[name], 4) for name in ("targets", "hits", "false_alarms", "atwv", "mtwv")) == expected


def test_matching_is_the_best_assignment():
    rng = np.random.default_rng(0)
    for _ in range(200):
        targets = [(start, start + rng.uniform(0.1, 1)) for start in rng.uniform(0, 6, rng.integers(1, 7))]
        claims = [Claim(("a", 1), start, start + 0.4, rng.random(), True) for start in rng.uniform(0, 6, 8)]
        worth = np.array(
            [[(a - 0.5 <= c.start + 0.2 <= b + 0.5) * (100 + c.score) for a, b in targets] for c in claims]
        )
        best = [row for row, column in zip(*linear_sum_assignment(-worth), strict=True) if worth[row, column]]
        assert np.flatnonzero(matched(targets, claims)).tolist() == best


def test_phrases_need_one_speaker_short_gaps_and_whole_words():
    def said(*words):
        return [Lexeme(start, start + 0.5, text.rstrip("-"), not text.endswith("-")) for start, text in words]

    track = "a", 1
    first = said((0, "Red"), (1, "cross"), (3, "red"), (4.1, "cross"), (6, "red"), (6.5, "cross-"), (9, "red"))
    rttm = {(track, "one"): first, (track, "two"): said((9.5, "cross"), (30, "red"), (30.5, "cross"))}
    ecf = [Excerpt(track, 0, 20, "cts"), Excerpt(("a", 2), 0, 20, "cts"), Excerpt(("b", 1), 0, 10, "splitcts")]
    assert list(Reference(ecf, rttm, lowercase=True).occurrences("RED cross")) == [(track, (0, 1.5))]
    assert list(Reference(ecf, rttm, lowercase=False).occurrences("red cross")) == []
    assert scored_seconds(ecf) == 25


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<kwlist", "line 1"), ("<ecf/>", "expected <kwlist>"), ("<kwlist><kw/></kwlist>", "attribute 'kwid'")],
)
def test_a_bad_kwlist_is_named(run, tmp_path, content, cause):
    (path := tmp_path / "terms.xml").write_text(content)
    status, _, error = run("score", *(f"--{name}={path}" for name in ("ecf", "rttm", "kwlist", "kwslist")))
    assert status == 1 and "terms.xml" in error and cause in error
