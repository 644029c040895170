"""Words that sound like a keyword."""

from collections.abc import Iterable

from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Spelling, Units

VOWEL_CHANGE = 0.6  # of an edit: vowels are confused more readily than consonants
EDITS_PER_UNIT = 0.3
MOST_EDITS = 3


def sound_alikes(keyword: Keyword, words: Iterable[str], units: Units, most: int = 10) -> list[str]:
    """Words that hold nearly the keyword's sounds, the nearest first and otherwise in the order given."""
    sound = keyword.first_spelling
    vowels = {index for index, name in enumerate(units.names) if name[0] in "AEIOU"}
    limit = min(EDITS_PER_UNIT * len(sound), MOST_EDITS)
    others = ((word, units.spell(word)[0]) for word in words if (word,) != keyword.words)
    edits = {
        word: _edits_within(sound, spelling, vowels) for word, spelling in others if len(spelling) >= len(sound) - limit
    }
    return sorted((word for word in edits if edits[word] <= limit), key=edits.__getitem__)[:most]


def _edits_within(sound: Spelling, word: Spelling, vowels: set[int]) -> float:
    """The edit distance from `sound` to the part of `word` that is most like it."""
    row = [0.0] * (len(word) + 1)
    for unit in sound:
        above, row = row, [row[0] + 1]
        for position, other in enumerate(word):
            change = 0 if unit == other else VOWEL_CHANGE if unit in vowels and other in vowels else 1
            row.append(min(above[position] + change, above[position + 1] + 1, row[-1] + 1))
    return min(row)
