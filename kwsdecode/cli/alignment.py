"""Word times, and word clips."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.runtime import PRETRAINED
from kwsdecode.settings import load_settings
from kwsdecode.stage import run_stage

ALIGNER = PRETRAINED.parent / "train/aligner.yaml"


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, align)
    add = parser.add_argument
    add(
        "speech",
        type=Path,
        nargs="+",
        help="corpora, folders of audio files beside .txt files, or folders from `features`",
    )
    add("--flat-start", action="store_true", help="for any language: first learn a small model from this speech")
    add("--format", choices=("ctm", "textgrid"), nargs="*", default=["ctm", "textgrid"], help="(default: both)")
    options.add_allow_commands(parser)
    options.add_model(parser)
    options.add_settings(parser)
    options.add_pool(parser)
    options.add_output(parser)

    parser = options.add_command(commands, extract_words)
    add = parser.add_argument
    add("alignments", type=Path, help="from `align`")
    add("--speech", type=Path, nargs="+", metavar="DIR", help="the folders from `features`, if `align` was given such")
    add("--padding", choices=("silence", "context"), default="silence", help="around each word (default: silence)")
    add("--language", default="en", help="where the corpus does not say (default: en)")
    options.add_settings(parser)
    options.add_output(parser)


def align(args: Namespace) -> None:
    """Find when each word of each transcript is spoken, and write that as CTM and TextGrid."""
    from kwsdecode.train.settings import TrainSettings

    require(not (args.flat_start and args.model), "--flat-start makes its own model, so it takes no --model")
    require(args.flat_start or not (args.config or args.set), "--config and --set are for --flat-start's training")
    training = load_settings(TrainSettings, [ALIGNER, *args.config], args.set) if args.flat_start else None

    def build(directory: Path) -> None:
        from kwsdecode.corpora.align import align_utterances
        from kwsdecode.corpora.store import ALIGNMENTS_FILE, load_utterances
        from kwsdecode.corpora.word_times import write_word_times
        from kwsdecode.runtime.bundle import Model
        from kwsdecode.storage import write_jsonl

        speech = _stored(args, directory)
        if training:
            from kwsdecode.train.flat_start import train_aligner

            model = train_aligner(speech, training, directory / "aligner")
        else:
            model = Model.load(args.model)
        write_jsonl(directory / ALIGNMENTS_FILE, align_utterances(model, load_utterances(speech, model.units)))
        write_word_times(speech, args.format, directory)

    settings = {"formats": args.format, "training": training and asdict(training)}
    run_stage(args.output, settings, [*args.speech] if training else [args.model or PRETRAINED, *args.speech], build)


def _stored(args: Namespace, directory: Path) -> list[Path]:
    """The speech as folders from `features`. Corpora are stored as one, inside the output."""
    corpora = [path for path in args.speech if not options.is_from_features(path)]
    if not corpora:
        return args.speech
    from kwsdecode.corpora.extract import extract_speech
    from kwsdecode.corpora.split import prepare_manifests
    from kwsdecode.corpora.store import SPEECH_FOLDER

    manifests = directory / "data"
    own = directory / SPEECH_FOLDER
    pool = options.make_pool(args)
    run_stage(manifests, {}, [], lambda folder: prepare_manifests(corpora, 0, folder, args.allow_commands))
    cuts = manifests / "train.jsonl.gz"
    run_stage(own, {}, [], lambda folder: extract_speech(cuts, folder, pool, args.allow_commands))
    return [own, *(path for path in args.speech if path not in corpora)]


def extract_words(args: Namespace) -> None:
    """Cut one-second word clips from aligned speech, in the layout of the Multilingual Spoken Words Corpus."""
    from kwsdecode.corpora import word_clips
    from kwsdecode.corpora.store import SPEECH_FOLDER

    choices = [f"padding={args.padding}", f"language='{args.language}'", *args.set]
    settings = load_settings(word_clips.ExtractSettings, args.config, choices)
    speech = args.speech or [args.alignments / SPEECH_FOLDER]
    require(speech[0].is_dir(), f"found no {speech[0]}; give the folders from `features` with --speech")
    run_stage(
        args.output,
        asdict(settings),
        [args.alignments, *(args.speech or [])],
        lambda directory: word_clips.extract_words(speech, args.alignments, settings, directory),
    )
