"""Typed text to the words that are spoken."""

import re
import unicodedata

from kwsdecode.lang import numbers

SPOKEN_SYMBOLS = str.maketrans({"&": " and ", "+": " plus ", "%": " percent ", "@": " at "})
APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))
WHOLE_NUMBER = "[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+"
NUMBER = re.compile(rf"({WHOLE_NUMBER})(?:\.([0-9]+)|(st|nd|rd|th)\b)?")
# What transcribers write for noises and for speech that they could not make out.
TAG = re.compile(r"\[[^][]*\]|<[^<>]*>|\{[^{}]*\}|\(\(\s*\)\)|\+\+\w+\+\+|(?<!\S)(![A-Z]+|!sil|%[A-Z]+)(?!\S)")
SOUND = r"(background )?(noise|music|silence|pause|applause)|(laugh|cough|sigh|breath)(s|ter|ing)?|inaudible|crosstalk"
NAMED_SOUND = re.compile(rf"\(({SOUND})\)|\*({SOUND})\*|%hesitation\b", re.IGNORECASE)  # other brackets hold speech
VARIANT_MARK = re.compile(r"(?<=[^\W\d])(\(\d\)|_\d)(?!\S)")  # which pronunciation was said: the(2), because_1
LAUGHED_WORD = re.compile(r"\[laughter-([^][]+)\]", re.IGNORECASE)  # Switchboard's mark for a word said while laughing
# Letters that Unicode does not decompose into a plain letter and an accent.
PLAIN_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i"})


def split_words(text: str, english: bool = True) -> list[str]:
    """Lower-case words without punctuation. In English, numbers and a few symbols are spelt out."""
    text = unicodedata.normalize("NFKC", text.translate(APOSTROPHES)).casefold()
    if english:
        text = NUMBER.sub(_spell_match, text.translate(SPOKEN_SYMBOLS))
    kinds = ((c, unicodedata.category(c)) for c in text)
    kept = "".join(c if kind[0] in "LMN" or kind == "Sc" or c == "'" else " " for c, kind in kinds if kind != "Cf")
    return [word for word in (token.strip("'") for token in kept.split()) if word]


def without_tags(transcript: str) -> str:
    """A transcript without marks such as [noise], <unk>, {breath} and !SIL, which are not spoken words."""
    spoken = TAG.sub(" ", LAUGHED_WORD.sub(r"\1", transcript))
    spoken = VARIANT_MARK.sub("", NAMED_SOUND.sub(" ", spoken))
    spoken = re.sub(r"(?<!\S)%(?=[^\W\d])", "", spoken)  # %uh is a filled pause, and nobody said "percent"
    return transcript if spoken == transcript else " ".join(spoken.split())


def strip_accents(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)).translate(
        PLAIN_LETTERS
    )


def _spell_match(match: re.Match[str]) -> str:
    """A number's plainest reading."""
    whole, decimals, is_ordinal = match.groups()
    if (decimals or is_ordinal) and not whole.startswith("0") and len(whole) == 4:  # which is no year
        whole = f"{int(whole):,}"
    spoken = numbers.as_any_number(whole)[0]
    if decimals:
        spoken += f" point {numbers.as_digits(decimals)[0]}"
    return f" {numbers.ordinal(spoken) if is_ordinal else spoken} "
