"""An index keeps what the search needs of each frame, so that any keyword can be found without the audio."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.archive.database import Schema, opened, sole_writer
from kwsdecode.archive.index_files import BROKEN_STAMP, Catalogue
from kwsdecode.archive.index_models import record_model
from kwsdecode.archive.packing import pack
from kwsdecode.archive.signatures import Signer, blocks_until_error
from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.source import Source
from kwsdecode.decode.decoder import keyword_filler
from kwsdecode.decode.search.evidence import FAR_FRAMES
from kwsdecode.decode.search.frames import describe_frames, new_filler
from kwsdecode.decode.search.tokens import new_tokens
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import InputError, require
from kwsdecode.parallel import map_on_threads
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict

SCHEMA = Schema(
    "a kwsdecode index",
    0x4B575349,
    """
    CREATE TABLE model (header TEXT NOT NULL, arrays BLOB NOT NULL);
    CREATE TABLE recordings (id INTEGER PRIMARY KEY, key TEXT NOT NULL, name TEXT NOT NULL, is_listed INTEGER NOT NULL,
        channel INTEGER NOT NULL, stamp TEXT NOT NULL, seconds REAL NOT NULL);
    CREATE TABLE blocks (recording INTEGER NOT NULL, number INTEGER NOT NULL, frames BLOB NOT NULL,
        PRIMARY KEY (recording, number));
    CREATE INDEX recordings_by_key ON recordings (key);
    """,
    (
        """
        ALTER TABLE model RENAME TO only_model;
        CREATE TABLE model (id INTEGER PRIMARY KEY, header TEXT NOT NULL, arrays BLOB NOT NULL);
        INSERT INTO model SELECT 1, header, arrays FROM only_model;
        DROP TABLE only_model;
        ALTER TABLE recordings ADD COLUMN model INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE recordings ADD COLUMN file TEXT;
        ALTER TABLE recordings ADD COLUMN opening TEXT;
        ALTER TABLE recordings ADD COLUMN listed_file TEXT;
        CREATE TABLE signatures (recording INTEGER PRIMARY KEY, signature BLOB NOT NULL);
        UPDATE recordings SET name = public_name(name), key = printf('[%s, null, null]', json_quote(public_name(name)))
            WHERE name != public_name(name) AND NOT is_listed;
        REINDEX recordings_by_key;
        """,
    ),
)
BLOCK_FRAMES = 1 << 14
log = logging.getLogger(__name__)


def build_index(
    path: Path, sources: Sequence[Source], model: Model, jobs: int, folders: Sequence[Path] = ()
) -> Iterator[InputError]:
    """Add what is new or changed, drop what was deleted from `folders`, and yield what went wrong."""
    has_names = all(source.kind != "stdin" for source in sources)
    require(has_names, "an index needs recordings with names, not standard input")
    with sole_writer(path), opened(path, SCHEMA, create=True) as index:
        with index:
            indexer = _Indexer(path, model, record_model(index, model, path))
            index.execute("DELETE FROM blocks WHERE recording NOT IN (SELECT id FROM recordings)")  # a killed run's
        catalogue = Catalogue(index)
        first_id = index.execute("SELECT coalesce(max(id), 0) + 1 FROM recordings").fetchone()[0]
        new = list(enumerate(catalogue.new_among(sources), first_id))

        def add(numbered: tuple[int, Source]) -> InputError | None:
            number, source = numbered
            return indexer.add(source, catalogue.columns(source) | {"id": number})

        yield from filter(None, map_on_threads(add, new, jobs))
        moved = catalogue.moved()
        missing = catalogue.missing_from(folders, moved)
        deleted = [entry.id for entry in missing if catalogue.is_deleted(entry)]
        with index:
            _drop(index, [*moved, *deleted])
        if deleted:
            log.info("%s: dropped %d recordings whose files were deleted", path, len(deleted))
        if kept := len(missing) - len(deleted):
            log.info("%s: kept %d recordings whose files are missing, as their disk may not be mounted", path, kept)
        count, seconds = index.execute("SELECT count(*), total(seconds) FROM recordings").fetchone()
    log.info("%s: %d recordings, %.2f hours, %.1f MB", path, count, seconds / 3600, path.stat().st_size / 1e6)


def _drop(index: sqlite3.Connection, recordings: Iterable[int]) -> None:
    numbers = [(number,) for number in recordings]
    index.executemany("DELETE FROM blocks WHERE recording = ?", numbers)
    index.executemany("DELETE FROM signatures WHERE recording = ?", numbers)
    index.executemany("DELETE FROM recordings WHERE id = ?", numbers)


def _earlier_versions(index: sqlite3.Connection, source: Source, row: dict[str, Any]) -> list[sqlite3.Row]:
    """The recordings that a new one replaces. URLs can differ in their secrets alone, so there the audio decides."""
    rows = index.execute("SELECT id, seconds, opening FROM recordings WHERE key = :key", row).fetchall()
    is_ambiguous = source.kind == "url" and not source.listed_as and source.name != source.location
    return [old for old in rows if not is_ambiguous or old["opening"] in (row["opening"], None)]


class _Indexer:
    """Adds recordings with one model, on any number of threads. A killed run leaves no half of a recording."""

    def __init__(self, path: Path, model: Model, model_id: int) -> None:
        self._path = path
        self._model = model
        self._model_id = model_id
        self._settings = from_dict(DecodeSettings, model.decoding)
        self._tokens, _ = new_tokens(keyword_filler(model, [], self._settings).filler_graph())

    def add(self, source: Source, columns: dict[str, Any]) -> InputError | None:
        """Index one source, or what comes before the point at which it breaks off."""
        signer = Signer()
        errors: list[InputError] = []
        with opened(self._path, SCHEMA) as index:
            for count, frames in enumerate(self._packed_blocks(signer.passing(blocks_until_error(source, errors)))):
                index.execute("INSERT INTO blocks VALUES (?, ?, ?)", (columns["id"], count, frames.tobytes()))
                if len(frames) >= BLOCK_FRAMES:  # the last goes with the recording's row
                    index.commit()
            row = columns | {
                "seconds": signer.samples / SAMPLE_RATE,
                "model": self._model_id,
                "opening": signer.opening,
            }
            earlier = _earlier_versions(index, source, row)
            if errors:
                same = (old for old in earlier if old["opening"] in (row["opening"], None))
                is_all_held = any(old["seconds"] > row["seconds"] for old in same)  # the failure may be a passing one
                if is_all_held or not signer.steps:
                    return errors[0]
                row["stamp"] = row["stamp"] and BROKEN_STAMP
            with index:
                index.execute("INSERT INTO signatures VALUES (?, ?)", (row["id"], signer.take().tobytes()))
                _drop(index, [old["id"] for old in earlier])
                index.execute(f"INSERT INTO recordings ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        return errors[0] if errors else None

    def _packed_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        topology = self._model.topology
        network = self._model.network.stream()
        filler = new_filler(self._tokens, self._settings.filler_beam, topology)
        ending = self._model.network.silence(self._model.network.lookahead_frames + FAR_FRAMES)
        parts = []
        for samples in chain(blocks, [ending]):
            for outputs in chain(network.feed(samples), network.catch_up() if samples is ending else ()):
                gains = np.empty((len(outputs), topology.num_pdfs), np.float32)
                posteriors = np.empty((len(outputs), topology.num_units), np.float32)
                describe_frames(filler, outputs, gains, posteriors)
                parts.append(pack(gains, posteriors))
                if sum(map(len, parts)) >= BLOCK_FRAMES:
                    yield np.concatenate(parts)
                    parts = []
        if parts:
            yield np.concatenate(parts)
