"""Make a lang directory: phones from a lexicon, or letters or BPE pieces from transcripts."""

import io
from collections.abc import Iterable
from pathlib import Path
from string import ascii_lowercase

import sentencepiece

from kwsdecode.errors import InputError, require
from kwsdecode.lang.g2p_training import train_g2p
from kwsdecode.lang.lexicon import Entry, Lexicon, headword, without_stress_marks
from kwsdecode.lang.text import split_words, without_tags
from kwsdecode.lang.units import BPE_FILE, G2P_FILE, LEXICON_FILE, NAMES_FILE, SILENCE_NAME


def build_phone_units(entries: list[Entry], directory: Path) -> None:
    # Kaldi's lexicons also list tags, such as <unk> and !SIL.
    spoken = without_stress_marks([entry for entry in entries if entry[0][:1] not in "<[{!" and without_tags(entry[0])])
    # "'em" and "a." lose their punctuation like any typed text; they must not add to the plain words "em" and "a".
    plain = {word.casefold() for word, _ in spoken}
    filed = ((headword(word), word.casefold(), phones) for word, phones in spoken)
    lexicon = Lexicon.from_entries(
        (head, phones)
        for head, word, phones in filed
        if head and "-" not in head and (head == word or head not in plain)
    )
    lexicon.save(directory / LEXICON_FILE)
    train_g2p(lexicon).save(directory / G2P_FILE)
    _write_names(sorted({phone for _, phones in lexicon for phone in phones}), directory)


def build_letter_units(texts: Iterable[str], directory: Path) -> None:
    """For any language and script: the units are the letters of each word's romanisation."""
    words = sorted({word for text in texts for word in split_words(text, english=False)})
    entries = [(word, tuple(romanised(word))) for word in words if not any(map(str.isdigit, word))]
    lexicon = Lexicon.from_entries(entry for entry in entries if entry[1])
    require(any(lexicon), "the transcripts have no words")
    lexicon.save(directory / LEXICON_FILE)
    train_g2p(Lexicon.from_entries((letter, (letter,)) for letter in ascii_lowercase)).save(directory / G2P_FILE)
    _write_names(list(ascii_lowercase), directory)


def build_closed_units(entries: list[Entry], names: list[str], directory: Path) -> None:
    """For a dedicated model, which can pronounce these words and no others."""
    Lexicon.from_entries(entries).save(directory / LEXICON_FILE)
    train_g2p(Lexicon.from_entries([("~", (names[0],))])).save(directory / G2P_FILE)  # no word has this letter
    _write_names(names, directory)


def romanised(word: str) -> str:
    from anyascii import anyascii

    return "".join(letter for letter in anyascii(word).lower() if letter.isalpha())


def build_bpe_units(texts: Iterable[str], size: int, directory: Path) -> None:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(" ".join(split_words(text, english=False)) for text in texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            normalization_rule_name="identity",
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(
            f"cannot learn {size} BPE units from these transcripts: {str(error).rpartition(']')[2]}"
        ) from error
    (directory / BPE_FILE).write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    _write_names([pieces.id_to_piece(index) for index in range(1, len(pieces))], directory)


def _write_names(names: list[str], directory: Path) -> None:
    (directory / NAMES_FILE).write_text("\n".join([SILENCE_NAME, *names]) + "\n", encoding="utf-8")
