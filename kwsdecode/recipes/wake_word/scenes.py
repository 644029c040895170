"""Training scenes for a wake word: keywords, other words and other speech, at one distance in one room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.lang.units import SILENCE, Spelling
from kwsdecode.recipes.vocabulary import Vocabulary
from kwsdecode.recipes.wake_word.data import Item
from kwsdecode.runtime import SUBSAMPLING
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.rooms import heard_in
from kwsdecode.simulate.scenes import AugmentSettings, Scene, SceneMaker

SHARES = {"keyword": 0.28, "part of a keyword": 0.03, "near miss": 0.22, "word": 0.22, "speech": 0.25}
SPEECH_SECONDS = (0.5, 1.8)
PART_SHARES = (0.35, 0.6)


@dataclass(frozen=True)
class Piece:
    """Some of an item's spoken samples."""

    item: Item
    first: int
    length: int

    @property
    def label(self) -> str | None:
        return self.item.label if self.length == len(self.item.spoken) else None


@dataclass(frozen=True)
class WakeScene(Scene):
    domain: int
    pieces: list[Piece]


class WakeScenes(SceneMaker):
    """A domain is a distance in the `rooms`, or else one of the user's `domains`, whose clips stay as recorded."""

    def __init__(
        self,
        items: list[Item],
        near_misses: list[Item],
        vocabulary: Vocabulary,
        domains: list[str],
        rooms: np.ndarray,
        noise: NoiseBank,
        settings: AugmentSettings,
    ) -> None:
        self._vocabulary = vocabulary
        self._rooms = None if domains else rooms
        self._noise = noise
        self._settings = settings
        self._near = set(map(id, near_misses))
        by_domain = [[item for item in items if item.domain in (None, name)] for name in domains]
        self._pools = list(map(self._by_kind, by_domain or [items]))

    def _by_kind(self, items: list[Item]) -> dict[str, list[Item]]:
        keywords = [item for item in items if item.label in self._vocabulary.keywords]
        others = [item for item in items if item.label not in self._vocabulary.keywords]
        words, speech = [item for item in others if item.is_short], [item for item in others if not item.is_short]
        return {
            "keyword": keywords or others,
            "part of a keyword": keywords or others,
            "near miss": [item for item in words if id(item) in self._near] or others,
            "word": words or speech,
            "speech": speech or words,
        }

    def make_in(self, domain: int, rng: np.random.Generator) -> WakeScene:
        self._domain = domain
        self._pieces = list[Piece]()
        scene = self.make(rng)
        return WakeScene(scene.features, scene.spellings, scene.part, domain, self._pieces)

    def _pick_speech(self, rng: np.random.Generator, easy: bool) -> tuple[np.ndarray, list[list[Spelling]]]:
        kind = list(SHARES)[np.searchsorted(np.cumsum(list(SHARES.values()))[:-1], rng.random())]
        pool = self._pools[self._domain % len(self._pools)][kind]
        item = pool[rng.integers(len(pool))]
        whole = len(item.spoken)
        first, length = 0, whole
        if kind == "part of a keyword":
            length = min(whole, max(int(whole * rng.uniform(*PART_SHARES)), SAMPLE_RATE // 10))
            first = 0 if rng.random() < 0.5 else whole - length
        elif not item.is_short:
            length = min(whole, int(rng.uniform(*SPEECH_SECONDS) * SAMPLE_RATE))
            first = int(rng.integers(max(1, whole - length)))
        self._pieces.append(piece := Piece(item, first, length))
        keyword = piece.label if piece.label in self._vocabulary.keywords else None
        return item.spoken[first : first + length], [[self._vocabulary.spelling(keyword)]]

    def _surround(self, speech: np.ndarray, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
        response = None if self._rooms is None else self._rooms[rng.integers(len(self._rooms)), self._domain]
        return heard_in(speech, response, self._noise, settings.snr_db, rng)


def frame_parts(scene: Scene) -> np.ndarray:
    """Scene.part for each output frame."""
    return scene.part[1::SUBSAMPLING][: len(scene.part) // SUBSAMPLING]


def frame_labels(scene: Scene, spellings: Sequence[Sequence[int]]) -> np.ndarray:
    """A unit for each output frame: each piece of speech is divided evenly among its units."""
    part = frame_parts(scene)
    labels = np.full(len(part), SILENCE)
    for number, spelling in enumerate(spellings):
        frames = np.flatnonzero(part == 2 * number + 1)
        labels[frames] = np.array(spelling)[np.arange(len(frames)) * len(spelling) // max(len(frames), 1)]
    return labels
