"""Learn which letters stand for which phones, by expectation-maximisation over a lexicon."""

from collections.abc import Iterable

import numpy as np

from kwsdecode.kernels.jit import kernel
from kwsdecode.lang.g2p import BOUNDARY, G2p
from kwsdecode.lang.lexicon import Entry

ITERATIONS = 6
RARE_SHARE = 4e-6  # rarer graphones come from abbreviations and mistakes


def train_g2p(lexicon: Iterable[Entry]) -> G2p:
    entries = [(word, phones) for word, phones in lexicon if "-" not in word and len(phones) <= 2 * len(word)]
    letters, letter_ids = np.unique([c for word, _ in entries for c in word], return_inverse=True)
    phones, phone_ids = np.unique(["", *(p for _, spoken in entries for p in spoken)], return_inverse=True)
    ends = np.cumsum([(0, 0)] + [(len(word), len(spoken)) for word, spoken in entries], axis=0)
    probability = np.full((len(letters), len(phones), len(phones)), 0.01)  # [letter, first phone or 0, second or 0]
    probability[:, :, 0] = 0.1
    for _ in range(ITERATIONS):
        counts, _ = _align(letter_ids, phone_ids[1:], ends, probability)
        probability = np.where(counts > RARE_SHARE * counts.sum(), counts, 0) / counts.sum((1, 2), keepdims=True)
    codes, sequence = np.unique(_align(letter_ids, phone_ids[1:], ends, probability)[1], return_inverse=True)
    parts = zip(*np.unravel_index(codes[1:], probability.shape), strict=True)
    graphones = [f"{letters[letter]} {phones[first]} {phones[second]}".strip() for letter, first, second in parts]
    return G2p(["", *graphones], sequence.astype(np.uint16))


@kernel
def _align(
    letters: np.ndarray, phones: np.ndarray, ends: np.ndarray, probability: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Expected graphone counts, and each word's likeliest graphones as flat indices, with -1 between words."""
    counts = np.zeros(probability.size)
    flat, size = probability.ravel(), probability.shape[1]
    sequence = [BOUNDARY - 1]
    for entry in range(len(ends) - 1):
        word, spoken = letters[ends[entry, 0] : ends[entry + 1, 0]], phones[ends[entry, 1] : ends[entry + 1, 1]]
        arcs = [
            (i, j, j + n, (word[i] * size + (spoken[j] if n else 0)) * size + (spoken[j + 1] if n == 2 else 0))
            for i in range(len(word))
            for j in range(len(spoken) + 1)
            for n in range(min(2, len(spoken) - j) + 1)
        ]
        forward, backward = np.zeros((len(word) + 1, len(spoken) + 1)), np.zeros((len(word) + 1, len(spoken) + 1))
        forward[0, 0] = backward[-1, -1] = 1
        for i, j, k, code in arcs:
            forward[i + 1, k] += forward[i, j] * flat[code]
        if forward[-1, -1] == 0:
            continue
        for i, j, k, code in arcs[::-1]:
            backward[i, j] += flat[code] * backward[i + 1, k]
            counts[code] += forward[i, j] * flat[code] * backward[i + 1, k] / forward[-1, -1]
        position = 0
        for letter in range(len(word)):
            _, position, code = max(
                [(flat[code] * backward[i + 1, k], k, code) for i, j, k, code in arcs if i == letter and j == position]
            )
            sequence.append(code)
        sequence.append(BOUNDARY - 1)
    return counts.reshape(probability.shape), np.array(sequence)
