"""A typed keyword, spelt in a model's units."""

import unicodedata
from dataclasses import dataclass

from kwsdecode.errors import InputError
from kwsdecode.lang.units import Spelling, Units

MOST_CHARACTERS = 200


@dataclass(frozen=True)
class Keyword:
    text: str  # as typed
    words: tuple[str, ...]
    spellings: tuple[tuple[Spelling, ...], ...]  # for each word, its pronunciations

    @classmethod
    def from_text(cls, text: str, units: Units) -> "Keyword":
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"keyword {text[:30] + '...'!r} is longer than {MOST_CHARACTERS} characters")
        if any(unicodedata.category(c) == "Cc" and not c.isspace() for c in text):
            raise InputError(f"keyword {text!r} has control characters in it")
        words = tuple(units.words(text))
        if not words:
            raise InputError(f"keyword {text!r} has no words in it" if text.strip() else "a keyword is empty")
        return cls(text, words, tuple(tuple(units.spell(word)) for word in words))

    @property
    def most_units(self) -> int:
        return sum(max(map(len, word)) for word in self.spellings)

    @property
    def first_spelling(self) -> Spelling:
        return tuple(unit for word in self.spellings for unit in word[0])
