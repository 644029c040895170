"""What the second pass knows of words: how common each is, and how its sounds vary when it is said."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, permutations
from math import log
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from kwsdecode.corpora.store import Utterance
from kwsdecode.errors import InputError
from kwsdecode.graph.word_graph import BLANK, WordGraph, filler_graph
from kwsdecode.lang.units import PhoneUnits, Spelling, Units
from kwsdecode.runtime.second_pass import WindowListener
from kwsdecode.storage import damage_reported, read_table

FILLER_WORDS = 30_000
TRANSCRIPT_SHARE = 0.25  # of a word's probability, when there is a list of word counts too
MAX_VARIANT_EDITS = 2  # pronunciations that differ by more are other words that are spelt alike
VARIANT_SHARE = 0.5  # how often a word is said otherwise than as it is listed
MIN_VARIATION = 1e-3


def make_listener(
    encoder: Path, units: Units, utterances: Sequence[Utterance], word_counts: Path | None
) -> WindowListener:
    filler = word_filler(units, utterances, read_word_counts(word_counts) if word_counts else {})
    with damage_reported(encoder, "a second pass's encoder for this model's units"):
        return WindowListener(encoder.read_bytes(), filler, variations(units))


def read_word_counts(path: Path) -> dict[str, float]:
    try:
        counts = {word.lower(): float(count) for word, count in read_table(path).items()}
    except ValueError as error:
        raise InputError(f"{path}: each line must be a word and its count ({error})") from error
    if not counts or not all(0 < count < np.inf for count in counts.values()):
        raise InputError(f"{path}: needs words, each with a count above 0")
    return counts


def word_filler(units: Units, utterances: Sequence[Utterance], word_counts: Mapping[str, float]) -> WordGraph:
    """The commonest words of the transcripts and the list, each at the cost of its unigram probability."""
    spoken = Counter(word for utterance in utterances for word in utterance.words)
    share = TRANSCRIPT_SHARE if word_counts else 1
    probability: Counter[str] = Counter()
    for counts, weight in ((spoken, share), (word_counts, 1 - share)):
        total = sum(counts.values())
        probability.update({word: weight * count / total for word, count in counts.items()})
    known = [word for word, _ in probability.most_common() if word in spoken or units.is_listed(word)]
    by_sound: Counter[Spelling] = Counter()  # homophones share a path
    for word in known[:FILLER_WORDS]:
        by_sound.update(dict.fromkeys(units.spell(word), probability[word]))
    return filler_graph({sound: -log(total) for sound, total in by_sound.items()}, len(units.names))


def variations(units: Units) -> np.ndarray:
    """[unit as listed, unit as said]: how likely each change is. Unit 0 is none, for a dropped or an added sound.

    It is learnt from the words that the lexicon gives several pronunciations. They differ as speakers do: by reduced
    vowels, dropped stops and glides, and the mergers of common accents, and hardly ever by another consonant.
    """
    counts = np.zeros((len(units.names),) * 2)
    entries = groupby(units.lexicon, key=lambda entry: entry[0]) if isinstance(units, PhoneUnits) else ()
    for word in [word for word, pronunciations in entries if len(list(pronunciations)) > 1]:
        for listed, said in permutations(units.spell(word), 2):
            if Levenshtein.distance(listed, said) <= MAX_VARIANT_EDITS:
                _count_changes(listed, said, counts)
    changes = VARIANT_SHARE * counts / counts.sum(axis=1, keepdims=True).clip(1)
    changes[changes < MIN_VARIATION] = 0
    np.fill_diagonal(changes, 1)  # the listed pronunciation costs nothing, as it does in the filler
    return changes.astype(np.float32)


def _count_changes(listed: Spelling, said: Spelling, counts: np.ndarray) -> None:
    counts[BLANK, BLANK] += len(listed)
    for block in Levenshtein.opcodes(listed, said):
        before = listed[block.src_start : block.src_end] or BLANK
        after = said[block.dest_start : block.dest_end] or BLANK
        np.add.at(counts, (np.array(before), np.array(after)), 1)
