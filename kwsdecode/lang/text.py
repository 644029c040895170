"""Typed text to the words that are spoken."""

import re
import unicodedata

SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
IRREGULAR_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth",
    "eight": "eighth", "nine": "ninth", "twelve": "twelfth",
}  # fmt: skip
SPOKEN_SYMBOLS = str.maketrans({"&": " and ", "+": " plus ", "%": " percent ", "@": " at "})
APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))
NUMBER = re.compile(r"([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.([0-9]+)|(st|nd|rd|th)\b)?")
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
    digits, decimals, ordinal = match[1].replace(",", ""), match[2], match[3]
    if digits.startswith("0") or len(digits) > 12:
        words = [SMALL_NUMBERS[int(digit)] for digit in digits]
    elif _reads_as_year(match[0]):
        words = _spell_number(int(digits[:2])) + _spell_number(int(digits[2:]))
    else:
        words = _spell_number(int(digits))
    if decimals:
        words += ["point", *(SMALL_NUMBERS[int(digit)] for digit in decimals)]
    if ordinal:
        words[-1] = IRREGULAR_ORDINALS.get(words[-1], re.sub("y$", "ie", words[-1]) + "th")
    return f" {' '.join(words)} "


def _reads_as_year(number: str) -> bool:
    return re.fullmatch("(1[1-9]|20)[1-9][0-9]", number) is not None


def _spell_number(number: int) -> list[str]:
    if number < 20:
        return [SMALL_NUMBERS[number]]
    size, name = next(((size, name) for size, name in SCALES if number >= size), (10, ""))
    count, rest = divmod(number, size)
    head = [*_spell_number(count), name] if name else [TENS[count]]
    return head + (_spell_number(rest) if rest else [])
