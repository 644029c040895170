"""Lhotse's manifests of recordings and cuts, as sources. Reading them with Lhotse itself would need torch."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from kwsdecode.audio.kaldi import listed_audio, listed_command
from kwsdecode.audio.source import Source, Track
from kwsdecode.errors import require
from kwsdecode.storage import damage_reported

MANIFEST_SUFFIXES = (".jsonl", ".jsonl.gz", ".json", ".json.gz")

Entry = dict[str, Any]


def read_manifest(path: Path) -> list[Source]:
    with damage_reported(path, "a Lhotse manifest of recordings or cuts"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            is_lines = ".jsonl" in path.suffixes
            entries = [json.loads(line) for line in file if line.strip()] if is_lines else json.load(file)
        return [source for entry in entries for source in entry_sources(dict(entry), path)]


def entry_sources(entry: Entry, manifest: Path) -> Iterator[Source]:
    """A recording or a cut gives one source for each file that holds some of its channels."""
    name = str(entry["id"])
    if "tracks" in entry:
        yield _mixture(entry, manifest)
        return
    recording = entry.get("recording", entry)
    # Everything is resampled in any case.
    transforms = [each for each in recording.get("transforms") or () if each["name"] != "Resample"]
    is_plain = "sources" in recording and not transforms
    require(is_plain, f"{manifest}: '{name}' is not a recording, or a cut of one, without transforms")
    wanted = entry.get("channel", [channel for part in recording["sources"] for channel in part["channels"]])
    wanted = wanted if isinstance(wanted, list) else [wanted]
    for part in recording["sources"]:
        kind = part["type"]
        require(kind in ("file", "url", "command"), f"{manifest}: '{name}' has audio of type '{kind}'")
        source = (listed_command if kind == "command" else listed_audio)(name, str(part["source"]), manifest)
        if "recording" in entry:
            source = replace(source, start=max(0, float(entry["start"])), duration=float(entry["duration"]))
        numbers = {index: int(channel) + 1 for index, channel in enumerate(part["channels"]) if channel in wanted}
        if numbers:
            channels = source.channels if source.channels or source.is_mono else tuple(numbers)
            yield replace(source, channels=channels, numbers=tuple(numbers.values()))


def _mixture(entry: Entry, manifest: Path) -> Source:
    """A MixedCut, which is also how Lhotse pads a cut or appends one to another."""
    name = str(entry["id"])
    require(not entry.get("transforms"), f"{manifest}: '{name}' is a mixture with transforms")
    tracks = []
    for track in entry["tracks"]:
        cut = track["cut"]
        if track.get("mute") or "PaddingCut" in (track.get("type"), cut.get("type")):
            continue
        snr = None if track.get("snr") is None else float(track["snr"])
        for source in entry_sources(cut, manifest):
            tracks.append(
                Track(source, max(0, float(track.get("offset", 0))), snr, bool(track.get("is_snr_reference")))
            )
    return Source(name, "mixture", name, duration=_seconds(entry), tracks=tuple(tracks))


def _seconds(cut: Entry) -> float:
    if "tracks" not in cut:
        return float(cut["duration"])
    return max(float(track.get("offset", 0)) + _seconds(track["cut"]) for track in cut["tracks"])
