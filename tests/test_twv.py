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


def test_phrases_need_one_speaker_short_gaps_and_a_whole_first_word():
    def said(*words):
        return [Lexeme(start, start + 0.5, text.rstrip("-"), not text.endswith("-")) for start, text in words]

    track = "a", 1
    first = said((0, "Red"), (1, "cross"), (3, "red"), (4.1, "cross"), (6, "red-"), (6.5, "cross"), (9, "red"))
    rttm = {(track, "one"): first, (track, "two"): said((9.5, "cross"), (30, "red"), (30.5, "cross"))}
    ecf = [Excerpt(track, 0, 20, "cts"), Excerpt(("a", 2), 0, 20, "cts"), Excerpt(("b", 1), 0, 10, "splitcts")]
    assert list(Reference(ecf, rttm, lowercase=True).occurrences("RED cross")) == [(track, (0, 1.5))]
    assert list(Reference(ecf, rttm, lowercase=False).occurrences("red cross")) == []
    assert scored_seconds(ecf) == 25


@pytest.fixture
def scored(run, tmp_path):
    """Scores the terms of one 1001-second recording, so that a false alarm on a term said once costs 0.9999."""

    def scored(lexemes, claims, normalize="lowercase"):
        kws = "".join(f'<kw kwid="{term}"><kwtext>{term}</kwtext></kw>' for term in claims)
        found = "".join(
            f'<detected_kwlist kwid="{term}">'
            + "".join(f'<kw file="a" channel="1" tbeg="{t}" dur="0.5" score="{s}" decision="{d}"/>' for t, s, d in own)
            + "</detected_kwlist>"
            for term, own in claims.items()
        )
        files = {
            "ecf": '<ecf><excerpt audio_filename="audio/a.sph" channel="1" tbeg="0" dur="1001"/></ecf>',
            "rttm": "".join(f"LEXEME a 1 {start} 0.5 {word} {kind} ann <NA>\n" for start, word, kind in lexemes),
            "kwlist": f'<kwlist compareNormalize="{normalize}">{kws}</kwlist>',
            "kwslist": f"<kwslist>{found}</kwslist>",
        }
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        return json.loads(run("score", *(f"--{name}={tmp_path / name}" for name in files), "--format=json")[1])

    return scored


@pytest.mark.parametrize(
    ("claims", "atwv", "mtwv"),
    [
        ([(10, 1, "YES")], 1, 1),
        ([], 0, 0),
        ([(10, 1, "NO")], 0, 1),  # only the actual value follows decisions
        ([(10.75, 1, "YES")], 1, 1),  # its midpoint is 0.5 s after the word
        ([(10.76, 1, "YES")], -0.9999, -0.9999),
        ([(10, 2, "YES"), (10.1, 1, "YES")], 1 - 0.9999, 1),  # a word is hit only once
        ([(10, 1, "YES"), (50, 2, "NO"), (60, 3, "NO")], 1, -0.9998),
        ([(10, 1, "YES"), (2000, 2, "YES")], 1, 1),  # outside the excerpt
    ],
)
def test_values_that_follow_from_the_definition(scored, claims, atwv, mtwv):
    figures = scored([(10, "red", "lex")], {"red": claims})
    assert (figures["atwv"], figures["mtwv"]) == pytest.approx((atwv, mtwv))


def test_terms_that_occur_weigh_alike_and_others_not_at_all(scored):
    lexemes = [(10, "red", "lex"), *((start, "blue", "lex") for start in (20, 30, 40, 50))]
    claims = {"red": [(10, 1, "YES")], "blue": [(20, 1, "YES"), (90, 1, "YES")], "green": [(70, 1, "YES")]}
    figures = scored(lexemes, claims)
    assert figures["atwv"] == pytest.approx(1 - (0 + 3 / 4 + 999.9 / (1001 - 4)) / 2)
    assert [figures[name] for name in ("terms", "targets", "hits", "false_alarms")] == [2, 5, 2, 1]


def test_kind_and_case_count_for_a_phrases_first_word_only(scored):
    matching = [(10, "red", "lex"), (10.5, "CROSS", "lex"), (20, "red", "lex"), (20.5, "cross", "frag")]
    others = [(30, "Red", "lex"), (30.5, "cross", "lex"), (40, "red", "fp"), (40.5, "cross", "lex")]
    figures = scored(matching + others, {"red cross": [(10, 1, "YES"), (20, 1, "YES")]}, normalize="")
    assert (figures["targets"], figures["atwv"]) == (2, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<kwlist", "line 1"), ("<ecf/>", "expected <kwlist>"), ("<kwlist><kw/></kwlist>", "attribute 'kwid'")],
)
def test_a_bad_kwlist_is_named(run, tmp_path, content, cause):
    (path := tmp_path / "terms.xml").write_text(content)
    status, _, error = run("score", *(f"--{name}={path}" for name in ("ecf", "rttm", "kwlist", "kwslist")))
    assert status == 1 and "terms.xml" in error and cause in error
