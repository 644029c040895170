"""The options that describe a detector, and the Spotter that they make."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kwsdecode.cli.options import (
    add_model,
    add_settings,
    positive,
)
from kwsdecode.errors import require

if TYPE_CHECKING:
    from kwsdecode.decode.spotter import Spotter
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.formats.nist import Kwlist

VOICE_OPTIONS = ("only_voices", "least_similarity", "voice_model", "extract")


def add_detector(parser: argparse.ArgumentParser, typed_only: bool = False) -> None:
    """Add the options for keywords, model and settings, from which make_spotter builds a Spotter."""
    add = parser.add_argument
    add("-k", "--keyword", action="append", default=[], metavar="TEXT", help="a word or phrase; repeatable")
    add("--keywords", type=Path, action="append", default=[], metavar="FILE", help="one keyword a line")
    add("--kwlist", type=Path, metavar="FILE", help="keywords in NIST's XML")
    parser.set_defaults(enrolled=[], voice=[], front_end=None, **dict.fromkeys(VOICE_OPTIONS))
    if not typed_only:
        add("--enrolled", type=Path, action="append", default=[], metavar="FILE.kw", help="from `enroll`; repeatable")
    add(
        "--false-alarms-per-hour",
        type=positive,
        default=0.5,
        metavar="R",
        help="a ceiling for each keyword (default 0.5)",
    )
    add("--reject", action="append", default=[], metavar="TEXT", help="a similar word that must not fire; repeatable")
    add("--lexicon", type=Path, metavar="FILE", help="your own pronunciations: a word and its phones on each line")
    add("--pronounce", action="append", default=[], metavar="WORD=PHONES", help="one such pronunciation; repeatable")
    second_pass = "whether to listen again to doubtful hits (default: bundled, if the model has one)"
    add("--second-pass", choices=("bundled", "none"), help=second_pass)
    add_model(parser)
    add_settings(parser)


def add_voices(parser: argparse.ArgumentParser) -> None:
    """Add the options for enrolled voices and front ends, with which make_spotter builds a VoiceSpotter."""
    add = parser.add_argument
    add("--voice", type=Path, action="append", default=[], metavar="FILE.voice", help="say who spoke; repeatable")
    add("--only-voices", action="store_true", help="ignore everyone else (this is not authentication)")
    add("--least-similarity", type=float, metavar="COSINE", help="at which a voice is recognised")
    add("--voice-model", type=Path, metavar="FILE.onnx", help="(default: the bundled one)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--extract", action="store_true", help="first extract the one --voice from other talkers")
    add("--front-end", type=Path, metavar="FILE.onnx", help="or listen through your own, from recipes/target_speaker")


def make_spotter(args: argparse.Namespace) -> "Spotter":
    from kwsdecode.lang.keyword_file import KeywordList, require_one_keyword
    from kwsdecode.lang.lexicon import read_entries
    from kwsdecode.settings import read_layers

    for text in args.keyword + args.reject:
        require_one_keyword(text)
    listed = KeywordList(dict.fromkeys(args.keyword), list(args.reject))
    for path in args.keywords:
        listed.read(path)
    if kwlist := read_kwlist(args):
        listed.rates = dict.fromkeys(kwlist.terms.values()) | listed.rates
    require(has_keywords(args) or bool(args.model), "give at least one keyword, with -k TEXT or --keywords FILE")
    lexicon: dict[str, list[str]] = {}
    for word, phones in read_entries(args.lexicon) if args.lexicon else ():
        lexicon.setdefault(word, []).append(" ".join(phones))
    for entry in args.pronounce:
        word, equals, spoken = entry.partition("=")
        require(bool(equals), f"--pronounce takes WORD=PHONES, such as 'nginx=EH N JH IH N EH K S', not {entry!r}")
        lexicon.setdefault(word, []).append(spoken)
    return _kind_of_spotter(args)(
        listed.rates or (),
        args.false_alarms_per_hour,
        enrolled=_enrolments(args.enrolled),
        model=args.model,
        lexicon=lexicon,
        reject=listed.rejected,
        settings=read_layers(args.config, args.set),
        second_pass=args.second_pass,
    )


def _kind_of_spotter(args: argparse.Namespace) -> Callable[..., "Spotter"]:
    from kwsdecode.decode.spotter import Spotter

    for name in VOICE_OPTIONS:
        is_given = getattr(args, name) is not None and getattr(args, name) is not False
        require(bool(args.voice) or not is_given, f"--{name.replace('_', '-')} needs --voice")
    if not (args.voice or args.front_end):
        return Spotter
    from kwsdecode.voices.front_end import FrontEnd
    from kwsdecode.voices.spotter import VoiceSpotter
    from kwsdecode.voices.voice import Voice

    voices = list(map(Voice.load, dict.fromkeys(args.voice)))
    front_end = None
    if args.front_end or args.extract:
        front_end = FrontEnd(args.front_end, voices[0] if len(voices) == 1 else None)
    chosen = {name: getattr(args, name) for name in ("only_voices", "least_similarity", "voice_model")}
    return partial(VoiceSpotter, voices=voices, front_end=front_end, **chosen)


def has_keywords(args: argparse.Namespace) -> bool:
    return bool(args.keyword or args.keywords or args.kwlist or args.enrolled)


def _enrolments(paths: list[Path]) -> list["Enrolment"]:
    if not paths:
        return []
    from kwsdecode.enrolment.enrolment import Enrolment

    return list(map(Enrolment.load, dict.fromkeys(paths)))


def read_kwlist(args: argparse.Namespace) -> "Kwlist | None":
    if not args.kwlist:
        return None
    from kwsdecode.formats import nist

    return nist.read_kwlist(args.kwlist)


def detector_files(args: argparse.Namespace) -> list[Path]:
    """The files, other than the model, whose content decides what make_spotter builds."""
    return [*args.keywords, *args.enrolled, *args.voice, *args.config, *filter(None, [args.kwlist, args.lexicon])]
