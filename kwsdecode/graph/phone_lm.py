"""The n-gram model over units, which weights the denominator, the numerators and the filler."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.graph.fst import Fst, from_columns
from kwsdecode.graph.topology import Topology, Tying
from kwsdecode.lang.units import SILENCE, Spelling
from kwsdecode.storage import damage_reported

LM_FILE, FILLER_FILE = "phone_lm.npz", "filler_lm.npz"
PAUSE_PROBABILITY = 0.2  # between two words, as in Kaldi's flat-start recipes
LEAST_DENOMINATOR_PROBABILITY = 1e-3  # rarer arcs are most of the graph; the leaky HMM stands in for them
FEWEST_SIGHTINGS = 20  # rarer histories back off to shorter ones


@dataclass(frozen=True)
class PhoneLm:
    """A deterministic automaton. State 0 is "after silence", where all history is forgotten."""

    next_state: np.ndarray  # [states, units]
    log_probability: np.ndarray  # [states, units]

    @classmethod
    def load(cls, path: Path) -> "PhoneLm":
        with damage_reported(path, "a phone LM"), np.load(path, allow_pickle=False) as arrays:
            return cls(arrays["next_state"], arrays["log_probability"])

    def save(self, path: Path) -> None:
        np.savez_compressed(path, next_state=self.next_state, log_probability=self.log_probability)

    def acceptor(self, least_probability: float = 0.0) -> Fst:
        """The model as a graph over units that may end anywhere, without its least likely arcs."""
        state, unit = np.nonzero(np.exp(self.log_probability) > least_probability)
        columns = state, self.next_state[state, unit], unit + 1, unit + 1, self.log_probability[state, unit]
        return from_columns(*columns, final=np.zeros(len(self.next_state)))

    def score(self, spelling: Spelling) -> float:
        """Log probability of a unit sequence that follows silence."""
        state = 0
        total = 0.0
        for unit in spelling:
            total += float(self.log_probability[state, unit])
            state = self.next_state[state, unit]
        return total


def sample_unit_sequences(transcripts: Iterable[Sequence[Sequence[Spelling]]], seed: int = 0) -> list[list[int]]:
    """One way of saying each transcript: a pronunciation for each word, and now and then a pause."""
    rng = random.Random(seed)
    sequences = []
    for words in transcripts:
        sequence: list[int] = []
        for index, spellings in enumerate(words, 1):
            sequence += rng.choice(spellings)
            if index == len(words) or rng.random() < PAUSE_PROBABILITY:
                sequence.append(SILENCE)
        sequences.append(sequence)
    return sequences


def estimate_phone_lm(sequences: Iterable[Sequence[int]], num_units: int, order: int) -> PhoneLm:
    """Witten-Bell interpolation, so that a keyword unlike any training word is still possible."""
    ngrams: Counter[tuple[int, ...]] = Counter()
    for sequence in sequences:
        history: tuple[int, ...] = (SILENCE,)
        for unit in sequence:
            ngrams[*history, unit] += 1
            history = (SILENCE,) if unit == SILENCE else (*history, unit)[1 - order :]
    counts: dict[tuple[int, ...], np.ndarray] = defaultdict(lambda: np.zeros(num_units))
    for ngram, count in ngrams.items():
        for first in range(len(ngram)):
            counts[ngram[first:-1]][ngram[-1]] += count

    histories: list[tuple[int, ...]] = [(unit,) for unit in range(num_units)]
    histories += sorted(
        (h for h in counts if len(h) > 1 and counts[h].sum() >= FEWEST_SIGHTINGS), key=lambda h: (len(h), h)
    )
    probability = {(): (counts[()] + 1) / (counts[()] + 1).sum()} | {h: np.empty(0) for h in histories}
    for history in histories:
        kinds = max(1, int(np.count_nonzero(counts[history])))
        probability[history] = (counts[history] + kinds * probability[history[1:]]) / (counts[history].sum() + kinds)
    table = np.array([probability[history] for history in histories])
    table[0, SILENCE] = 0  # a silence lasts by its self-loop
    state_of = {history: state for state, history in enumerate(histories)}

    def longest_known(history: tuple[int, ...]) -> int:
        return state_of[history] if history in state_of else longest_known(history[1:])

    next_state = [[longest_known((*history, unit)) for unit in range(num_units)] for history in histories]
    with np.errstate(divide="ignore"):
        return PhoneLm(np.array(next_state, np.int32), np.log(table / table.sum(1, keepdims=True)).astype(np.float32))


def unweighted_lm(num_units: int) -> PhoneLm:
    """Any unit after any other, at no cost."""
    return PhoneLm(
        np.tile(np.arange(num_units, dtype=np.int32), (num_units, 1)), np.zeros((num_units,) * 2, np.float32)
    )


def denominator_graph(lm: PhoneLm, tying: Tying = ()) -> Fst:
    return Topology("chain", lm.next_state.shape[1], tying).expand(lm.acceptor(LEAST_DENOMINATOR_PROBABILITY))
