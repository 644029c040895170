"""A dedicated model's units, and its bundle. Its keywords go through the same graphs and search as typed ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kwsdecode.decode.calibration import Calibration
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.build import build_closed_units
from kwsdecode.lang.text import split_words
from kwsdecode.lang.units import SILENCE, Spelling, Units
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import Network
from kwsdecode.settings import from_dict

KEYWORD_SHARE = 0.3  # the chance that a pause is followed by a keyword
PAUSE_SHARE = 0.9  # the chance that a word is followed by a pause


@dataclass(frozen=True)
class Vocabulary:
    """Silence, then the filler's units, then each keyword's own."""

    keywords: Sequence[str]
    units_per_keyword: int
    filler_units: int

    @property
    def names(self) -> list[str]:
        own = (f"K{k + 1}_{n + 1}" for k in range(len(self.keywords)) for n in range(self.units_per_keyword))
        return [*(f"F{n + 1}" for n in range(self.filler_units)), *own]

    @property
    def size(self) -> int:
        return 1 + len(self.names)

    def spelling(self, keyword: str | None) -> Spelling:
        """The units of a keyword or, for None, of the filler."""
        if keyword is None:
            return tuple(range(1, 1 + self.filler_units))
        first = 1 + self.filler_units + self.keywords.index(keyword) * self.units_per_keyword
        return tuple(range(first, first + self.units_per_keyword))

    def lm(self, with_keywords: bool) -> PhoneLm:
        """An LM of whole words, one after another. Its state is the last unit."""
        starts = np.zeros(self.size)
        starts[1] = 1 - KEYWORD_SHARE * with_keywords
        first_units = [self.spelling(keyword)[0] for keyword in self.keywords]
        starts[first_units] = KEYWORD_SHARE * with_keywords / len(self.keywords)
        table = np.tile(starts * (1 - PAUSE_SHARE), (self.size, 1))
        table[:, SILENCE] = PAUSE_SHARE
        table[SILENCE] = starts
        for unit, following in (pair for word in (None, *self.keywords) for pair in pairwise(self.spelling(word))):
            table[unit] = np.arange(self.size) == following
        next_states = np.tile(np.arange(self.size, dtype=np.int32), (self.size, 1))
        with np.errstate(divide="ignore"):
            return PhoneLm(next_states, np.log(table).astype(np.float32))

    def model(
        self, kind: Literal["chain", "ctc"], network: Network, decoding: dict[str, Any], per_decade: float, lang: Path
    ) -> Model:
        """A bundle, with its units in `lang`. `per_decade` more raw score gives a tenth of the false alarms."""
        phrases = ["-".join(split_words(keyword, english=False)) for keyword in self.keywords]
        are_distinct = all(phrases) and len(set(phrases)) == len(phrases)
        require(are_distinct, "each keyword needs a name of its own, with a word in it")
        spelt = (tuple(self.names[unit - 1] for unit in self.spelling(keyword)) for keyword in self.keywords)
        lang.mkdir(parents=True, exist_ok=True)
        build_closed_units(list(zip(phrases, spelt, strict=True)), self.names, lang)
        open_gates = {"least_sum": -1e3, "least_word_confidence": 0, "least_pair_confidence": 0, "sure_llr": None}
        settings = from_dict(DecodeSettings, open_gates | decoding)
        least = settings.least_llr if settings.score == "llr" else -settings.confidence_weight * 2
        calibration = asdict(Calibration(least_offset=least, margins=(-per_decade, 0.0)))
        parts = Units.load(lang), Topology(kind, self.size), network, self.lm(with_keywords=False), asdict(settings)
        return Model(*parts, calibration=calibration, keywords=self.keywords)
