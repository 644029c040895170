"""Fit the weights that join the second pass's evidence to the first pass's score."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from kwsdecode.audio.recent import RecentAudio
from kwsdecode.corpora.store import Utterance
from kwsdecode.decode.decoder import Decoder, closing_silence
from kwsdecode.decode.second_pass.rescorer import WindowRescorer
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import require
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.second_pass import SecondPass, WindowListener
from kwsdecode.settings import from_dict
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.train.bundle.trials import TrialSettings, random_trials, run_trial

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FusionSettings(TrialSettings):
    hours: float = 1.5

    def __post_init__(self) -> None:
        require(min(vars(self).values()) > 0, "the settings of `add-second-pass` must all be positive")


def fit_second_pass(
    model: Model, listener: WindowListener, held_out: Sequence[Utterance], noise: NoiseBank, settings: FusionSettings
) -> SecondPass:
    """On speech that neither pass was trained on, as each is too sure of what it has heard before."""
    require(bool(model.verifier), "a second pass needs a model with a verifier; run `train-verifier` first")
    examples = list(gather_examples(replace(model, second_pass=None), listener, held_out, noise, settings))
    hits = sum(is_hit for _, is_hit, _ in examples)
    require(0 < hits < len(examples), "the held-out speech gave too few doubtful hypotheses to fit on; add more")
    features, is_hit, weight = map(np.array, zip(*examples, strict=True))
    fitted = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(features, is_hit, weight)
    log.info("weighed the passes on %d hits and %d false alarms", hits, len(examples) - hits)
    return SecondPass(listener, tuple(fitted.coef_[0].tolist()))


def gather_examples(
    model: Model, listener: WindowListener, held_out: Sequence[Utterance], noise: NoiseBank, settings: FusionSettings
) -> Iterator[tuple[np.ndarray, bool, float]]:
    """For each doubtful hypothesis: its features, whether it is a hit, and its weight."""
    decoding = from_dict(DecodeSettings, model.decoding)
    for trial in random_trials(held_out, noise, model.units, settings):
        decoder = Decoder(model, trial.keywords, decoding)
        if not (outcome := run_trial(decoder, trial)):
            continue
        rescorer = WindowRescorer(SecondPass(listener), trial.keywords, model.units, decoding.doubtful_scores)
        audio = RecentAudio(0)
        audio.add(np.pad(trial.samples, (0, len(closing_silence(model, decoding)))))
        candidates = decoder.candidates(outcome.hypotheses, outcome.raw_scores)
        for candidate, is_hit, is_alone in zip(candidates, outcome.is_hit, outcome.is_alone, strict=True):
            if rescorer.is_doubtful(candidate):
                yield rescorer.features(candidate, audio), is_hit, settings.alone_weight if is_alone else 1.0
