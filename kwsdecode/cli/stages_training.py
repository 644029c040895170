"""The stages of a recipe, from a corpus to a model bundle."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kwsdecode.cli.options import (
    add_allow_commands,
    add_command,
    add_impulses,
    add_output,
    add_pool,
    add_settings,
    count,
    make_pool,
    share,
    training_data,
)
from kwsdecode.errors import require
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text

log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    add_output(add_command(commands, download))

    parser = add_command(commands, synthesise)
    parser.add_argument("vocabulary", type=Path, help="a text file of words")
    parser.add_argument("--utterances", type=count, default=800, metavar="N")
    parser.add_argument("--alone", action="store_true", help="single words, in a folder for each")
    add_output(parser)

    parser = add_command(commands, label)
    parser.add_argument("audio", type=Path, nargs="+", help="clips of up to 30 seconds, or folders of them")
    parser.add_argument(
        "--except",
        dest="known",
        type=Path,
        nargs="+",
        default=[],
        metavar="TSV",
        help="Common Voice lists of clips to pass over",
    )
    parser.add_argument(
        "--recogniser", default="nvidia/parakeet-ctc-0.6b", metavar="NAME", help="a Hugging Face CTC model or a folder"
    )
    add_output(parser)

    parser = add_command(commands, prepare)
    add_allow_commands(parser)
    parser.add_argument(
        "corpus", type=Path, nargs="+", help="LibriSpeech, Common Voice, a Kaldi directory or Lhotse manifests"
    )
    parser.add_argument(
        "--dev-share", type=share, default=0.1, metavar="SHARE", help="of speakers to hold out (default 0.1)"
    )
    add_output(parser)

    parser = add_command(commands, lang)
    add_allow_commands(parser)
    parser.add_argument(
        "--lexicon", type=Path, metavar="FILE", help="words and phones (default: the bundled English one)"
    )
    parser.add_argument("--bpe", type=count, metavar="SIZE", help="use this many BPE units instead of phones")
    parser.add_argument(
        "--text", type=Path, nargs="+", default=[], metavar="MANIFEST", help="transcripts to learn BPE from"
    )
    add_output(parser)

    parser = add_command(commands, features)
    add_allow_commands(parser)
    parser.add_argument("manifest", type=Path, help="Lhotse cuts from `prepare`")
    add_pool(parser)
    add_output(parser)

    parser = add_command(commands, phone_lm)
    _add_speech(parser)
    parser.add_argument("--order", type=int, choices=(2, 3, 4), default=3, help="of the denominator's LM (default 3)")

    parser = add_command(commands, train)
    _add_speech(parser)
    parser.add_argument("--lm", type=Path, required=True, metavar="DIR", help="from `phone-lm`")
    parser.add_argument("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")
    add_impulses(parser)
    parser.add_argument("--init", type=Path, metavar="WEIGHTS", help="carry on from these instead of a flat start")
    parser.add_argument(
        "--alignments",
        type=Path,
        nargs="*",
        default=[],
        metavar="DIR",
        help="from `align`: train on phrases cut at word edges",
    )
    add_settings(parser)

    parser = add_command(commands, export)
    parser.add_argument("weights", type=Path, help="the folder from `train`, or its weights.npz")
    parser.add_argument("--lang", type=Path, required=True, metavar="DIR", help="from `lang`")
    parser.add_argument("--lm", type=Path, required=True, metavar="DIR", help="from `phone-lm`")
    add_settings(parser)
    add_output(parser)


def _add_speech(parser: ArgumentParser) -> None:
    parser.add_argument("speech", type=Path, nargs="+", help="folders from `features`")
    parser.add_argument("--lang", type=Path, required=True, metavar="DIR", help="from `lang`, or a model bundle")
    add_output(parser)


def download(args: Namespace) -> None:
    """Fetch Mini LibriSpeech from OpenSLR."""

    def build(directory: Path) -> None:
        from kwsdecode.corpora.download import download_mini_librispeech

        download_mini_librispeech(directory)

    run_stage(args.output, {}, [], build)


def synthesise(args: Namespace) -> None:
    """Make a small corpus of synthesised English, for smoke runs."""

    def build(directory: Path) -> None:
        from kwsdecode.corpora.synthesis import synthesise_corpus, synthesise_words

        words = read_text(args.vocabulary).split()
        require(bool(words), f"{args.vocabulary}: no words in this file")
        (synthesise_words if args.alone else synthesise_corpus)(words, args.utterances, directory)

    run_stage(args.output, {"utterances": args.utterances, "alone": args.alone}, [args.vocabulary], build)


def label(args: Namespace) -> None:
    """Transcribe clips with a pretrained recogniser. `prepare` takes the result, and keeps the confident part."""

    def build(directory: Path) -> None:
        from kwsdecode.audio.files import find_audio
        from kwsdecode.corpora.label import label_clips
        from kwsdecode.corpora.readers import LABELS_FILE

        known = {field for table in args.known for field in read_text(table).split()}
        paths = [path for path in find_audio(args.audio) if path.name not in known]
        for done in label_clips(paths, directory / LABELS_FILE, args.recogniser):
            log.info("labelled %d of %d clips", done, len(paths))

    run_stage(args.output, {"recogniser": args.recogniser}, [*args.audio, *args.known], build)


def prepare(args: Namespace) -> None:
    """Turn corpora into Lhotse manifests, holding some speakers out."""

    def build(directory: Path) -> None:
        from kwsdecode.corpora.split import prepare_manifests

        prepare_manifests(args.corpus, args.dev_share, directory, args.allow_commands)

    run_stage(args.output, {"dev_share": args.dev_share}, args.corpus, build)


def lang(args: Namespace) -> None:
    """Choose the units: phones with a lexicon and G2P, or BPE pieces."""
    from kwsdecode.lang.build import build_bpe_units, build_phone_units
    from kwsdecode.lang.lexicon import read_entries
    from kwsdecode.lang.units import Units
    from kwsdecode.runtime import PRETRAINED

    def build(directory: Path) -> None:
        if args.bpe:
            from kwsdecode.corpora.readers import read_corpus

            build_bpe_units(
                [c.supervisions[0].text for path in args.text for c in read_corpus(path, args.allow_commands)],
                args.bpe,
                directory,
            )
        elif args.lexicon:
            build_phone_units(read_entries(args.lexicon), directory)
        else:
            Units.load(PRETRAINED).copy_to(directory)

    require(not args.bpe or (args.text and not args.lexicon), "--bpe needs --text, and takes no --lexicon")
    run_stage(args.output, {"bpe": args.bpe}, args.text if args.bpe else filter(None, [args.lexicon]), build)


def features(args: Namespace) -> None:
    """Decode, resample and trim audio for training, which computes features afresh after each augmentation."""

    def build(directory: Path) -> None:
        from kwsdecode.corpora.extract import extract_speech

        extract_speech(args.manifest, directory, make_pool(args), args.allow_commands)

    run_stage(args.output, {"layout": 2}, [args.manifest], build)


def phone_lm(args: Namespace) -> None:
    """Estimate the phone LMs of the denominator and the filler, and write the denominator graph."""

    def build(directory: Path) -> None:
        from kwsdecode.train.bundle.phone_lms import write_phone_lms

        write_phone_lms(args.speech, args.lang, args.order, directory)

    run_stage(args.output, {"order": args.order}, [args.lang, *args.speech], build)


def train(args: Namespace) -> None:
    """Train an acoustic model. A killed run resumes from its last checkpoint."""
    from kwsdecode.train.job import train_stage
    from kwsdecode.train.settings import TrainSettings

    data = replace(training_data(args), impulses=args.impulses)
    train_stage(data, load_settings(TrainSettings, args.config, args.set), args.output, args.init)


def export(args: Namespace) -> None:
    """Quantise a trained network and bundle it with its units, filler and decoder settings."""
    from kwsdecode.decode.settings import DecodeSettings

    decoding = asdict(load_settings(DecodeSettings, args.config, args.set))

    def build(directory: Path) -> None:
        from kwsdecode.graph.phone_lm import FILLER_FILE, PhoneLm
        from kwsdecode.lang.units import Units
        from kwsdecode.train.bundle.export import export_model
        from kwsdecode.train.checkpoint import TrainedModel

        units = Units.load(args.lang)
        trained = TrainedModel.load(args.weights, units.names)
        export_model(trained, units, PhoneLm.load(args.lm / FILLER_FILE), decoding).save(directory)

    run_stage(args.output, decoding, [args.weights, args.lang, args.lm], build)
