"""Keyword files, lexicons and transcripts as people type them and as other tools write them."""

import pytest

from kwsdecode import InputError
from kwsdecode.lang.build import build_phone_units
from kwsdecode.lang.keyword_file import KeywordList
from kwsdecode.lang.lexicon import own_entries, read_entries
from kwsdecode.lang.text import without_tags
from kwsdecode.lang.units import Units


def keywords_in(path, content):
    path.write_text(content, encoding="utf-8")
    listed = KeywordList()
    listed.read(path)
    return listed.rates


@pytest.mark.parametrize(
    ("line", "rates"),
    [
        ("pound key # the hash, on a phone", {"pound key": None}),
        ("pound key | rate=2  # often", {"pound key": 2}),
        ("pound key,,", {"pound key": None}),
        ("pound key,\t# note", {"pound key": None}),
        ("- pound key", {"pound key": None}),
        ("Hey, Computer", {"Hey, Computer": None}),
        ("C# for 1,000,000 at 101.5", {"C# for 1,000,000 at 101.5": None}),
        ('"yes, we can",""', {"yes, we can": None}),
        ('"press # now" | rate=2 # note', {"press # now": 2}),
        ('"yes, we can | rate=2"', {"yes, we can": 2}),
        ("```csv\nkeywords\npound key\n```", {"pound key": None}),
        ("Keyword\n,,\nkeyword", {"keyword": None}),
    ],
)
def test_lines_that_have_one_meaning(tmp_path, line, rates):
    assert keywords_in(tmp_path / "keywords.csv", line) == rates


@pytest.mark.parametrize(
    "line",
    [
        "pound key,phone",
        "pound key;phone",
        "a, b, c",
        "hey, siri, alexa",
        '"pound key","phone"',
        "pound key、conference",
        "pound key / hash key",
        "pound key     phone",
        "pound key #note",
        "#my keywords",
        "pound key // note",
        "pound key (the hash)",
        "pound key - the hash",
        "Keywords:",
        "pound key 0.5",
        "pound key :1.5",
        "pound key rate=2",
        "<b>pound key</b>",
        "KW-001 pound key",
    ],
)
def test_lines_that_would_never_fire_are_refused(tmp_path, line):
    with pytest.raises(InputError, match="line 2: .* looks like"):
        keywords_in(tmp_path / "keywords.txt", f"stop\n{line}\n")


def test_a_heading_above_a_spreadsheets_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: .* column's title"):
        keywords_in(tmp_path / "keywords.csv", "Weekly report\n\nKeyword\npound key\n")


@pytest.mark.parametrize("numbers", ["", "1", "0", "0.5", ".5", "0,5", "1e-05", "1 0.2 1.1 0.9", "1\t1\t1\t1"])
def test_probabilities_are_not_phones(tmp_path, numbers):
    (tmp_path / "lexicon").write_text(f"key K IY\npound\t{numbers}\tP AW N D\nnew york\t{numbers} N UW\n")
    assert read_entries(tmp_path / "lexicon")[1:] == [("pound", ("P", "AW", "N", "D")), ("new york", ("N", "UW"))]


@pytest.mark.parametrize("numbers", ["", "1", "0.5", "1 0.2 1.1 0.9"])
def test_digits_that_are_phones_are_kept(tmp_path, numbers):
    (tmp_path / "sampa").write_text(f"Öl {numbers} 2 l\noeuf {numbers} 9 f\npeu {numbers} p 2\n", encoding="utf-8")
    assert [phones for _, phones in read_entries(tmp_path / "sampa")] == [("2", "l"), ("9", "f"), ("p", "2")]


@pytest.mark.parametrize("line", ["pound 0.5", "pound P AW N D 0.5", "pound,P AW N D", '"pound";"P AW N D"'])
def test_lexicon_lines_in_other_forms_are_refused(tmp_path, line):
    (tmp_path / "lexicon").write_text(line)
    with pytest.raises(InputError, match="line 1"):
        read_entries(tmp_path / "lexicon")


def test_tones_are_kept_and_stress_is_dropped(tmp_path):
    tonal = {"gao": "g ao1", "mao": "m ao2", "hao": "h ao3"}
    build_phone_units(own_entries(tonal), tmp_path)
    units = Units.load(tmp_path, own_entries({"mow": "m ao1"}))
    assert units.names[1:] == ["ao1", "ao2", "ao3", "g", "h", "m"]
    assert units.spell("mow") == [(6, 1)]
    build_phone_units(own_entries({"law": "L AO1", "outlaw": "AW1 T L AO2", "[noise]": "NSN1", "{lg}": "LG"}), tmp_path)
    assert Units.load(tmp_path).names[1:] == ["AO", "AW", "L", "T"]


@pytest.mark.parametrize(
    ("transcript", "spoken"),
    [
        ("[noise] yes <unk> no !SIL", "yes no"),
        ("<SPOKEN_NOISE> a[door slams]b {breath} ++UM++ (( ))", "a b"),
        ("%uh it is [laughter-funny] %HESITATION", "uh it is funny"),
        ("Stop! It is 5% (or so)", "Stop! It is 5% (or so)"),
    ],
)
def test_tags_are_not_words(transcript, spoken):
    assert without_tags(transcript) == spoken
