"""Term-weighted value, as NIST's KWSEval computes it.

TWV = 1 - the mean, over terms that occur, of P_miss + BETA P_fa, with P_fa = false alarms / (seconds - targets)
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kwsdecode.errors import InputError, require
from kwsdecode.formats.nist import Claim, Excerpt, Kwlist, Lexeme, Track

BETA = 999.9
WORD_GAP_SECONDS = MATCH_SECONDS = 0.5

Span = tuple[float, float]


class Reference:
    """What was really said, and which stretches of audio are scored."""

    def __init__(self, ecf: Sequence[Excerpt], rttm: Mapping[tuple[Track, str], list[Lexeme]], lowercase: bool) -> None:
        self.seconds = round(scored_seconds(ecf))
        self._normal = str.lower if lowercase else str
        self._excerpts = defaultdict(list)
        for excerpt in ecf:
            self._excerpts[excerpt.track].append(excerpt)
        self._places = defaultdict(list)
        for (track, _), lexemes in rttm.items():
            for at, lexeme in enumerate(lexemes):
                if lexeme.is_word:
                    self._places[self._normal(lexeme.text)].append((track, lexemes, at))

    def is_scored(self, track: Track, start: float, end: float) -> bool:
        return any(excerpt.start <= start and end <= excerpt.end for excerpt in self._excerpts.get(track, ()))

    def occurrences(self, text: str) -> Iterator[tuple[Track, Span]]:
        """Where a term is said. As in KWSEval, some rules hold for a phrase's first word only.

        That word must lie in an excerpt, be no fragment or filled pause, and match in case unless the kwlist says
        otherwise. Later words match in any case, and whatever their kind.
        """
        words = self._normal(text).split()
        later_words = [word.lower() for word in words[1:]]
        for track, lexemes, at in self._places.get(words[0], ()):
            said = lexemes[at : at + len(words)]
            together = all(round(b.start - a.end, 4) <= WORD_GAP_SECONDS for a, b in pairwise(said))
            same = [lexeme.text.lower() for lexeme in said[1:]] == later_words
            if same and together and self.is_scored(track, said[0].start, said[0].end):
                yield track, (said[0].start, said[-1].end)


def scored_seconds(ecf: Sequence[Excerpt]) -> float:
    """An excerpt counts until the next of its file begins, and one side of a split call counts half."""
    ordered = sorted(ecf, key=lambda excerpt: (excerpt.track[0], excerpt.start, excerpt.end))
    seconds = 0.0
    for excerpt, after in zip(ordered, [*ordered[1:], None], strict=False):
        end = min(excerpt.end, after.start) if after and after.track[0] == excerpt.track[0] else excerpt.end
        seconds += (end - excerpt.start) * (0.5 if excerpt.source_type == "splitcts" else 1)
    return seconds


def matched(targets: Sequence[Span], claims: Sequence[Claim]) -> list[bool]:
    """Which claims are hits, one to one: as many as possible, and of those the surest.

    Each claim in turn, surest first, gets a target if the earlier ones can move along to make room.
    """
    targets = sorted(targets)
    starts = [start for start, _ in targets]
    longest = max((end - start for start, end in targets), default=0)

    def reach(claim: Claim) -> list[int]:
        middle = round((claim.start + claim.end) / 2, 5)
        first = bisect_left(starts, middle - MATCH_SECONDS - longest - 1)
        near = range(first, bisect_right(starts, middle + MATCH_SECONDS + 1))
        return [n for n in near if targets[n][0] - MATCH_SECONDS <= middle <= targets[n][1] + MATCH_SECONDS]

    reaches = list(map(reach, claims))
    owners: dict[int, int] = {}  # the claim that has each target
    hits = [False] * len(claims)
    for new in sorted(range(len(claims)), key=lambda n: (-claims[n].score, not claims[n].decision)):
        came_from: dict[int, int | None] = dict.fromkeys(reaches[new])
        for target in (queue := list(came_from)):
            if target not in owners:
                while (earlier := came_from[target]) is not None:
                    owners[target] = owners[earlier]
                    target = earlier
                owners[target] = new
                hits[new] = True
                break
            onward = [other for other in reaches[owners[target]] if other not in came_from]
            came_from |= dict.fromkeys(onward, target)
            queue += onward
    return hits


def term_weighted_value(reference: Reference, kwlist: Kwlist, claims: Mapping[str, Sequence[Claim]]) -> dict[str, Any]:
    """ATWV follows the system's decisions. MTWV is the best over thresholds at the system's scores."""
    for kwid in claims.keys() - kwlist.terms.keys():
        raise InputError(f"the kwslist has '{kwid}', which is not in {kwlist.name}")
    rows = []  # one for each claim: its score, its decision, and what it is worth
    terms = all_targets = 0
    for kwid, text in kwlist.terms.items():
        targets = defaultdict(list)
        for track, span in reference.occurrences(text):
            targets[track].append(span)
        if not (count := sum(map(len, targets.values()))):
            continue
        require(count < reference.seconds, f"'{text}' occurs more often than the ECF has seconds")
        terms += 1
        all_targets += count
        own = defaultdict(list)
        for claim in claims.get(kwid, ()):
            if reference.is_scored(claim.track, claim.start, claim.end):
                own[claim.track].append(claim)
        for track, some in own.items():
            for claim, hit in zip(some, matched(targets[track], some), strict=True):
                rows.append((claim.score, claim.decision, 1 / count if hit else -BETA / (reference.seconds - count)))
    require(terms > 0, "no term of the kwlist occurs in the RTTM within the ECF's excerpts")
    scores, decisions, values = np.array(sorted(rows, reverse=True)).reshape(-1, 3).T
    thresholds = np.flatnonzero(np.diff(scores, append=-np.inf))
    curve = np.cumsum(values)[thresholds] / terms
    accepted = values[decisions > 0]
    return {
        "atwv": float(accepted.sum() / terms),
        "mtwv": float(curve.max()) if rows else 0.0,
        "mtwv_threshold": float(scores[thresholds[curve.argmax()]]) if rows else None,
        "terms": terms,
        "targets": all_targets,
        "hits": int((accepted > 0).sum()),
        "false_alarms": int((accepted < 0).sum()),
        "seconds": reference.seconds,
    }
