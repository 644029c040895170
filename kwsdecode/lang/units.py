"""The units that a model hears, and how words are spelt in them. Unit 0 is always silence."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from kwsdecode.errors import InputError
from kwsdecode.lang.g2p import G2p
from kwsdecode.lang.lexicon import Entry, Lexicon, headword, without_stress
from kwsdecode.lang.text import split_words, strip_accents
from kwsdecode.storage import read_text

SILENCE = 0
SILENCE_NAME = "<sil>"
NAMES_FILE, LEXICON_FILE, G2P_FILE, BPE_FILE = "units.txt", "lexicon.txt.gz", "g2p.npz", "bpe.model"
MOST_WORDS_PER_ENTRY = 4

Spelling = tuple[int, ...]


class Units(ABC):
    """A lang directory, or the same files inside a model bundle."""

    files: tuple[str, ...]

    def __init__(self, directory: Path, own_entries: Iterable[Entry] = ()) -> None:
        self.directory = directory
        self.names = read_text(directory / NAMES_FILE).split()
        self._ids = {name.upper(): index for index, name in enumerate(self.names)}
        self._ids |= {name: index for index, name in enumerate(self.names)}
        self._own: dict[str, list[Spelling]] = {}
        for word, names in own_entries:
            self._own.setdefault(headword(word), []).append(self._to_ids(word, names))

    @staticmethod
    def load(directory: Path, own_entries: Iterable[Entry] = ()) -> "Units":
        return (BpeUnits if (directory / BPE_FILE).exists() else PhoneUnits)(directory, own_entries)

    @property
    def own_words(self) -> Collection[str]:
        """The words that the user has given pronunciations for."""
        return self._own.keys()

    @property
    def is_english(self) -> bool:
        return False

    def copy_to(self, directory: Path) -> None:
        for name in self.files:
            shutil.copyfile(self.directory / name, directory / name)

    def words(self, text: str) -> list[str]:
        """The words of a text. Several count as one where the user's lexicon has them together."""
        remaining, words = self._split(text), []
        while remaining:
            length = next((n for n in range(MOST_WORDS_PER_ENTRY, 1, -1) if "-".join(remaining[:n]) in self._own), 1)
            words.append("-".join(remaining[:length]))
            del remaining[:length]
        return words

    def spell(self, word: str) -> list[Spelling]:
        """Every pronunciation of one of `words`' results. The user's own replace the model's."""
        spellings = self._own.get(word) or self._spell(word)
        if not spellings:
            raise InputError(
                f"this model cannot pronounce '{word}'; respell it, or give its pronunciation in a lexicon"
            )
        return list(dict.fromkeys(spellings))

    def is_guessed(self, word: str) -> bool:
        return False

    def is_listed(self, word: str) -> bool:
        """Whether a lexicon has the word."""
        return word in self._own

    def _to_ids(self, word: str, names: Iterable[str]) -> Spelling:
        try:
            ids = tuple(map(self._to_id, names))
        except KeyError as error:
            known = " ".join(self.names[1:])
            raise InputError(f"the pronunciation of '{word}' has {error}, which is not one of: {known}") from error
        if not ids or SILENCE in ids:
            raise InputError(f"the pronunciation of '{word}' is empty or holds silence")
        return ids

    def _to_id(self, name: str) -> int:
        """Case and a stress digit count only if the model's units have them."""
        for form in (name, name.upper(), without_stress(name).upper()):
            if form in self._ids:
                return self._ids[form]
        raise KeyError(name)

    @abstractmethod
    def _split(self, text: str) -> list[str]: ...

    @abstractmethod
    def _spell(self, word: str) -> list[Spelling]: ...


class PhoneUnits(Units):
    files = (NAMES_FILE, LEXICON_FILE, G2P_FILE)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.load(self.directory / LEXICON_FILE)

    @cached_property
    def g2p(self) -> G2p:
        return G2p.load(self.directory / G2P_FILE)

    @cached_property
    def is_english(self) -> bool:
        return bool(self.lexicon.lookup("thousand"))

    def is_guessed(self, word: str) -> bool:
        return not self.is_listed(word)

    def is_listed(self, word: str) -> bool:
        return bool(word in self._own or self.lexicon.lookup(word) or self.lexicon.lookup(strip_accents(word)))

    def _split(self, text: str) -> list[str]:
        words = split_words(text, self.is_english)
        whole = "-".join(words)  # as a dedicated model lists a phrase
        return [whole] if len(words) > 1 and not self.is_english and self.lexicon.lookup(whole) else words

    def _spell(self, word: str) -> list[Spelling]:
        plain = strip_accents(word)
        found = self.lexicon.lookup(word) or self.lexicon.lookup(plain)
        if not found and "-" not in plain and not set(plain) & set("aeiouy'") and all(map(self.lexicon.lookup, plain)):
            found = [tuple(phone for letter in plain for phone in self.lexicon.lookup(letter)[0])]  # an initialism
        if not found:
            found = next((self.g2p.pronounce(form) for form in (word, plain) if self.g2p.knows_letters(form)), [])
        return [self._to_ids(word, phones) for phones in found]


class BpeUnits(Units):
    """SentencePiece's piece 0, <unk>, gives its place to silence."""

    files = (NAMES_FILE, BPE_FILE)

    def __init__(self, directory: Path, own_entries: Iterable[Entry] = ()) -> None:
        from sentencepiece import SentencePieceProcessor  # here, so that phone models start without it

        super().__init__(directory, own_entries)
        self._pieces = SentencePieceProcessor(model_file=str(directory / BPE_FILE))

    def _split(self, text: str) -> list[str]:
        return split_words(text, english=False)

    def _spell(self, word: str) -> list[Spelling]:
        encodings = (tuple(self._pieces.encode(form)) for form in (word, strip_accents(word)))
        return [ids for ids in encodings if ids and self._pieces.unk_id() not in ids][:1]
