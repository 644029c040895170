"""A keyword with only an ending added, such as "vaccines" for "vaccine", still counts as said."""

from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import Spelling, Units

ENDINGS = ("s", "'s", "es", "ed", "ing")


def inflected_forms(word: str) -> set[str]:
    """How they might be written. Most of these are no words."""
    stems = {word, word.removesuffix("e"), word + word[-1]}
    forms = {word + ending for ending in ENDINGS} | {stem + ending for stem in stems for ending in ("ed", "ing")}
    return forms | ({word[:-1] + "ies", word[:-1] + "ied"} if word.endswith("y") else set())


def spoken_endings(keyword: Keyword, units: Units) -> list[Spelling]:
    """What the lexicon's inflected forms of the keyword's last word add to its pronunciation."""
    word, stems = keyword.words[-1], keyword.spellings[-1]
    listed = [form for form in sorted(inflected_forms(word)) if units.is_listed(form)]
    forms = [spelling for form in listed for spelling in units.spell(form)]
    endings = (form[len(stem) :] for form in forms for stem in stems if form[: len(stem)] == stem)
    return [ending for ending in dict.fromkeys(endings) if ending]
