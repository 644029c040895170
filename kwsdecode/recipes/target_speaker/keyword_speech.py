"""Where a corpus has a keyword, where it has something like one, and where it has none."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from rapidfuzz.distance import Levenshtein

from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.errors import InputError
from kwsdecode.lang.units import Units
from kwsdecode.simulate.phrases import sound_text

NEAR_SHARE = 0.4  # of a keyword's sounds, that a near miss may change


def places_of(keyword: str, utterance: Utterance) -> list[tuple[int, int]]:
    """Each span of the utterance's words that is the keyword. A homophone is not."""
    words = keyword.lower().split()
    spans = ((first, first + len(words)) for first, word in enumerate(utterance.words) if word == words[0])
    return [(first, end) for first, end in spans if utterance.words[first:end] == words]


def examples_of(keyword: str, utterances: Sequence[Utterance]) -> list[np.ndarray]:
    """The samples of the keyword wherever it is said: in clips of it alone, and cut from aligned sentences."""
    return [
        u.samples if end - first == len(u.words) else u.samples[cut_words(u, first, end)]
        for u in utterances
        for first, end in places_of(keyword, u)
        if end - first == len(u.words) or u.word_spans is not None
    ]


def _sounds(units: Units) -> Callable[[str], str]:
    """A function that gives the `sound_text` of a word or phrase."""

    @cache
    def sound(text: str) -> str:
        with suppress(InputError):  # a word of another script
            return sound_text(map(units.spell, units.words(text))) or "\0"
        return "\0"

    return sound


def without_keywords(utterances: Sequence[Utterance], keywords: Sequence[str], units: Units) -> list[Utterance]:
    """The aligned sentences and lone words in which no keyword sounds, even inside another word."""
    sound = _sounds(units)
    usable = (u for u in utterances if u.word_spans is not None or len(u.words) == 1)
    spoken = ((u, "".join(map(sound, u.words))) for u in usable)
    return [u for u, own in spoken if not any(sound(keyword) in own for keyword in keywords)]


def near_misses(utterances: Sequence[Utterance], keywords: Sequence[str], units: Units) -> list[list[np.ndarray]]:
    """For each keyword that has any: cuts around the words whose sounds begin much as it does."""
    sound = _sounds(units)
    found = [list[np.ndarray]() for _ in keywords]
    for utterance in (utterance for utterance in utterances if utterance.word_spans is not None):
        sounds = list(map(sound, utterance.words))
        for n in range(len(sounds)):
            following = "".join(sounds[n : n + 4])
            for wanted, own in zip(map(sound, keywords), found, strict=True):
                if Levenshtein.distance(wanted, following[: len(wanted)]) <= NEAR_SHARE * len(wanted):
                    end = n + 2 + int(np.searchsorted(np.cumsum(list(map(len, sounds[n:]))), len(wanted)))
                    own.append(utterance.samples[cut_words(utterance, max(0, n - 1), min(end, len(sounds)))])
    return [own for own in found if own]
