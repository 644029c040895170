"""Wake-word corpora in their publishers' layouts, as one list of labelled clips."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PureWindowsPath
from typing import Any

import lhotse.recipes

from kwsdecode.audio.files import find_audio
from kwsdecode.corpora.clips import Clip, labelled_clips
from kwsdecode.corpora.parts import PARTS, divide
from kwsdecode.errors import InputError, require
from kwsdecode.storage import damage_reported, read_text

PART_LIMITS = {"test": 0.2, "dev": 0.3, "train": 1.0}  # shares of the speakers, cumulative
MIN_SPEAKERS = 5  # with fewer, the clips are divided and not the speakers
LHOTSE_LABELS = {"HiXiaowen": "hi xiaowen", "NihaoWenwen": "nihao wenwen", "你好米雅": "ni hao mi ya", "FREETEXT": ""}


def read_wake_corpus(folder: Path) -> list[Clip]:
    """Hey Snips, MobvoiHotwords, HI-MIA, CSV lists of `file` and `class`, or a subfolder for each word."""
    require(folder.is_dir(), f"{folder}: no such folder")
    with damage_reported(folder, "a wake-word corpus"):
        if (folder / "train.json").exists():
            return list(_hey_snips(folder))
        if (folder / "mobvoi_hotword_dataset_resources").exists():
            return list(_read_by_lhotse(folder, "prepare_mobvoihotwords"))
        if (folder / "train/SPEECHDATA").exists():
            return list(_read_by_lhotse(folder, "prepare_himia", dataset_parts="himia"))
        if (folder / "train.csv").exists():
            return list(_listed(folder))
    return with_parts(labelled_clips(folder))


def read_folder(folder: Path, label: str) -> list[Clip]:
    """Clips that all have one label. A clip's speaker is its subfolder, or else its name up to the first underscore."""
    paths = find_audio([folder])
    clips = [Clip(p, label, p.parent.name) if folder in p.parent.parents else Clip.named(p, label) for p in paths]
    return with_parts(clips)


def with_parts(clips: Sequence[Clip]) -> list[Clip]:
    by_speaker = len({clip.speaker for clip in clips}) >= MIN_SPEAKERS
    keys = [clip.speaker if by_speaker else clip.path.name for clip in clips]
    parts = divide(keys, PART_LIMITS)
    return [replace(clip, part=parts[key]) for clip, key in zip(clips, keys, strict=True)]


def with_domains(clips: Sequence[Clip], table: Path) -> list[Clip]:
    """From a CSV file with the columns `file` and `domain`. A file is known by its name."""
    domains: dict[str, str] = {}
    for row in csv_rows(table, ("file", "domain")):
        name = PureWindowsPath(row["file"]).name  # which takes both kinds of slash
        domain = unicodedata.normalize("NFKC", row["domain"]).casefold().rstrip(".")  # "Far." is not a new domain
        require(domains.setdefault(name, domain) == domain, f"{table}: {name} has two domains")
    for clip in clips:
        require(bool(domains.get(clip.path.name)) or not clip.label, f"{table} gives no domain for {clip.path.name}")
    return [replace(clip, domain=domains.get(clip.path.name) or None) for clip in clips]


def csv_rows(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV file as a spreadsheet saves it, by the lower-case names in its first line."""
    text = read_text(path).strip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    lines = ([cell.strip() for cell in line] for line in csv.reader(io.StringIO(text), delimiter=delimiter))
    header = [name.lower() for name in next(lines, [])]
    for name in columns:
        require(name in header, f"{path}: the first line lacks the column '{name}'")
    return [dict(zip_longest(header, line, fillvalue="")) for line in lines if any(line)]


def _listed(folder: Path) -> Iterator[Clip]:
    for part, name in zip(PARTS, ("train", "val", "test"), strict=True):
        for row in csv_rows(folder / f"{name}.csv", ("file", "class")):
            yield Clip.named(folder / row["file"], row["class"], part)


def _hey_snips(folder: Path) -> Iterator[Clip]:
    for part in PARTS:
        for entry in json.loads(read_text(folder / f"{part}.json")):
            label = "hey snips" if entry["is_hotword"] else ""
            yield Clip(folder / entry["audio_file_path"], label, str(entry["worker_id"]), part)


def _read_by_lhotse(folder: Path, reader: str, **options: Any) -> Iterator[Clip]:
    try:
        parts = getattr(lhotse.recipes, reader)(folder, **options)
    except (AssertionError, RuntimeError) as error:  # how Lhotse reports a missing list, and unreadable audio
        raise InputError(f"{folder}: part of this corpus is missing or damaged ({error})") from error
    for part, manifests in parts.items():
        paths = {recording.id: Path(recording.sources[0].source) for recording in manifests["recordings"]}
        for said in manifests["supervisions"]:
            yield Clip(paths[said.recording_id], LHOTSE_LABELS[said.text], said.speaker, part)
