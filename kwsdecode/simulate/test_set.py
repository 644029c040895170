"""Build a keyword test set from held-out, aligned speech."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kwsdecode.corpora.store import Utterance
from kwsdecode.errors import InputError
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.phrases import all_phrases, as_keyword, find_references, sound_of, sound_text
from kwsdecode.simulate.recordings import Excerpt, simulate
from kwsdecode.simulate.surroundings import Surroundings

RECORDING_SECONDS = 600
UNIT_RANGE = (5, 16)
MIN_UNITS_ALONE = 4
PHRASE_SHARE = 0.4  # of the keywords; the rest are single words
MAX_CUTS = 4  # of each keyword


def build_test_set(
    running: Sequence[Utterance],
    alone: Sequence[Utterance],
    count: int,
    bank: NoiseBank,
    surroundings: Surroundings,
    name: str,
    directory: Path,
) -> None:
    """Keywords come in three styles: in running speech, cut out of it and slowed, and really said alone."""
    rng = np.random.default_rng(0)
    speech = _SpeechText(running)
    chosen = _choose_keywords(speech, count, rng)
    clips = [Excerpt.whole(_spread_words(utterance)) for utterance in alone]
    clips = [clip for clip in clips if len(sound_of(clip.spellings)) >= MIN_UNITS_ALONE and not speech.hides(clip)]
    cuts = [phrase for phrases in chosen for phrase in phrases[:MAX_CUTS]]
    keywords = list({tuple(e.words): as_keyword(e.words, e.spellings) for e in cuts + clips}.values())
    if not keywords:
        raise InputError("the held-out speech has no word that is long enough to test and is said twice")
    hours = sum(utterance.seconds for utterance in running) / 3600
    test_set = TestSet(directory, name, [keyword.text for keyword in keywords], hours)
    excerpts = [*map(Excerpt.whole, running), *cuts, *clips]
    for samples, placed in simulate(excerpts, bank, surroundings, RECORDING_SECONDS, rng):
        test_set.add(samples, find_references(keywords, placed), other_seconds=0)  # all in `hours` already
    test_set.save()


class _SpeechText:
    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._units = "\0".join(sound_text(utterance.spellings) for utterance in utterances)
        self.places: dict[tuple[str, ...], list[Excerpt]] = {}
        for phrase in (phrase for utterance in utterances for phrase in all_phrases(utterance)):
            self.places.setdefault(tuple(phrase.words), []).append(phrase)

    def hides(self, phrase: Excerpt) -> bool:
        """Whether its sounds also come inside other words, where finding it would be neither right nor wrong."""
        return self._units.count(sound_text(phrase.spellings)) > len(self.places.get(tuple(phrase.words), ()))


def _choose_keywords(speech: _SpeechText, count: int, rng: np.random.Generator) -> list[list[Excerpt]]:
    """The places of each keyword, which is said at least twice."""
    repeated = [phrases for words, phrases in speech.places.items() if len(phrases) > 1 and len(words[-1]) > 3]
    room = {True: int(count * PHRASE_SHARE), False: count - int(count * PHRASE_SHARE)}
    chosen = []
    for phrases in (repeated[index] for index in rng.permutation(len(repeated))):
        is_phrase = len(phrases[0].words) > 1
        units = len(sound_of(phrases[0].spellings))
        if room[is_phrase] and UNIT_RANGE[0] <= units <= UNIT_RANGE[1] and not speech.hides(phrases[0]):
            room[is_phrase] -= 1
            chosen.append(phrases)
    return chosen


def _spread_words(utterance: Utterance) -> Utterance:
    """A clip of one keyword needs no alignment, and aligning would drop the hardest ones."""
    edges = np.linspace(0, len(utterance.samples), len(utterance.words) + 1).astype(int)
    return replace(utterance, word_spans=np.stack([edges[:-1], edges[1:]], axis=1))
