"""The stages that turn an acoustic model into a detector: the verifier and the calibration."""

from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.runtime import PRETRAINED
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    for command in (train_verifier, fit_calibration):
        parser = options.add_command(commands, command)
        options.add_aligned_speech(parser)
        options.add_model(parser)
        options.add_settings(parser)
        options.add_output(parser)


def _inputs(args: Namespace) -> list[Path]:
    return [args.model or PRETRAINED, *args.alignments, *args.speech, *args.noise]


def _load(args: Namespace) -> tuple[Any, Any, Any]:
    from kwsdecode.data.noise import NoiseBank
    from kwsdecode.data.store import load_utterances
    from kwsdecode.runtime.bundle import Model

    model = Model.load(args.model)
    utterances = load_utterances(args.speech, model.units, args.alignments)
    return model, utterances, NoiseBank.for_simulation(args.noise, utterances)


def train_verifier(args: Namespace) -> None:
    """Add to a bundle a small network that rescores hypotheses, trained across many keywords."""
    from kwsdecode.train import verifier

    settings = load_settings(verifier.VerifierSettings, args.config, args.set)

    def build(directory: Path) -> None:
        from kwsdecode.data.calibrate import common_words

        model, utterances, noise = _load(args)
        weights = verifier.train_verifier(model, utterances, noise, settings)
        decoding, words = model.decoding | {"score": "verifier"}, common_words(utterances)
        replace(model, verifier=weights, decoding=decoding, calibration={}, common_words=words).save(directory)

    run_stage(args.output, asdict(settings), _inputs(args), build)


def fit_calibration(args: Namespace) -> None:
    """Teach a bundle, from held-out speech, which threshold gives any keyword a given false-alarm rate."""
    from kwsdecode.data import calibrate

    settings = load_settings(calibrate.CalibrationSettings, args.config, args.set)

    def build(directory: Path) -> None:
        model, utterances, noise = _load(args)
        scores = calibrate.gather_scores(model, utterances, noise, settings.keywords)
        replace(model, calibration=asdict(calibrate.fit_calibration(scores, model.decoding["score"], settings))).save(directory)

    run_stage(args.output, asdict(settings), _inputs(args), build)
