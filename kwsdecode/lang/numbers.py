"""The ways in which English speakers say a number. Each function returns phrases, the plainest first."""

import re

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
MAX_QUANTITY_DIGITS = 12


def as_any_number(typed: str) -> list[str]:
    """A whole number as a quantity, in pairs and as digits. One with commas is only a quantity."""
    digits = typed.replace(",", "")
    if re.fullmatch("[0-9]|[1-9]0", digits):
        return [_cardinal(int(digits))]
    if digits.startswith("0") or len(digits) > MAX_QUANTITY_DIGITS:
        return as_digits(digits) + as_pairs(digits)
    if digits != typed:
        return as_quantity(int(digits))
    if re.fullmatch("(1[1-9]|20)[1-9][0-9]", digits):  # most likely a year
        return as_pairs(digits) + as_quantity(int(digits)) + as_digits(digits)
    return as_quantity(int(digits)) + as_pairs(digits) + as_digits(digits)


def as_amount(typed: str) -> list[str]:
    """A number of things, which nobody says digit by digit."""
    digits = typed.replace(",", "")
    return as_quantity(int(digits)) + as_pairs(digits) if len(digits) <= MAX_QUANTITY_DIGITS else as_digits(digits)


def as_quantity(number: int) -> list[str]:
    """101 is "one hundred one" or "one hundred and one", and either may begin with "a"."""
    ways = [_cardinal(number, ""), _cardinal(number, "and ")]
    return ways + ["a" + way.removeprefix("one") for way in ways if way.startswith("one ")]


def as_digits(digits: str) -> list[str]:
    """007 is "zero zero seven", "oh oh seven" or "double oh seven"."""
    with_zero = " ".join(SMALL_NUMBERS[int(digit)] for digit in digits)
    with_oh = with_zero.replace("zero", "oh")
    return [with_zero, with_oh, re.sub(r"\b(\w+) \1\b", r"double \1", with_oh)]


def as_pairs(digits: str) -> list[str]:
    """Three or four digits, as in years and room numbers: 1905 is "nineteen oh five", and 747 "seven forty seven"."""
    if len(digits) not in (3, 4) or digits.startswith("00") or digits.endswith("000"):
        return []
    head = _pair(digits[:-2])
    return [f"{head} hundred" if digits.endswith("00") else f"{head} {_pair(digits[-2:])}"]


def as_decimal(whole: str, decimals: str) -> list[str]:
    """0.25 is "zero point two five", "oh point two five" or "zero point twenty five". 2.5 may be "two and a half"."""
    heads = ["zero", "oh"] if whole == "0" else as_amount(whole)
    tails = as_digits(decimals)[:2] + ([_pair(decimals)] if len(decimals) == 2 else [])
    ways = [f"{head} point {tail}" for head in heads for tail in tails]
    if whole == "0":
        return [*ways, f"point {tails[0]}"]
    return ways + [f"{heads[0]} and a half"] * (decimals == "5")


def as_time(hours: int, minutes: int, has_am_or_pm: bool) -> list[str]:
    hour = _cardinal(hours)
    clock_hour = _cardinal(hours % 12 or 12)
    if minutes == 0:
        return [hour if has_am_or_pm else f"{hour} hundred", f"{clock_hour} o'clock"]
    past = _pair(f"{minutes:02d}")
    ways = [f"{hour} {past}", f"{clock_hour} {past}"]
    gap = min(minutes, 60 - minutes)
    if gap % 5 == 0:
        amount = {15: "quarter", 30: "half"}.get(gap, _cardinal(gap))
        ways.append(f"{amount} past {clock_hour}" if minutes <= 30 else f"{amount} to {_cardinal(hours % 12 + 1)}")
    return ways


def as_fraction(above: int, below: int) -> list[str]:
    """3/4 is "three quarters", "three fourths" or "three over four"."""
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(below, [ordinal(_cardinal(below))])
    counts = ["one", "a"] if above == 1 else [_cardinal(above)]
    ways = [f"{count} {name if above == 1 else plural(name)}" for count in counts for name in names]
    return [*ways, f"{_cardinal(above)} over {_cardinal(below)}"]


def ordinal(phrase: str) -> str:
    head, space, last = phrase.rpartition(" ")
    return head + space + IRREGULAR_ORDINALS.get(last, re.sub("y$", "ie", last) + "th")


def plural(phrase: str) -> str:
    return re.sub("y$", "ie", phrase) + "s"


def roman_value(numeral: str) -> int | None:
    """The value of a Roman numeral from II to XXXIX, as in the names of kings, wars and sequels."""
    found = re.fullmatch("(X{0,3})(IX|IV|V?I{0,3})", numeral)
    if not found or len(numeral) < 2:
        return None
    return 10 * len(found[1]) + ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"].index(found[2])


def _pair(digits: str) -> str:
    return f"oh {SMALL_NUMBERS[int(digits)]}" if digits.startswith("0") else _cardinal(int(digits))


def _cardinal(number: int, joiner: str = "") -> str:
    """`joiner` goes before the tens and units that follow a hundred or a thousand."""
    if number < 20:
        return SMALL_NUMBERS[number]
    if number < 100:
        return TENS[number // 10] + (f" {SMALL_NUMBERS[number % 10]}" if number % 10 else "")
    size, name = next(scale for scale in SCALES if number >= scale[0])
    count, rest = divmod(number, size)
    head = f"{_cardinal(count, joiner)} {name}"
    return f"{head} {joiner if rest < 100 else ''}{_cardinal(rest, joiner)}" if rest else head
