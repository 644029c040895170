"""A typed keyword, spelt in a model's units."""

import unicodedata
from dataclasses import dataclass, field
from itertools import chain, islice, product, zip_longest

from kwsdecode.errors import InputError
from kwsdecode.lang.readings import MAX_READINGS, read_out
from kwsdecode.lang.units import Spelling, Units

MOST_CHARACTERS = 200
MAX_SPELLINGS = MAX_READINGS  # of a word that can be read in several ways


@dataclass(frozen=True)
class Keyword:
    text: str  # as typed
    words: tuple[str, ...]  # a speaker may pause between them; one with several readings is named after the first
    spellings: tuple[tuple[Spelling, ...], ...]  # for each word, its pronunciations
    readings: tuple[tuple[str, ...], ...] = field(default=(), compare=False)  # for each word, as readings.py gives them

    @classmethod
    def from_text(cls, text: str, units: Units) -> "Keyword":
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"keyword {text[:30] + '...'!r} is longer than {MOST_CHARACTERS} characters")
        if any(unicodedata.category(c) == "Cc" and not c.isspace() for c in text):
            raise InputError(f"keyword {text!r} has control characters in it")
        places = read_out(text, units) if units.is_english else [[word] for word in units.words(text)]
        if not places:
            raise InputError(f"keyword {text!r} has no words in it" if text.strip() else "a keyword is empty")
        words = tuple(place[0].lower() for place in places)
        return cls(text, words, tuple(_spell_place(place, units) for place in places), tuple(map(tuple, places)))

    @property
    def most_units(self) -> int:
        return sum(max(map(len, word)) for word in self.spellings)

    @property
    def first_spelling(self) -> Spelling:
        return tuple(unit for word in self.spellings for unit in word[0])


def _spell_place(readings: list[str], units: Units) -> tuple[Spelling, ...]:
    """The pronunciations of all the readings, of which each keeps at least its first."""
    if len(readings) == 1 and " " not in readings[0]:
        return tuple(_spell_word(readings[0], units))
    ways = [product(*(_spell_word(word, units) for word in reading.split())) for reading in readings]
    firsts = list(map(next, ways))
    others = filter(None, chain.from_iterable(zip_longest(*ways)))
    # The first pronunciation sets the threshold, and the shortest reading has the most false alarms.
    firsts.sort(key=lambda words: sum(map(len, words)))
    return tuple(dict.fromkeys(sum(words, ()) for words in islice(chain(firsts, others), MAX_SPELLINGS)))


def _spell_word(word: str, units: Units) -> list[Spelling]:
    """A capital is a letter's name. The lexicon's "a" is the article too, which that name is not."""
    spellings = units.spell(word.lower())
    return [way for way in spellings if word != "A" or units.names[way[0]].startswith("EY")] or spellings
