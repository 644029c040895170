"""Every way in which English speakers read out what was typed: capitals, numbers, symbols and addresses.

A reading is a phrase of lower-case words, in which a capital stands for a letter's name: "WHO" is "who" or "W H O".
A text becomes a row of places, each of which is a list of readings. A speaker says one reading from each place.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice, product

from kwsdecode.lang import numbers
from kwsdecode.lang.lexicon import headword
from kwsdecode.lang.text import APOSTROPHES, WHOLE_NUMBER
from kwsdecode.lang.units import Units

Place = list[str]

MAX_READINGS = 24  # in one place
MAX_LETTERS_OF_WORD = 4  # a longer word of the lexicon is not spelt out, even in capitals
MAX_LETTERS = 7
MIN_SERIAL_DIGITS = 7  # a telephone or account number, said digit by digit and with pauses
MAX_PIECES_PER_ENTRY = 8  # of the user's lexicon

# Each currency's names for one, for several, and for its hundredths.
CURRENCIES = {
    "$": (["dollar"], ["dollars", "dollar", "bucks"], "cents"),
    "£": (["pound"], ["pounds", "pound", "quid"], "pence"),
    "€": (["euro"], ["euros", "euro"], "cents"),
    "₹": (["rupee"], ["rupees"], "paise"),
    "¥": (["yen", "yuan"], ["yen", "yuan"], "cents"),
    "¢": (["cent"], ["cents", "cent"], "cents"),
}
MULTIPLIERS = {"k": ["thousand", "K"], "m": ["million"], "b": ["billion"], "bn": ["billion"]}
MEASURES = {
    "kg": "kilograms|kilos", "g": "grams", "mg": "milligrams", "lb": "pounds", "lbs": "pounds", "oz": "ounces",
    "km": "kilometers", "m": "meters|million", "cm": "centimeters", "mm": "millimeters", "ft": "feet|foot",
    "l": "liters", "ml": "milliliters", "mph": "miles per hour|miles an hour", "k": "thousand", "x": "times|by",
    "kb": "kilobytes", "mb": "megabytes", "gb": "gigabytes|gigs", "tb": "terabytes", "w": "watts", "v": "volts",
    "hz": "hertz", "khz": "kilohertz", "mhz": "megahertz", "ghz": "gigahertz", "kw": "kilowatts", "db": "decibels",
    "h": "hours", "hr": "hours", "hrs": "hours", "min": "minutes", "sec": "seconds", "ms": "milliseconds",
}  # fmt: skip
# What a symbol is called where it stands. An empty reading means that it may go unsaid.
SYMBOLS = {
    r"&": ["and"],
    r"\+": ["plus"],
    r"%": ["percent"],
    r"@": ["at"],
    r"(?<=\w)\s?=(?=\s?\w)": ["equals", "is"],
    r"°\s?[Cc]\b": ["degrees celsius", "degrees centigrade", "degrees C"],
    r"°\s?[Ff]\b": ["degrees fahrenheit", "degrees F"],
    r"°": ["degrees", "degree"],
    r"(?<=\w)#": ["sharp", "hash"],
    r"#(?=\d)|\b[Nn]o\.(?=\s?\d)": ["number", "hash", "hashtag"],
    r"\*(?=\d)": ["star"],
    r"(?<=\d)\.(?=\d)": ["point", "dot", ""],
    r"(?<=\w)\.(?=\w)": ["", "dot"],
    r"(?<!\S)\.(?=\d)": ["point"],
    r"(?<!\S)\.(?=\w)": ["dot"],
    r"(?<=\w)/(?=\w)": ["", "slash"],
    r"(?<=\w)_(?=\d)": ["", "underscore"],
    r"(?<!\S)-(?=\d)": ["minus", "negative"],
    r"(?<=\d)-(?=\d)": ["", "to", "dash"],
}

CURRENCY = f"[{''.join(CURRENCIES)}]"
PUNCTUATION = "".join(CURRENCIES) + "&+%@=°#*./_:,-"  # any other is taken for a space
LETTER = rf"[^\s0-9'{re.escape(PUNCTUATION)}]"
AMOUNT = rf"({WHOLE_NUMBER})(?:\.([0-9]+))?"
SCALE = r"(?i:(k|m|bn?)\b|\s(thousand|million|billion|trillion)\b)?"
MONTH = r"(?i:\b(january|february|march|april|may|june|july|august|september|october|november|december)\b)"
PIECES = {
    "unsaid": r"(?i:https?://(www\.)?|\bwww\.)",
    "money": rf"{CURRENCY}\s?{AMOUNT}{SCALE}|{AMOUNT}{SCALE}\s?{CURRENCY}(?![0-9])|{CURRENCY}",
    "time": r"\b([01]?[0-9]|2[0-4]):[0-5][0-9](?![0-9])",
    "fraction": r"(?<!/)\b[1-9]/(10|[2-9])\b(?!/)",
    "decade": r"\b[1-9][0-9]{0,2}0'?[sS]\b",
    "ordinal": rf"({WHOLE_NUMBER})(?i:st|nd|rd|th)\b",
    "decimal": rf"(?<![0-9]\.)({WHOLE_NUMBER})\.[0-9]+(?!\.?[0-9])",
    "number": WHOLE_NUMBER,
    "symbol": "|".join(SYMBOLS),
    "initials": r"(?<![\w.'])[A-Za-z](\.[A-Za-z])+\b",
    "word": rf"{LETTER}+(('+|-){LETTER}+)*",
}
PIECE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PIECES.items()))


def read_out(text: str, units: Units) -> list[Place]:
    """The places of a text. Words that all of a place's readings share get places of their own, to allow pauses."""
    places: list[Place] = []
    unsaid: Place = [""]
    for place in _Reader(_cleaned(text), units).places():
        joined = _joined([unsaid, place])
        if "" in place:
            unsaid = joined
        else:
            places += _factored(joined)
            unsaid = [""]
    return places


def _cleaned(text: str) -> str:
    def kept(character: str) -> str:
        kind = unicodedata.category(character)
        if kind[0] in "LMN" or kind == "Sc" or character in PUNCTUATION + "'":
            return character
        return "" if kind == "Cf" else {"–": "-", "‐": "-", "−": "-", "⁄": "/"}.get(character, " ")

    return "".join(map(kept, unicodedata.normalize("NFKC", text.translate(APOSTROPHES))))


def _joined(places: list[Place]) -> Place:
    """Several places as one."""
    readings = (" ".join(filter(None, parts)) for parts in product(*map(dict.fromkeys, places)))
    return list(dict.fromkeys(islice(readings, MAX_READINGS)))


def _factored(place: Place) -> list[Place]:
    readings = [reading.split() for reading in place]
    if min(map(len, readings)) > 1 and len({words[0] for words in readings}) == 1:
        return [readings[0][:1], *_factored([" ".join(words[1:]) for words in readings])]
    if min(map(len, readings)) > 1 and len({words[-1] for words in readings}) == 1:
        return [*_factored([" ".join(words[:-1]) for words in readings]), readings[0][-1:]]
    return [place]


class _Reader:
    """Each kind of piece in PIECES is read by the method of the same name."""

    def __init__(self, text: str, units: Units) -> None:
        self._text = text
        self._units = units
        # Capitals mean nothing in a text that has long, ordinary words in them.
        long_words = (word for word in text.split() if len(word) > MAX_LETTERS_OF_WORD)
        self._is_shouted = text.isupper() and any(map(self._is_listed, long_words))
        self._before = self._after = ""  # the text around the piece that is being read

    def places(self) -> Iterator[Place]:
        pieces = list(PIECE.finditer(self._text))
        while pieces:
            count, entry = self._own_entry(pieces)
            if count:
                yield [entry]
            else:
                self._before = self._text[: pieces[0].start()]
                self._after = self._text[pieces[0].end() :]
                read: Callable[[str], list[Place]] = getattr(self, f"_{pieces[0].lastgroup}")
                yield from read(pieces[0][0])
            del pieces[: count or 1]

    def _own_entry(self, pieces: list[re.Match[str]]) -> tuple[int, str]:
        """How many of the first pieces the user has given a pronunciation for, and the word under which it is filed."""
        for count in range(min(len(pieces), MAX_PIECES_PER_ENTRY) if self._units.own_words else 0, 0, -1):
            entry = headword(self._text[pieces[0].start() : pieces[count - 1].end()])
            if entry in self._units.own_words:
                return count, entry
        return 0, ""

    def _is_listed(self, word: str) -> bool:
        return not self._units.is_guessed(word.casefold())

    def _unsaid(self, typed: str) -> list[Place]:
        """What follows is found whether or not this is said."""
        return []

    def _money(self, typed: str) -> list[Place]:
        for_one, for_several, hundredths = next(names for sign, names in CURRENCIES.items() if sign in typed)
        found = re.search(AMOUNT + SCALE, typed)
        if not found:
            return [for_several]
        whole, decimals, letter, scale = found.groups("")
        amounts = numbers.as_amount(whole)
        if letter or scale or len(decimals) not in (0, 2):
            scales = MULTIPLIERS[letter.lower()] if letter else [scale.lower()]
            return [numbers.as_decimal(whole, decimals) if decimals else amounts, scales, for_several]
        units = _joined([["one", "a"], for_one] if whole == "1" else [amounts, for_several])
        if not int(decimals or 0):
            return [units]
        cents = numbers.as_quantity(int(decimals))[0]
        if whole == "0":
            return [[f"{cents} {hundredths}"]]
        endings = [f"and {cents} {hundredths}", f"{cents} {hundredths}", cents]
        return [[f"{units[0]} {ending}" for ending in endings] + _joined([amounts, [cents]])]

    def _time(self, typed: str) -> list[Place]:
        hours, minutes = map(int, typed.split(":"))
        return [numbers.as_time(hours, minutes, has_am_or_pm=bool(re.match(r"(?i)\s?[ap]\.?m\b", self._after)))]

    def _fraction(self, typed: str) -> list[Place]:
        above, below = typed.split("/")
        as_typed = _joined([numbers.as_any_number(above), ["", "slash", "out of"], numbers.as_any_number(below)[:1]])
        return [as_typed + (numbers.as_fraction(int(above), int(below)) if int(above) < int(below) else [])]

    def _decade(self, typed: str) -> list[Place]:
        digits = typed.rstrip("'sS")
        return [[numbers.plural(way) for way in numbers.as_pairs(digits) or numbers.as_quantity(int(digits))[:1]]]

    def _ordinal(self, typed: str) -> list[Place]:
        return [list(map(numbers.ordinal, numbers.as_amount(typed[:-2])))]

    def _decimal(self, typed: str) -> list[Place]:
        return [numbers.as_decimal(*typed.split("."))]

    def _number(self, typed: str) -> list[Place]:
        if typed.isdecimal() and len(typed) >= MIN_SERIAL_DIGITS and not typed.endswith("000"):
            return [numbers.as_digits(digit) for digit in typed]
        ways = numbers.as_any_number(typed)
        if len(typed) > 2 or not int(typed):
            return [ways]
        day = numbers.ordinal(numbers.as_quantity(int(typed))[0])
        if re.search(rf"{MONTH}\s$", self._before):
            return [[*ways, day, f"the {day}"]]
        return [[*ways, day, f"{day} of"] if re.match(rf"\s{MONTH}", self._after) else ways]

    def _symbol(self, typed: str) -> list[Place]:
        at = len(self._before)
        return [next(names for pattern, names in SYMBOLS.items() if re.compile(pattern).match(self._text, at))]

    def _initials(self, typed: str) -> list[Place]:
        return [[letter] for letter in typed.upper().split(".")]

    def _word(self, typed: str) -> list[Place]:
        plain = typed.casefold()
        if re.search(r"[0-9]\s?$", self._before):
            if plain in ("am", "pm"):
                return [[_letters(typed)]]
            if names := MEASURES.get(plain):
                singulars = [name.removesuffix("s") for name in names.split("|")]
                return [[_letters(typed), *names.split("|"), *singulars, *[plain] * self._is_listed(plain)]]
        parts = re.split(r"-|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", typed)
        places = [self._part(part) for part in parts]
        whole = plain.replace("-", "")
        if len(parts) == 1:
            return places
        has_capitals = any(len(part) > 1 and part.isupper() for part in parts) and not self._is_shouted
        is_compound = "-" in typed and all(map(self._is_listed, parts))
        if self._is_listed(whole) and not (is_compound or has_capitals):  # as in McDonald, YouTube or wi-fi
            return [[whole]]
        has_fragment = not all(len(part) > 2 and self._is_listed(part) for part in parts)
        if self._is_listed(whole) or (has_fragment and not has_capitals and len(parts) == 2):
            return [[*_joined(places), whole]]
        return places

    def _part(self, typed: str) -> Place:
        """A word, which may be an initialism if it is in capitals, or is an unknown part of an address or a code."""
        plain = typed.casefold()
        is_attached = re.search(r"[0-9.@/&]$", self._before) or re.match(r"[0-9@/&]|\.\w", self._after)
        if capitals := re.fullmatch(r"([A-Z]{2,})('?s|'S)?", typed):
            stem = capitals[1]
        elif is_attached and re.fullmatch("[A-Za-z]{2,3}", typed) and not self._is_listed(typed):
            stem = typed
        else:
            return [plain]
        is_listed = self._is_listed(stem)
        if len(stem) > (MAX_LETTERS_OF_WORD if is_listed else MAX_LETTERS) or (is_listed and self._is_shouted):
            readings = [plain]
        else:
            letters = _letters(stem) if stem == typed else f"{_letters(stem[:-1])} {stem[-1].lower()}'s"
            readings = [plain, letters] if is_listed or _can_be_a_word(stem) else [letters]
        if (value := numbers.roman_value(typed)) and self._before.strip():
            number = numbers.as_quantity(value)[0]
            readings += [number, f"the {numbers.ordinal(number)}"]
        return readings


def _letters(word: str) -> str:
    return " ".join(word.upper())


def _can_be_a_word(initials: str) -> bool:
    """GIF and OSHA can be said as words. ICU and HDMI cannot, and a guess at them would only fire on other speech."""
    has_closed_syllable = re.search("[^aeiou][aeiouy]+[^aeiou]", initials.lower())
    has_two_syllables = len(initials) > 3 and len(re.findall("[aeiou]+", initials.lower())) > 1
    return bool(has_closed_syllable or has_two_syllables)
