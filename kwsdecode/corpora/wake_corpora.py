"""Wake-word corpora in their publishers' layouts, as one list of labelled clips."""

import csv
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kwsdecode.audio.files import audio_files_in
from kwsdecode.errors import InputError, require
from kwsdecode.storage import damage_reported, read_text

PARTS = ("train", "dev", "test")
PART_SHARES = {"test": 0.2, "dev": 0.3, "train": 1.0}  # of speakers, cumulative
MOBVOI_KEYWORDS = {0: "hi xiaowen", 1: "nihao wenwen", -1: None}


@dataclass(frozen=True)
class Clip:
    path: Path
    label: str | None  # None for other speech or sounds
    speaker: str
    part: str = ""
    domain: str | None = None


def read_wake_corpus(folder: Path) -> list[Clip]:
    """Hey Snips, MobvoiHotwords, HI-MIA, CSV lists of `file` and `class`, or a subfolder for each word."""
    require(folder.is_dir(), f"{folder}: no such folder")
    with damage_reported(folder, "a wake-word corpus"):
        if (folder / "train.json").exists():
            return list(_hey_snips(folder))
        if (folder / "mobvoi_hotword_dataset_resources").exists():
            return list(_mobvoi(folder))
        if (folder / "train/SPEECHDATA").exists():
            return list(_hi_mia(folder))
        if (folder / "train.csv").exists():
            return list(_listed(folder))
    return with_parts(
        [_named(path, path.relative_to(folder).parts[0]) for path in audio_files_in(folder) if path.parent != folder]
    )


def read_folder(folder: Path, label: str | None) -> list[Clip]:
    """A clip's speaker is its subfolder, or else its name up to the first underscore."""
    paths = [folder] if folder.is_file() else audio_files_in(folder)
    require(bool(paths), f"{folder}: no audio files in this folder")
    return with_parts(
        [Clip(p, label, p.parent.name) if folder in p.parent.parents else _named(p, label) for p in paths]
    )


def _named(path: Path, label: str | None, part: str = "") -> Clip:
    return Clip(path, label, path.stem.partition("_")[0], part)


def with_parts(clips: Sequence[Clip]) -> list[Clip]:
    """By speaker; with too few speakers for that, by clip."""
    keys = (
        [clip.speaker for clip in clips] if len({clip.speaker for clip in clips}) >= 5 else [c.path.name for c in clips]
    )
    parts = split(keys)
    return [replace(clip, part=parts[key]) for clip, key in zip(clips, keys, strict=True)]


def split(keys: Sequence[str]) -> dict[str, str]:
    ranked = sorted(set(keys), key=lambda key: (zlib.crc32(key.encode()), key))
    return {
        key: next(p for p, share in PART_SHARES.items() if (n + 0.5) / len(ranked) < share)
        for n, key in enumerate(ranked)
    }


def with_domains(clips: Sequence[Clip], table: Path) -> list[Clip]:
    """From a CSV file with the columns `file` and `domain`. A file is known by its name."""
    rows = csv_rows(table, ("file", "domain"))
    domains = {Path(row["file"].replace("\\", "/")).name: row["domain"] for row in rows}
    require(
        len({(Path(r["file"]).name, r["domain"]) for r in rows}) == len(domains), f"{table}: one name has two domains"
    )
    for clip in clips:
        require(bool(domains.get(clip.path.name)) or not clip.label, f"{table} gives no domain for {clip.path.name}")
    return [replace(clip, domain=domains.get(clip.path.name) or None) for clip in clips]


def csv_rows(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    text = read_text(path).strip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    header, *lines = [
        [cell.strip() for cell in line] for line in csv.reader(io.StringIO(text), delimiter=delimiter)
    ] or [[]]
    if missing := [name for name in columns if name not in map(str.lower, header)]:
        raise InputError(f"{path}: the first line lacks the column '{missing[0]}'")
    return [
        dict(zip(map(str.lower, header), [*line, *[""] * len(header)], strict=False)) for line in lines if any(line)
    ]


def _listed(folder: Path) -> Iterator[Clip]:
    for part, name in zip(PARTS, ("train", "val", "test"), strict=True):
        yield from (
            _named(folder / row["file"], row["class"], part)
            for row in csv_rows(folder / f"{name}.csv", ("file", "class"))
        )


def _hey_snips(folder: Path) -> Iterator[Clip]:
    for part in PARTS:
        for x in json.loads(read_text(folder / f"{part}.json")):
            yield Clip(
                folder / x["audio_file_path"], "hey snips" if x["is_hotword"] else None, str(x["worker_id"]), part
            )


def _mobvoi(folder: Path) -> Iterator[Clip]:
    for part, side in ((part, side) for part in PARTS for side in "pn"):
        for x in json.loads(read_text(folder / f"mobvoi_hotword_dataset_resources/{side}_{part}.json")):
            path = folder / f"mobvoi_hotword_dataset/{x['utt_id']}.wav"
            yield Clip(path, MOBVOI_KEYWORDS[x["keyword_id"]], x["speaker_id"] or x["utt_id"], part)


def _hi_mia(folder: Path) -> Iterator[Clip]:
    """Every recording is of the wake word, so the negatives must come from elsewhere."""
    for part in PARTS:
        listing = folder / ("test/wav.scp" if part == "test" else f"{part}/SPEECHDATA/{part}.scp")
        audio = listing.parent / ("wav" if part == "test" else "")
        yield from (_named(audio / line, "ni hao mi ya", part) for line in read_text(listing).split())
