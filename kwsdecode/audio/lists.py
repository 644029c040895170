"""What users name as audio, as sources: files, folders, URLs, standard input, wav.scp and Lhotse manifests."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kwsdecode.audio import media
from kwsdecode.audio.files import AUDIO_SUFFIXES, VIDEO_SUFFIXES, is_audio
from kwsdecode.audio.kaldi import read_wav_scp
from kwsdecode.audio.manifests import MANIFEST_SUFFIXES, read_manifest
from kwsdecode.audio.pcm import RAW_SUFFIXES, Pcm
from kwsdecode.audio.source import Source, named_apart
from kwsdecode.audio.urls import URL
from kwsdecode.errors import require
from kwsdecode.storage import files_below

LIST_NAME = re.compile(r"wav\.scp|.*(recordings|cuts).*\.jsonl\.gz")  # as Kaldi and Lhotse name theirs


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
        listed = read_list(path)
        require(bool(listed), f"{path}: no recordings in this list")
        return listed
    return _in_file(path, raw)


def read_list(path: Path) -> list[Source]:
    return list(read_wav_scp(path).values()) if path.suffix.lower() == ".scp" else read_manifest(path)


def _in_file(path: Path, raw: Pcm | None) -> list[Source]:
    """Each sound track of a video is a recording of its own, as they may be different languages or microphones."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return [Source(str(path), raw=raw)]
    sources = [Source.of(path)]
    for track in range(1, count_sound_tracks(path)):
        ending = f"#track{track + 1}"
        sources.append(Source(str(path), "file", f"{path}{ending}", listed_file=path.stem + ending, sound_track=track))
    return sources


def count_sound_tracks(path: Path) -> int:
    is_video = path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and media.is_installed()
    return media.count_sound_tracks(path) if is_video else 1


def audio_and_lists_in(folder: Path) -> list[Path]:
    """The audio files below a folder, including bare samples, and its Kaldi and Lhotse lists."""
    suffixes = AUDIO_SUFFIXES.union(RAW_SUFFIXES)
    return files_below(folder, lambda path: is_audio(path, suffixes) or is_list(path, folder))


def _in_folder(folder: Path, raw: Pcm | None) -> list[Source]:
    """Its audio files, and whatever else the Kaldi and Lhotse lists below it name."""
    found = audio_and_lists_in(folder)
    files = [path for path in found if not is_list(path, folder)]
    listed = _listed_once([path for path in found if is_list(path, folder)], folder, files)
    require(bool(files or listed), f"{folder}: no audio files in this folder")
    places = set(map(_place, listed))
    unlisted = [path for path in files if not places or str(path.resolve()) not in places]
    return listed + [source for path in unlisted for source in _in_file(path, raw)]


def is_list(path: Path, folder: Path) -> bool:
    """Hidden folders do not count, as Kaldi keeps superseded lists in `.backup`."""
    return bool(LIST_NAME.fullmatch(path.name)) and not any(part[0] == "." for part in path.relative_to(folder).parts)


def _listed_once(lists: list[Path], folder: Path, files: list[Path]) -> list[Source]:
    """What the lists add to the files. Kaldi copies a list into many subfolders, so the highest to name a file wins."""
    inside = {str(path.resolve()) for path in files} if lists else set()
    sources = []
    taken_sides: set[tuple] = set()
    taken_names: set[str] = set()
    for path in sorted(lists, key=lambda path: (len(path.parts), "cuts" in path.name)):
        new = [source for source in read_list(path) if _side(source) not in taken_sides]
        if path.name != "wav.scp":
            new = [source for source in new if _place(source) not in inside]
        elif all(_place(source) in inside and not (source.numbers or source.archive_offset) for source in new):
            continue
        if not taken_names.isdisjoint(source.name for source in new):
            new = [replace(source, listed_as=f"{path.relative_to(folder)}:{source.name}") for source in new]
        taken_sides.update(map(_side, new))
        taken_names.update(source.name for source in new)
        sources += new
    return sources


def listed_elsewhere(list_file: Path, files: Iterable[Path]) -> list[Source]:
    """The entries of a list whose audio is in none of these files."""
    places = {str(path.resolve()) for path in files}

    def is_among_files(source: Source) -> bool:
        if source.tracks:
            return all(is_among_files(track.source) for track in source.tracks)
        return _place(source) in places

    return [source for source in read_list(list_file) if not is_among_files(source)]


def _place(source: Source) -> str:
    return str(Path(source.location).resolve()) if source.kind == "file" else source.location


def _side(source: Source) -> tuple:
    """What two entries share if they are cut from the same channel of the same audio."""
    return _place(source), source.archive_offset, (source.numbers or (1,))[0]
