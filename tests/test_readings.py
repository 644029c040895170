"""A keyword is looked for in each way that people say what was typed."""

import random
from itertools import product

import pytest
from conftest import spot

from kwsdecode import InputError, Spotter
from kwsdecode.lang.keyword import MAX_SPELLINGS, Keyword
from kwsdecode.lang.units import Units

SAID = {
    "UN": ["u n"],
    "NASA": ["nasa"],
    "LED lamp": ["led lamp", "l e d lamp"],
    "GPUs": ["g p u's"],
    "U.S.B.": ["u s b"],
    "gate 205": ["gate two hundred five", "gate two hundred and five", "gate two oh five", "gate two zero five"],
    "1905": ["nineteen oh five", "one thousand nine hundred and five"],
    "2400": ["twenty four hundred", "two thousand four hundred"],
    "007": ["double oh seven"],
    "the '80s": ["the eighties"],
    "June 3": ["june third", "june the third"],
    "103rd": ["a hundred and third"],
    "6:15": ["six fifteen", "quarter past six"],
    "18:00": ["eighteen hundred", "six o'clock"],
    "9:00pm": ["nine p m"],
    "3/4": ["three quarters"],
    "0.25": ["zero point two five", "point two five"],
    "£1": ["one pound", "a pound"],
    "$3.50": ["three dollars and fifty cents", "three fifty"],
    "€2bn": ["two billion euros"],
    "5 km": ["five kilometers", "five k m"],
    "-4°C": ["minus four degrees celsius"],
    "F#": ["f sharp"],
    "#9": ["number nine"],
    "R&D": ["r and d"],
    "https://www.example.org/help": ["example dot org slash help"],
    "bob@mail.io": ["bob at mail dot i o"],
    "PowerBI": ["power b i"],
    "sci-fi": ["sci fi"],
    "hi-fi": ["hi fi"],
    "re-enter": ["re enter", "reenter"],
    "Louis XIV": ["louis the fourteenth"],
}


def sounds_of(keyword):
    return {sum(words, ()) for words in product(*keyword.spellings)}


@pytest.mark.parametrize("typed", SAID)
def test_each_way_of_saying_it_is_listened_for(model, typed):
    sounds = sounds_of(Keyword.from_text(typed, model.units))
    for said in SAID[typed]:
        assert sum((model.units.spell(word)[0] for word in said.split()), ()) in sounds, said


def test_a_letter_is_said_by_its_name(model):
    (sound,) = sounds_of(Keyword.from_text("A.B.", model.units))
    assert [model.units.names[unit] for unit in sound] == ["EY", "B", "IY"]


def test_ordinary_words_have_just_the_lexicons_pronunciations(model):
    for word in model.common_words[:300]:
        assert Keyword.from_text(word, model.units).spellings == (tuple(model.units.spell(word)),)
    plain = Keyword.from_text("pound key", model.units)
    for text in ("POUND KEY", "Pound Key!", "pound-key", "pound_key", "PoundKey"):
        assert Keyword.from_text(text, model.units).spellings == plain.spellings


def test_the_users_pronunciation_replaces_every_reading(model):
    units = Units.load(model.units.directory, [("C#", ("S", "IY")), ("911", ("HH", "EH", "L", "P"))])
    assert [len(word) for word in Keyword.from_text("C# 911", units).spellings] == [1, 1]


def test_any_text_gives_a_bounded_keyword_or_a_clear_error(model):
    rng = random.Random(0)
    pieces = [*"0123456789$£%&#@.,:/-_' °*", "00", "US", "a", "s", "th", "pm", "the", "IV", "May ", "½", "k"]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 9)))
        try:
            keyword = Keyword.from_text(text, model.units)
        except InputError as error:
            assert "no words" in str(error) or "empty" in str(error), text
        else:
            assert all(0 < len(word) <= MAX_SPELLINGS and all(word) for word in keyword.spellings), text


def test_a_price_does_not_stop_the_other_keywords(model, speech):
    assert [found.keyword for found in spot(Spotter(["pass-word", "$5"], model=model), speech[:40000])] == ["pass-word"]


def test_check_lists_the_readings(run):
    out = run("check", "WHO")[1]
    assert "who | W H O: HH UW | D AH B" in out and "guessed" not in out
