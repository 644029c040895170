"""The stages that turn an acoustic model into a detector: the verifier, the calibration and adaptation."""

from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kwsdecode.cli import detector, options
from kwsdecode.runtime import PRETRAINED, WEIGHTS
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage
from kwsdecode.storage import write_text


def add_commands(commands: Any) -> None:
    for command in (train_verifier, fit_calibration, add_encoder):
        parser = options.add_command(commands, command)
        options.add_aligned_speech(parser)
        options.add_model(parser)
        options.add_settings(parser)
        options.add_output(parser)
    add = parser.add_argument
    add("--held-out", type=Path, nargs="+", required=True, metavar="DIR", help="from `features`: to calibrate on")
    add("--foreign", type=Path, metavar="DIR", help="from `align --flat-start`: other languages, for the background")

    parser = options.add_command(commands, adapt)
    add = parser.add_argument
    add(
        "--recordings",
        type=Path,
        metavar="DIR",
        help="clips of the keyword; with several keywords, a subfolder for each",
    )
    add("--speech", type=Path, nargs="+", default=[], metavar="DIR", help="from `features`: real speech of other words")
    add("--weights", type=Path, default=WEIGHTS / "english.npz", metavar="FILE", help="with --model, its float weights")
    add("--lm", type=Path, default=WEIGHTS, metavar="DIR", help="with --model, its folder from `phone-lm`")
    detector.add_detector(parser, typed_only=True)
    options.add_output(parser)


def _inputs(args: Namespace) -> list[Path]:
    return [args.model or PRETRAINED, *args.alignments, *args.speech, *args.noise]


def _load(args: Namespace) -> tuple[Any, Any, Any]:
    from kwsdecode.corpora.store import load_utterances
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.simulate.noise import NoiseBank

    model = Model.load(args.model)
    utterances = load_utterances(args.speech, model.units, args.alignments)
    return model, utterances, NoiseBank.for_simulation(args.noise, utterances)


def train_verifier(args: Namespace) -> None:
    """Add to a bundle a small network that rescores hypotheses, trained across many keywords."""
    from kwsdecode.train.bundle import verifier

    settings = load_settings(verifier.VerifierSettings, args.config, args.set)

    def build(directory: Path) -> None:
        from kwsdecode.train.bundle.calibration import common_words

        model, utterances, noise = _load(args)
        weights = verifier.train_verifier(model, utterances, noise, settings)
        decoding, words = model.decoding | {"score": "verifier"}, common_words(utterances)
        replace(model, verifier=weights, decoding=decoding, calibration={}, common_words=words).save(directory)

    run_stage(args.output, asdict(settings), _inputs(args), build)


def fit_calibration(args: Namespace) -> None:
    """Teach a bundle, from held-out speech, which threshold gives any keyword a given false-alarm rate."""
    from kwsdecode.train.bundle import calibration as calibrate

    settings = load_settings(calibrate.CalibrationSettings, args.config, args.set)

    def build(directory: Path) -> None:
        model, utterances, noise = _load(args)
        scores = calibrate.gather_scores(model, utterances, noise, settings.keywords)
        write_text(directory / "calibration_keywords.txt", "".join(f"{text}\n" for text in scores.keywords))
        replace(model, calibration=asdict(calibrate.fit_calibration(scores, model.decoding["score"], settings))).save(
            directory
        )

    run_stage(args.output, asdict(settings), _inputs(args), build)


def add_encoder(args: Namespace) -> None:
    """Let a bundle take keywords that are enrolled from recordings, at a calibrated false-alarm rate."""
    from kwsdecode.train.bundle import projection as encoder

    settings = load_settings(encoder.EncoderSettings, args.config, args.set)

    def build(directory: Path) -> None:
        from kwsdecode.corpora.store import SPEECH_FOLDER, aligned_utterances

        model, utterances, noise = _load(args)
        groups = [
            utterances,
            *([aligned_utterances([args.foreign / SPEECH_FOLDER], [args.foreign])] if args.foreign else []),
        ]
        encoder.add_encoder(model, groups, aligned_utterances(args.held_out, args.alignments), noise, settings).save(
            directory
        )

    run_stage(args.output, asdict(settings), [*_inputs(args), *args.held_out, *filter(None, [args.foreign])], build)


def adapt(args: Namespace) -> None:
    """Specialise a model to your keywords, from synthesised speech, your recordings, or both."""
    from kwsdecode.corpora.store import load_utterances
    from kwsdecode.graph.phone_lm import LM_FILE, PhoneLm
    from kwsdecode.train.bundle import adapt as adaptation
    from kwsdecode.train.checkpoint import TrainedModel
    from kwsdecode.tuning.evaluate import positive_clips

    settings = load_settings(adaptation.AdaptSettings, args.config, args.set)
    spotter = detector.make_spotter(Namespace(**vars(args) | {"config": [], "set": []}))
    model = spotter.model

    def build(directory: Path) -> None:
        clips = positive_clips(spotter, args.recordings) if args.recordings else {}
        recordings = {keyword: clips.get(keyword.text, []) for keyword in spotter.keywords}
        other_speech = load_utterances(args.speech, model.units) if args.speech else []
        trained, lm = TrainedModel.load(args.weights, model.units.names), PhoneLm.load(args.lm / LM_FILE)
        adaptation.adapt(model, trained, lm, recordings, other_speech, settings, directory)

    inputs = [model.units.directory, args.weights, args.lm, *args.speech, *filter(None, [args.recordings])]
    run_stage(args.output, spotter.describe() | asdict(settings), inputs, build)
