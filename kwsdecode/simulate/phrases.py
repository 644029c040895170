"""Phrases of a corpus as keywords: choosing them, and finding where they are said."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kwsdecode.corpora.store import Utterance
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Spelling
from kwsdecode.simulate.recordings import Excerpt, Placed

MOST_WORDS = 4
WORD_COUNT_SHARES = (0.55, 0.3, 0.1, 0.05)


def sound_of(spellings: Iterable[Sequence[Spelling]]) -> Spelling:
    return tuple(unit for word in spellings for unit in word[0])


def sound_text(spellings: Iterable[Sequence[Spelling]]) -> str:
    """A character for each unit, so that a search of the text finds sounds inside words and across them."""
    return "".join(map(chr, sound_of(spellings)))


def as_keyword(words: Sequence[str], spellings: Sequence[Sequence[Spelling]]) -> Keyword:
    return Keyword(" ".join(words), tuple(words), tuple(map(tuple, spellings)))


def all_phrases(utterance: Utterance) -> Iterator[Excerpt]:
    for first in range(len(utterance.words)):
        for end in range(first + 1, min(first + MOST_WORDS, len(utterance.words)) + 1):
            yield Excerpt(utterance, first, end, alone=True)


def random_phrase(utterances: Sequence[Utterance], rng: np.random.Generator, least_letters: int = 4) -> Excerpt:
    """Something that a user might type. Few want "of the", so short words at either end are mostly passed over."""
    for _ in range(1000):
        utterance, count = (
            utterances[int(rng.integers(len(utterances)))],
            int(rng.choice(MOST_WORDS, p=WORD_COUNT_SHARES)) + 1,
        )
        first = int(rng.integers(len(utterance.words)))
        phrase = Excerpt(utterance, first, min(first + count, len(utterance.words)), alone=True)
        shortest_edge = min(len(phrase.words[0]), len(phrase.words[-1]))
        if max(map(len, phrase.words)) >= least_letters and (shortest_edge >= least_letters or rng.random() < 0.3):
            break
    return phrase


def find_references(
    keywords: Sequence[Keyword], placed: Iterable[Placed], endings: Mapping[str, Sequence[Spelling]] | None = None
) -> list[dict[str, Any]]:
    """Each place where whole words sound as a keyword does. No detector can tell homophones apart, so they count.

    With `endings`, by each keyword's text, so does a keyword that is followed by one, in the style "inflected".
    """
    by_sound = defaultdict(list)
    for keyword in keywords:
        by_sound[keyword.first_spelling].append((keyword.text, False))
        for ending in endings[keyword.text] if endings else ():
            by_sound[keyword.first_spelling + ending].append((keyword.text, True))
    references = []
    for item in placed:
        spellings, times = item.excerpt.spellings, item.word_seconds.round(3).tolist()
        for first in range(len(spellings)):
            sound: Spelling = ()
            for last in range(first, min(first + MOST_WORDS, len(spellings))):
                sound += spellings[last][0]
                whole = last - first + 1 == len(spellings)
                style = "running" if not whole else "cut out" if item.excerpt.alone else "alone"
                for text, is_inflected in by_sound.get(sound, ()):
                    place = {"file": "", "keyword": text, "start": times[first][0], "end": times[last][1]}
                    references.append(place | {"style": "inflected" if is_inflected else style})
    return references


def near_miss(phrase: Excerpt, utterances: Sequence[Utterance], rng: np.random.Generator) -> Keyword:
    """A keyword of which the phrase is only part: it has a word more or changed, or two sounds of a word differ."""
    words, spellings = list(phrase.words), list(phrase.spellings)
    other = random_phrase(utterances, rng, least_letters=2)
    at, kind = int(rng.integers(len(words))), rng.random()
    if kind < 0.3:
        at = int(rng.choice([0, len(words)]))
        words.insert(at, other.words[0])
        spellings.insert(at, other.spellings[0])
    elif kind < 0.6 and len(words) > 1:
        words[at], spellings[at] = other.words[0], other.spellings[0]
    else:
        own, foreign = spellings[at][0], other.spellings[0][0]
        start = int(rng.choice([0, max(0, len(own) - 2), int(rng.integers(len(own)))]))
        words[at], spellings[at] = (
            f"{words[at]}+{start}{other.words[0]}",
            [own[:start] + foreign[:2] + own[start + 2 :]],
        )
    return as_keyword(words, spellings)
