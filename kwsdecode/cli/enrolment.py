"""The command that makes a keyword or a voice from recordings."""

import shutil
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kwsdecode.cli import options
from kwsdecode.errors import require
from kwsdecode.outputs import is_forced, output_file

if TYPE_CHECKING:
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.voices.voice import Voice


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, enroll)
    parser.add_argument("name", help="what its detections are to be called")
    parser.add_argument("clips", type=Path, nargs="+", help="about five recordings of the keyword, or their folder")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--text", help="its spelling, if the model's language has it: then both are used")
    kind.add_argument("--voice", action="store_true", help="enrol the speaker, from any speech, as FILE.voice")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.kw")
    options.declare_output(parser)
    options.add_model(parser)


def enroll(args: Namespace) -> None:
    """Make a keyword, in any language, from a few recordings of it; or register a voice."""
    from kwsdecode.audio.files import find_audio
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.voices.voice import Voice

    require(
        not Path(args.name).is_file() or not Path(args.name).suffix, f"give a name before the clips, not {args.name}"
    )
    other = ".kw" if args.voice else ".voice"
    require(args.output.suffix != other, f"a {other} file is made {'without' if args.voice else 'with'} --voice")
    clips = find_audio(args.clips)
    with output_file(args.output, purpose=["voice" if args.voice else "keyword", args.name], inputs=clips):
        enrolment = (
            Voice.record(args.name, clips)
            if args.voice
            else Enrolment.record(args.name, clips, args.text, Model.load(args.model))
        )
        if not is_forced():
            _keep_earlier_recordings(args.output, enrolment)
        enrolment.save(args.output)
    print(f"{args.output}: '{args.name}', from {len(enrolment.clips)} clips")


def _keep_earlier_recordings(path: Path, enrolment: "Enrolment | Voice") -> None:
    """Copy the file to `PATH.~1~` or the next such name, if it may hold the only copy of a recording."""
    if not path.exists() or not path.stat().st_size:
        return
    earlier = type(enrolment).load(path)
    if {clip.tobytes() for clip in earlier.clips} <= {clip.tobytes() for clip in enrolment.clips}:
        return
    names = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    backup = next(name for name in names if not name.exists())
    shutil.copy2(path, backup)
    print(f"the earlier recordings are kept in {backup}", file=sys.stderr)
