"""The recordings of a Kaldi data directory: wav.scp, and reco2file_and_channel beside it."""

import re
from dataclasses import replace
from pathlib import Path

from kwsdecode.audio.decoder_commands import plain_decoding
from kwsdecode.audio.source import Source
from kwsdecode.audio.urls import URL, hide_secrets
from kwsdecode.errors import require
from kwsdecode.storage import first_bytes, read_table

SPHERE_HEADER_BYTES = 1024
CHANNEL_NUMBERS = {"A": 1, "B": 2, "1": 1, "2": 2, "0": 1}  # some recipes call their only channel 0


def read_wav_scp(path: Path) -> dict[str, Source]:
    """Each recording by its id."""
    sides_path = path.with_name("reco2file_and_channel")
    sides = read_table(sides_path) if path.name == "wav.scp" and sides_path.is_file() else {}
    sources = {}
    for name, location in read_table(path).items():
        require(bool(location), f"{path}: '{hide_secrets(name)}' must be an id, followed by a space and a file")
        is_command = location.endswith("|")
        source = listed_command(name, location[:-1], path) if is_command else listed_audio(name, location, path)
        if name in sides:
            file, *channel = sides[name].split() or [""]
            is_valid = len(channel) == 1 and channel[0].upper() in CHANNEL_NUMBERS
            require(is_valid, f"{sides_path}: '{name}' must be followed by a file's name, and A or B")
            source = replace(source, listed_file=file, numbers=(CHANNEL_NUMBERS[channel[0].upper()],))
        sources[name] = source
    return sources


def listed_command(name: str, command: str, listing: Path) -> Source:
    """A command that only decodes a file becomes that file, and is never run."""
    decoding = plain_decoding(command)
    if decoding is None:
        return Source(command, "command", name)
    source = replace(listed_audio(name, decoding.file, listing), is_mono=decoding.is_mono)
    if _needs_sph2pipe(source):
        return Source(command, "command", name)
    if decoding.channel is None:
        return source
    return replace(source, channels=(decoding.channel,), numbers=(decoding.channel + 1,))


def _needs_sph2pipe(source: Source) -> bool:
    """No library reads mu-law SPHERE that was compressed with Shorten, as Fisher and CALLHOME are."""
    path = Path(source.location)
    return path.suffix.lower() == ".sph" and b"law,embedded-shorten" in first_bytes(path, SPHERE_HEADER_BYTES)


def listed_audio(name: str, location: str, listing: Path) -> Source:
    """A URL, a file, or ARCHIVE:OFFSET."""
    if URL.match(location):
        return Source(location, "url", name)
    path = _found(location, listing)
    if not path.exists() and (member := re.fullmatch(r"(.+):(\d+)", location)):
        return Source(str(_found(member[1], listing)), "file", name, archive_offset=int(member[2]))
    return Source(str(path), "file", name)


def _found(location: str, listing: Path) -> Path:
    """A relative path may start from the list's folder, its parent, the working directory, or a recipe's folder."""
    folder = listing.parent
    bases = folder, folder.absolute().parent, Path(), folder.absolute().parent.parent
    candidates = [base / location for base in bases]
    return next(filter(Path.exists, candidates), candidates[0])
