"""What users name as audio, as sources: files, folders, URLs, standard input, wav.scp and Lhotse manifests."""

import logging
from collections.abc import Iterable
from pathlib import Path

from kwsdecode.audio.files import AUDIO_SUFFIXES, audio_files_in
from kwsdecode.audio.kaldi import read_wav_scp
from kwsdecode.audio.manifests import MANIFEST_SUFFIXES, read_manifest
from kwsdecode.audio.pcm import Pcm
from kwsdecode.audio.source import Source, named_apart
from kwsdecode.audio.urls import URL
from kwsdecode.errors import require

RAW_SUFFIXES = (".raw", ".pcm")
log = logging.getLogger(__name__)


def find_sources(names: Iterable[str], allow_commands: bool = False, raw: Pcm | None = None) -> list[Source]:
    sources = named_apart(source for name in names for source in _named(name, raw))
    require(sum(source.kind == "stdin" for source in sources) < 2, "standard input can be read only once")
    if not allow_commands:
        refuse_commands(sources)
    return sources


def refuse_commands(sources: Iterable[Source]) -> None:
    for source in sources:
        advice = "if you trust its list, give --allow-commands"
        require(source.kind != "command", f"'{source.listed_as}' is a shell command; {advice}")
        refuse_commands(track.source for track in source.tracks)


def _named(name: str, raw: Pcm | None) -> list[Source]:
    path = Path(name)
    if name == "-":
        return [Source(name, "stdin", raw=raw)]
    if URL.match(name):
        return [Source.of(name)]
    if path.is_dir():
        return _in_folder(path, raw)
    if path.name.lower().endswith((".scp", *MANIFEST_SUFFIXES)):
        listed = list(read_wav_scp(path).values()) if path.suffix.lower() == ".scp" else read_manifest(path)
        require(bool(listed), f"{path}: no recordings in this list")
        return listed
    return [_file(path, raw)]


def _file(path: Path, raw: Pcm | None) -> Source:
    if path.suffix.lower() not in RAW_SUFFIXES:
        return Source.of(path)
    require(raw is not None, f"{path}: bare samples need --raw, with --sample-rate and --channels")
    return Source(str(path), raw=raw)


def _in_folder(folder: Path, raw: Pcm | None) -> list[Source]:
    """Its audio files and, if it is a Kaldi data directory, whatever else its wav.scp lists."""
    found = audio_files_in(folder, AUDIO_SUFFIXES.union([".scp"], RAW_SUFFIXES if raw else ()))
    files = [path for path in found if path.suffix.lower() != ".scp"]
    # Kaldi copies a directory's list into many subfolders, so following those would search everything many times.
    deeper = [path for path in found if path.name == "wav.scp" and path.parent != folder]
    if deeper and not (folder / "wav.scp").is_file():
        log.warning("%s: lists in subfolders, such as %s, are read only if you name them", folder, deeper[0])
    listed = list(read_wav_scp(folder / "wav.scp").values()) if (folder / "wav.scp").is_file() else []
    require(bool(files or listed), f"{folder}: no audio files in this folder")
    if not listed:
        return [_file(path, raw) for path in files]
    inside = {path.resolve() for path in files}
    places = {Path(source.location).resolve() if source.kind == "file" else None for source in listed}
    if places <= inside and not any(source.numbers or source.archive_offset for source in listed):
        return [_file(path, raw) for path in files]  # the list adds nothing
    return listed + [_file(path, raw) for path in files if path.resolve() not in places]
