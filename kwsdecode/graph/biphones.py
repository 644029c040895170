"""Tying left biphones by how often they occur, which needs no alignment and no phonetic questions."""

import numpy as np

from kwsdecode.errors import require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Tying
from kwsdecode.lang.units import SILENCE

MIXING_STEPS = 50


def tie_biphones(lm: PhoneLm, pdfs: int) -> Tying:
    """The commonest biphones get an HMM of two pdfs each, and a unit's other biphones share one."""
    frequency = _biphone_frequencies(lm)
    units = len(frequency)
    frequency[:, SILENCE] = -1
    frequency[frequency.argmin(axis=0), np.arange(units)] = -1  # so that each unit's shared HMM has a member
    least, most = 2 * units, 2 * (units + int((frequency >= 0).sum()))
    require(least <= pdfs <= most and not pdfs % 2, f"objective.pdfs must be an even number from {least} to {most}")
    untied = np.zeros_like(frequency, bool)
    untied.flat[np.argsort(-frequency, axis=None, kind="stable")[: pdfs // 2 - units]] = True
    shared = np.arange(units) + untied.sum(axis=0).cumsum() - untied.sum(axis=0)
    return (shared + untied * untied.cumsum(axis=0)).tolist()


def _biphone_frequencies(lm: PhoneLm) -> np.ndarray:
    """The frequency of each [unit before, unit] in endless text drawn from the LM."""
    states, units = lm.next_state.shape
    probability = np.exp(lm.log_probability)
    visits = np.eye(1, states)[0]
    for _ in range(MIXING_STEPS):
        visits = np.bincount(lm.next_state.ravel(), (visits[:, None] * probability).ravel(), states)
    last_unit = np.zeros(states, int)
    last_unit[lm.next_state] = np.arange(units)
    frequency = np.zeros((units, units))
    np.add.at(frequency, last_unit, visits[:, None] * probability)
    return frequency
