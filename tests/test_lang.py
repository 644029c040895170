import pytest

from kwsdecode import InputError
from kwsdecode.lang.build import build_bpe_units, build_phone_units
from kwsdecode.lang.g2p_training import train_g2p
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.keyword_file import KeywordList
from kwsdecode.lang.lexicon import own_entries, read_entries
from kwsdecode.lang.neighbours import sound_alikes
from kwsdecode.lang.text import split_words
from kwsdecode.lang.units import Units


def phones(units, word):
    return [" ".join(units.names[unit] for unit in spelling) for spelling in units.spell(word)]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("Hey, Computer!", "hey computer"),
        ("what’s  up", "what's up"),
        ("channel 4", "channel four"),
        ("R2-D2", "r two d two"),
        ("the 21st, 20th and 3rd", "the twenty first twentieth and third"),
        ("1,250 or 101.5", "one thousand two hundred fifty or one hundred one point five"),
        ("1984 007", "nineteen eighty four zero zero seven"),
        ("'rock & roll'", "rock and roll"),
        ("ｗｉｄｅ\u00a0te\u00adxt", "wide text"),
    ],
)
def test_typed_text_becomes_spoken_words(typed, words):
    assert split_words(typed) == words.split()


def test_other_scripts_keep_their_marks_and_digits():
    assert split_words("नमस्ते, दुनिया 4", english=False) == ["नमस्ते", "दुनिया", "4"]


def test_lexicon_gives_every_pronunciation_and_ignores_accents(model):
    assert phones(model.units, "either") == ["IY DH ER", "AY DH ER"]
    assert model.units.spell("café") == model.units.spell("cafe")


def test_unknown_words_are_guessed(model):
    assert model.units.is_guessed("blorf") and not model.units.is_guessed("blue")
    assert phones(model.units, "snorkelton")[0] == "S N AO R K AH L T AH N"
    assert phones(model.units, "xkcd") == ["EH K S K EY S IY D IY"]


def test_g2p_pronounces_most_held_out_dictionary_words(model):
    known = {}
    for word, spoken in model.units.lexicon:
        known.setdefault(word, []).append(spoken)
    held_out = set(list(known)[::400])
    g2p = train_g2p((word, spoken) for word in known if word not in held_out for spoken in known[word])
    assert sum(g2p.pronounce(word)[0] in known[word] for word in held_out) > 0.62 * len(held_out)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "empty"), ("?!", "no words"), ("\x1b[32mgo", "control"), ("привет", "привет"), ("a" * 201, "longer")],
)
def test_unusable_keywords_are_refused_by_name(model, text, cause):
    with pytest.raises(InputError, match=cause):
        Keyword.from_text(text, model.units)


def test_own_pronunciations_replace_the_models(model):
    units = Units.load(model.units.directory, own_entries({"Either": "ay1 dh er0", "Wi-Fi": "W IY F IY"}))
    assert phones(units, "either") == ["AY DH ER"]
    assert [phones(units, word) for word in units.words("wi fi on")] == [["W IY F IY"], ["AA N", "AO N"]]
    with pytest.raises(InputError, match="'Q'"):
        Units.load(model.units.directory, own_entries({"x": "K Q"}))


def test_lexicon_files_in_cmudict_and_kaldi_forms(tmp_path):
    path = tmp_path / "lexicon.txt"
    path.write_bytes("\ufeff;;; note\r\nREAD  R IY1 D\r\n\r\nREAD(2)\tR EH1 D # past\r\nred 0.5 R EH D\r\n".encode())
    assert read_entries(path) == [("READ", ("R", "IY1", "D")), ("READ", ("R", "EH1", "D")), ("red", ("R", "EH", "D"))]
    path.write_text("fine F AY N\nlonely\n")
    with pytest.raises(InputError, match="line 2"):
        read_entries(path)


def test_a_lexicon_of_another_language_gets_its_own_g2p(tmp_path):
    words = "casa cosa mesa masa mano mono sano seno año caña maña".split()
    build_phone_units([(word, tuple(word.replace("c", "k").replace("ñ", "J"))) for word in words], tmp_path)
    assert phones(Units.load(tmp_path), "moña")[0] == "m o J a"


def test_bpe_spells_words_of_its_own_script_only(tmp_path):
    build_bpe_units(["добрый день", "доброе утро", "день и ночь"] * 5, 30, tmp_path)
    units = Units.load(tmp_path)
    assert phones(units, "дочь")[0].replace(" ", "") == "▁дочь"
    with pytest.raises(InputError, match="night"):
        units.spell("night")


def test_keyword_files(tmp_path):
    path, listed = tmp_path / "keywords.txt", KeywordList()
    path.write_bytes(
        "\ufeff# mine\r\n stop \r\n\r\n#metoo\r\ngo | rate=2\r\nup|Threshold = 1\r\nshop | reject\r\nstop".encode()
    )
    listed.read(path)
    assert listed == KeywordList({"stop": None, "#metoo": None, "go": 2.0, "up": 0.1}, ["shop"])


@pytest.mark.parametrize("line", ["stop\t0.5", "stop,0.5", "stop /1e-20/", "stop | 0.5", "2. stop", "stop | rate=0,5"])
def test_keyword_lines_with_other_columns_are_not_taken_for_words(tmp_path, line):
    (tmp_path / "keywords.txt").write_text(f"go\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        KeywordList().read(tmp_path / "keywords.txt")


def test_sound_alikes_are_ranked_by_nearness(model):
    keyword = Keyword.from_text("light", model.units)
    assert sound_alikes(keyword, ["table", "late", "light", "delight"], model.units) == ["delight", "late"]
