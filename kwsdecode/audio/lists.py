"""What users name as audio, as sources: files, folders, URLs, standard input, wav.scp and Lhotse manifests."""

import gzip
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from kwsdecode.audio.files import find_audio
from kwsdecode.audio.pcm import Pcm
from kwsdecode.audio.source import Source, named_apart
from kwsdecode.audio.urls import URL, hide_secrets
from kwsdecode.errors import InputError, require
from kwsdecode.storage import damage_reported, read_table

MANIFEST_SUFFIXES = (".jsonl", ".jsonl.gz", ".json", ".json.gz")
RAW_SUFFIXES = (".raw", ".pcm")


def find_sources(names: Iterable[str], allow_commands: bool = False, raw: Pcm | None = None) -> list[Source]:
    sources = named_apart(source for name in names for source in _named(name, raw))
    require(sum(source.kind == "stdin" for source in sources) < 2, "standard input can be read only once")
    for source in sources:
        if source.kind == "command" and not allow_commands:
            raise InputError(f"'{source.name}' is a shell command; if you trust its list, give --allow-commands")
    return sources


def _named(name: str, raw: Pcm | None) -> list[Source]:
    path = Path(name)
    if name == "-":
        return [Source(name, "stdin", raw=raw)]
    if URL.match(name):
        return [Source.of(name)]
    if path.is_dir() and (path / "wav.scp").is_file():
        try:
            return list(map(Source.of, find_audio([path])))
        except InputError:  # a Kaldi data directory, whose audio is elsewhere
            path /= "wav.scp"
    if path.name.lower().endswith((".scp", *MANIFEST_SUFFIXES)):
        listed = list(read_wav_scp(path).values() if path.suffix.lower() == ".scp" else _from_manifest(path))
        require(bool(listed), f"{path}: no recordings in this list")
        return listed
    if path.suffix.lower() in RAW_SUFFIXES:
        require(raw is not None, f"{path}: bare samples need --raw, with --sample-rate and --channels")
        return [Source(str(path), raw=raw)]
    return list(map(Source.of, find_audio([path])))


def read_wav_scp(path: Path) -> dict[str, Source]:
    table = read_table(path)
    for name in (name for name, location in table.items() if not location):
        raise InputError(f"{path}: '{hide_secrets(name)}' must be an id, followed by a space and a file")
    return {
        name: Source(location[:-1], "command", name) if location.endswith("|") else _listed(name, location, path)
        for name, location in table.items()
    }


def _listed(name: str, location: str, listing: Path) -> Source:
    """A relative path may start from the list's folder, its parent or the working directory."""
    if URL.match(location):
        return Source(location, "url", name)
    candidates = [base / location for base in (listing.parent, listing.parent.absolute().parent, Path())]
    return Source(str(next((path for path in candidates if path.exists()), candidates[0])), "file", name)


def _from_manifest(path: Path) -> Iterator[Source]:
    """Lhotse's recordings, or its cuts of one recording each. Reading them with Lhotse would need torch."""
    with damage_reported(path, "a Lhotse manifest of recordings or cuts"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            entries = (
                [json.loads(line) for line in file if line.strip()] if ".jsonl" in path.suffixes else json.load(file)
            )
        for entry in entries:
            yield from _from_entry(dict(entry), path)


def _from_entry(entry: dict[str, Any], path: Path) -> Iterator[Source]:
    name, recording = str(entry["id"]), entry.get("recording", entry)
    plain = "sources" in recording and not recording.get("transforms")
    require(plain, f"{path}: '{name}' is not a recording, or a cut of one, without transforms")
    wanted = entry.get("channel", [n for part in recording["sources"] for n in part["channels"]])
    wanted = wanted if isinstance(wanted, list) else [wanted]
    for part in recording["sources"]:
        require(part["type"] in ("file", "url", "command"), f"{path}: '{name}' has audio of type '{part['type']}'")
        location = str(part["source"])
        source = Source(location, "command", name) if part["type"] == "command" else _listed(name, location, path)
        if "recording" in entry:
            source = replace(source, start=max(0, float(entry["start"])), duration=float(entry["duration"]))
        if chosen := {at: int(n) + 1 for at, n in enumerate(part["channels"]) if n in wanted}:
            yield replace(source, channels=tuple(chosen), numbers=tuple(chosen.values()))
