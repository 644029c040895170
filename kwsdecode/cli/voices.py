"""Commands for audio in which several people speak."""

import logging
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.errors import InputError, require
from kwsdecode.outputs import output_file
from kwsdecode.storage import replacing

OUTPUT_SUFFIXES = (".wav", ".flac")
log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, enhance)
    parser.add_argument("audio", help="a file, a URL, or - for standard input")
    parser.add_argument("--voice", type=Path, metavar="FILE.voice", help="the one to keep, from `enroll --voice`")
    parser.add_argument("--front-end", type=Path, metavar="FILE.onnx", help="(default: the bundled SpEx)")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="WAV or FLAC, at 16 kHz")
    options.declare_output(parser)
    options.add_raw(parser)

    parser = options.add_command(commands, diarize)
    options.add_audio(parser)
    add = parser.add_argument
    add("--voice", type=Path, action="append", required=True, metavar="FILE.voice", help="repeatable")
    add("--words", type=Path, metavar="FILE.ctm", help="also say who speaks each word; it may have <sc> at changes")
    add("--diariser", type=Path, metavar="FILE.onnx", help="(default: the bundled SEND)")


def enhance(args: Namespace) -> None:
    """Write a recording with one voice alone, or with whatever another front end keeps."""
    from uuid import uuid4

    import soundfile

    from kwsdecode.audio import SAMPLE_RATE, lists
    from kwsdecode.audio.files import read_blocks
    from kwsdecode.audio.media import FIRST_TRACK_WARNING
    from kwsdecode.voices.front_end import FrontEnd
    from kwsdecode.voices.voice import Voice

    sources = lists.find_sources([args.audio], False, options.raw_form(args))
    tracks = len(sources)
    sources = [source for source in sources if not source.sound_track]
    require(len(sources) == 1, f"{args.audio} has {len(sources)} recordings; give one")
    if tracks > 1:
        log.warning(FIRST_TRACK_WARNING, sources[0].name, tracks)
    require(args.output.suffix.lower() in OUTPUT_SUFFIXES, f"{args.output}: the output must be .wav or .flac")
    files = options.files_of(sources)
    recording = files[0] if files else uuid4().hex  # a stream is another recording each time
    front_end = FrontEnd(args.front_end, args.voice and Voice.load(args.voice))
    require(front_end.needs_voice or not args.voice, f"{args.front_end} takes no voice")
    with (
        output_file(args.output, purpose=[recording, args.voice], inputs=files),
        replacing(args.output) as temporary,
        temporary.open("wb") as file,
        soundfile.SoundFile(file, "w", SAMPLE_RATE, 1, "PCM_16", format=args.output.suffix[1:].upper()) as sound,
    ):
        for block in front_end.enhance(read_blocks(sources[0])):
            sound.write(block.clip(-1, 1))


def diarize(args: Namespace) -> int:
    """Print who speaks when, as RTTM, for voices that you have enrolled."""
    from kwsdecode.audio.files import read_blocks
    from kwsdecode.audio.samples import checked_blocks
    from kwsdecode.formats.output import as_field, require_unique_ids
    from kwsdecode.voices.diariser import Diariser
    from kwsdecode.voices.rttm import read_ctm, rttm_lines
    from kwsdecode.voices.voice import Voice, require_distinct

    require_unique_ids(sources := options.find_sources(args))
    diariser = Diariser(map(Voice.load, dict.fromkeys(args.voice)), args.diariser)
    require_distinct(list(map(as_field, diariser.names)))
    transcripts = read_ctm(args.words) if args.words else {}
    status = 0
    for source in sources:
        try:
            words = transcripts.get(as_field(source.id), [])
            require(
                bool(words) or not args.words, f"{args.words} has no words for the recording '{as_field(source.id)}'"
            )
            turns, speakers = diariser.diarise(checked_blocks(read_blocks(source), source.name), words)
            sys.stdout.writelines(f"{line}\n" for line in rttm_lines(source.id, turns, words, speakers))
        except InputError as error:
            status = 1
            print(f"kwsdecode: {error}", file=sys.stderr)
    return status
