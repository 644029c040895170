"""Shell commands in a wav.scp or a manifest that only decode a file, so that the file can be read without running them.

Options that set the output's rate or sample format are passed over. Any option that is not listed here might change
the audio, so its command is left to the shell.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import PurePath


@dataclass
class Decoding:
    """What a command comes down to."""

    file: str = "-"
    channel: int | None = None  # from 0, if it picks one
    is_mono: bool = False  # whether it mixes the channels


# For each program, its arguments as a pattern, with the groups `file` and, where it has them, `channel` and `mono`.
# Each argument is followed by a line break, which no argument of a recognised command holds.
VALUE = r"[^\n]+\n"
FILE = r"(?P<file>-|[^-\n][^\n]*)\n"
FLAC = r"(-[cdsfF]+\n|--(decode|stdout|silent|totally-silent|force)\n|-o\n-\n)*"
SPH2PIPE = r"(-f\n(wav|rif)\n|-[pua]\n|-c\n(?P<channel>[12])\n)*"
SOX_GLOBAL = r"(-[qDGR]\n|-V\d?\n|--(no-dither|no-show-progress|ignore-length)\n)*"
SOX_TYPE = r"((-t|--type)\n\.?(wav|flac|mp3|sph|ogg|opus|aiff?|au)\n)?"
SOX_OUTPUT = rf"((-[rbet]|--(rate|bits|encoding|type))\n{VALUE}|-[rb]\d+k?\n|-twav\n|(?P<mono>-c\n?1|--channels\n1)\n)*"
SOX_EFFECTS = (
    r"(remix\n(?P<channel>[1-9]\d*)\n|(?P<mixes>remix\n-|channels\n1)\n|rate\n(-[a-z]\n)*[\d.]+k?\n|dither\n)*"
)
FFMPEG_GLOBAL = rf"-(nostdin|hide_banner|nostats|y|vn)\n|-(v|loglevel|threads)\n{VALUE}"
FFMPEG_OUTPUT = rf"-f\nwav\n|-(ar|ab|b:a)\n{VALUE}|-(acodec|c:a)\npcm_\w+\n|(?P<mono>-ac\n1)\n"
FFMPEG_CHANNEL = r"-map_channel\n0\.0\.(?P<index>\d+)\n"
ARGUMENTS = {
    "cat": FILE,
    "flac": FLAC + FILE + FLAC,
    "sph2pipe": SPH2PIPE + FILE,
    "sox": SOX_GLOBAL + SOX_TYPE + FILE + SOX_OUTPUT + r"-\n" + SOX_EFFECTS,
    "ffmpeg": rf"({FFMPEG_GLOBAL})*-i\n{FILE}({FFMPEG_GLOBAL}|{FFMPEG_OUTPUT}|{FFMPEG_CHANNEL})*(-|pipe:1?)\n",
    "mpg123": rf"(-q\n|-w\n-\n|-r\n{VALUE}|(?P<mono>-m)\n)*{FILE}",
    "lame": rf"(--(decode|quiet|silent)\n)+{FILE}-\n",
    "oggdec": rf"(-Q\n|--quiet\n|-o\n-\n)*{FILE}(-o\n-\n)?",
    "opusdec": rf"(--(quiet|force-wav)\n|--rate\n{VALUE})*{FILE}-\n",
    "wav-copy": FILE + r"-\n",
}
QUOTED = re.compile(r"'[^']*'|\"[^\"$`\\]*\"|\\.")
SHELL_SYNTAX = re.compile(r"[$`;&<>(){}\[\]*?\"'#\n]|(^|\s)~")


def plain_decoding(command: str) -> Decoding | None:
    """What a command such as `flac -c -d -s a.flac` reads, or None if only a shell can tell. It may be a chain."""
    command = re.sub(r"\s2>\s*/dev/null", "", command)
    unquoted = QUOTED.sub(lambda found: "_" * len(found[0]), command)
    if SHELL_SYNTAX.search(unquoted) or "\n" in command:
        return None
    decoding = Decoding()
    for number, stage in enumerate(re.finditer(r"(?:^|(?<=\|))[^|]*", unquoted)):
        found = _arguments(command[stage.start() : stage.end()])
        if found is None or (found["file"] in ("-", "pipe:", "pipe:0")) != (number > 0):
            return None
        if number == 0:
            decoding.file = found["file"]
        if decoding.channel is None and not decoding.is_mono:
            if found.get("channel") or found.get("index"):
                decoding.channel = int(found["channel"]) - 1 if found.get("channel") else int(found["index"])
            decoding.is_mono = decoding.channel is None and bool(found.get("mono") or found.get("mixes"))
    return decoding


def _arguments(stage: str) -> dict[str, str] | None:
    try:
        program, *arguments = shlex.split(stage)
    except ValueError:
        return None
    pattern = ARGUMENTS.get(PurePath(program).name)
    found = pattern and re.fullmatch(pattern, "".join(argument + "\n" for argument in arguments))
    return found.groupdict() if found else None
