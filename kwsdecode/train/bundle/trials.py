"""Decode simulated recordings for many keywords at once, and say which hypotheses are right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.decode.decoder import Decoder
from kwsdecode.decode.search.evidence import renumber_rows
from kwsdecode.lang.keyword import Keyword
from kwsdecode.simulate.phrases import find_references
from kwsdecode.simulate.recordings import Placed

END_TOLERANCE_SECONDS = 0.35


@dataclass(frozen=True)
class Outcome:
    hypotheses: np.ndarray
    evidence: np.ndarray
    raw_scores: np.ndarray
    hit_of: np.ndarray  # for each reference, the index of its hypothesis, or -1
    keyword_of: np.ndarray  # for each reference
    is_alone: np.ndarray  # for each reference: whether it has a pause on both sides

    @property
    def is_hit(self) -> np.ndarray:
        return np.isin(np.arange(len(self.hypotheses)), self.hit_of)


def run_trial(
    decoder: Decoder, keywords: Sequence[Keyword], samples: np.ndarray, placed: Sequence[Placed]
) -> Outcome | None:
    """None if the search found nothing at all."""
    batches = [(h.copy(), evidence.copy(), scores.copy()) for h, evidence, scores in decoder.decode([samples])]
    if not batches:
        return None
    hypotheses, evidence, scores = map(np.concatenate, zip(*batches, strict=True))
    renumber_rows(hypotheses)
    index_of = {keyword.text: index for index, keyword in enumerate(keywords)}
    references = find_references(keywords, placed)
    keyword_of = np.array([index_of[reference["keyword"]] for reference in references], int)
    by_keyword = np.argsort(hypotheses["keyword"], kind="stable")
    edges = np.searchsorted(hypotheses["keyword"][by_keyword], np.arange(len(keywords) + 1))
    ends = decoder.seconds(hypotheses["end"] + 1)
    hit_of = np.full(len(references), -1)
    for n, reference in enumerate(references):
        own = by_keyword[edges[keyword_of[n]] : edges[keyword_of[n] + 1]]
        near = own[(ends[own] > reference["start"]) & (ends[own] < reference["end"] + END_TOLERANCE_SECONDS)]
        if len(near):
            hit_of[n] = near[hypotheses["llr"][near].argmax()]
    is_alone = np.array([reference["style"] != "running" for reference in references], bool)
    return Outcome(hypotheses, evidence, scores, hit_of, keyword_of, is_alone)
