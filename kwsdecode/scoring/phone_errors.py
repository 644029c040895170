"""The phone error rate of a model's filler, which is a phone loop with a bigram LM."""

from collections.abc import Iterable, Sequence

import numpy as np

from kwsdecode.decode.decoder import keyword_filler
from kwsdecode.decode.search.tokens import best_path
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.lang.units import SILENCE, Spelling
from kwsdecode.runtime.bundle import Model

Words = Sequence[Sequence[Spelling]]  # for each word, its pronunciations


def phone_error_percent(model: Model, utterances: Iterable[tuple[np.ndarray, Words]]) -> float:
    graph = keyword_filler(model, [], DecodeSettings()).filler_graph()
    topology = model.topology
    errors = phones = 0
    for samples, words in utterances:
        path = best_path(graph, model.outputs(samples)[:, 0])
        pdfs = path.ilabel - 1 if path else np.zeros(0, int)
        begins = pdfs % 2 == 0 if topology.kind == "chain" else np.diff(pdfs, prepend=SILENCE) != 0
        units = topology.unit_of_pdf[pdfs[begins]]
        errors += edit_distance(words, units[units != SILENCE])
        phones += sum(len(word[0]) for word in words)
    return 100 * errors / phones


def edit_distance(words: Words, heard: np.ndarray) -> int:
    """Levenshtein's, with each word in whichever pronunciation fits best."""
    position = np.arange(len(heard) + 1)

    def extended(costs: np.ndarray, spelling: Spelling) -> np.ndarray:
        for unit in spelling:
            costs = np.minimum(costs + 1, np.append(costs[0] + 1, costs[:-1] + (heard != unit)))
            costs = np.minimum.accumulate(costs - position) + position  # insertions
        return costs

    costs = position
    for word in words:
        costs = np.min([extended(costs, spelling) for spelling in word], axis=0)
    return int(costs[-1])
