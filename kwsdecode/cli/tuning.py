"""The stages that turn an acoustic model into a detector, and adaptation."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kwsdecode.cli import detector, options
from kwsdecode.runtime import PRETRAINED, WEIGHTS
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage
from kwsdecode.storage import write_text


def add_commands(commands: Any) -> None:
    _add_stage(commands, train_verifier)
    _add_stage(commands, fit_calibration)

    add = _add_stage(commands, train_second_pass).add_argument
    add("--init", type=Path, metavar="FILE.onnx", help="carry on from a bundle's second_pass.onnx")

    add = _add_stage(commands, add_second_pass).add_argument
    add("--encoder", type=Path, required=True, metavar="FILE.onnx", help="from `train-second-pass`")
    add(
        "--held-out", type=Path, nargs="+", required=True, metavar="DIR", help="from `features`: to weigh the passes on"
    )
    add("--word-counts", type=Path, metavar="FILE", help="lines of a word and its count, for a filler of more words")

    add = _add_stage(commands, add_encoder).add_argument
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


def _add_stage(commands: Any, command: options.Command) -> ArgumentParser:
    parser = options.add_command(commands, command)
    options.add_aligned_speech(parser)
    options.add_impulses(parser)
    options.add_model(parser)
    options.add_settings(parser)
    options.add_output(parser)
    return parser


def _inputs(args: Namespace) -> list[Path]:
    return [args.model or PRETRAINED, *args.alignments, *args.speech, *args.noise, *args.impulses]


def _load(args: Namespace) -> tuple[Any, Any, Any]:
    from kwsdecode.corpora.store import load_utterances
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.simulate.noise import NoiseBank

    model = Model.load(args.model)
    utterances = load_utterances(args.speech, model.units, args.alignments)
    return model, utterances, NoiseBank.for_simulation(args.noise, utterances, args.impulses)


def train_verifier(args: Namespace) -> None:
    """Add to a bundle a small network that rescores hypotheses, trained across many keywords."""
    from kwsdecode.train.bundle import verifier

    settings = load_settings(verifier.VerifierSettings, args.config, args.set)

    def build(directory: Path) -> None:
        from kwsdecode.train.bundle.calibration import common_words

        model, utterances, noise = _load(args)
        model = replace(model, second_pass=None)  # its weights hold only for the verifier that they were fitted with
        weights = verifier.train_verifier(model, utterances, noise, settings)
        decoding, words = model.decoding | {"score": "verifier"}, common_words(utterances)
        replace(model, verifier=weights, decoding=decoding, calibration={}, common_words=words).save(directory)

    run_stage(args.output, asdict(settings), _inputs(args), build)


def train_second_pass(args: Namespace) -> None:
    """Fine-tune a pretrained encoder to give the model's units for a short window. A killed run resumes."""
    from kwsdecode.lang.units import Units
    from kwsdecode.train.second_pass.job import train_encoder
    from kwsdecode.train.second_pass.task import SecondPassSettings

    settings = load_settings(SecondPassSettings, args.config, args.set)

    def build(directory: Path) -> None:
        units = Units.load(args.model or PRETRAINED)
        train_encoder(args.speech, args.alignments, args.noise, args.impulses, units, settings, args.init, directory)

    run_stage(args.output, asdict(settings), [*_inputs(args), *filter(None, [args.init])], build)


def add_second_pass(args: Namespace) -> None:
    """Add to a bundle a second pass: that encoder, a filler of ordinary words, and weights for the two passes."""
    from kwsdecode.train.second_pass import fusion

    settings = load_settings(fusion.FusionSettings, args.config, args.set)

    def build(directory: Path) -> None:
        from kwsdecode.corpora.store import load_utterances
        from kwsdecode.train.second_pass.words import make_listener

        model, utterances, noise = _load(args)
        listener = make_listener(args.encoder, model.units, utterances, args.word_counts)
        held_out = load_utterances(args.held_out, model.units, args.alignments)
        replace(model, second_pass=fusion.fit_second_pass(model, listener, held_out, noise, settings)).save(directory)

    inputs = [*_inputs(args), args.encoder, *args.held_out, *filter(None, [args.word_counts])]
    run_stage(args.output, asdict(settings), inputs, build)


def fit_calibration(args: Namespace) -> None:
    """Teach a bundle, from held-out speech, which threshold gives any keyword a given false-alarm rate.

    It calibrates the bundle's last pass, so run it both before and after `add-second-pass`.
    """
    from kwsdecode.train.bundle import calibration

    settings = load_settings(calibration.CalibrationSettings, args.config, args.set)

    def build(directory: Path) -> None:
        model, utterances, noise = _load(args)
        scores = calibration.gather_scores(model, utterances, noise, settings.keywords)
        write_text(directory / "calibration_keywords.txt", "".join(f"{text}\n" for text in scores.keywords))
        fitted = calibration.fit_calibration(scores, model.decoding["score"], settings)
        model.with_calibration(asdict(fitted)).save(directory)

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
