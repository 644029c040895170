"""An index keeps what the search needs of each frame, so that any keyword can be found without the audio."""

import io
import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.archive.database import Schema, opened, sole_writer, storable
from kwsdecode.archive.packing import StoredNetwork, frame_bytes, pack
from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_blocks
from kwsdecode.audio.samples import checked_blocks
from kwsdecode.audio.source import Source
from kwsdecode.decode.batch import Outcome, with_clones
from kwsdecode.decode.decoder import keyword_filler
from kwsdecode.decode.search.evidence import FAR_FRAMES
from kwsdecode.decode.search.frames import describe_frames, new_filler
from kwsdecode.decode.search.tokens import Tokens, new_tokens
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import InputError, require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.parallel import map_on_threads
from kwsdecode.runtime.bundle import Model
from kwsdecode.settings import from_dict
from kwsdecode.storage import damage_reported

SCHEMA = Schema(
    "a kwsdecode index",
    0x4B575349,
    1,
    """
    CREATE TABLE model (header TEXT NOT NULL, arrays BLOB NOT NULL);
    CREATE TABLE recordings (id INTEGER PRIMARY KEY, key TEXT NOT NULL, name TEXT NOT NULL, is_listed INTEGER NOT NULL,
        channel INTEGER NOT NULL, stamp TEXT NOT NULL, seconds REAL NOT NULL);
    CREATE TABLE blocks (recording INTEGER NOT NULL, number INTEGER NOT NULL, frames BLOB NOT NULL,
        PRIMARY KEY (recording, number));
    CREATE INDEX recordings_by_key ON recordings (key);
    """,
)
BLOCK_FRAMES = 1 << 14
log = logging.getLogger(__name__)


def build_index(path: Path, sources: Sequence[Source], model: Model, jobs: int) -> Iterator[InputError]:
    """Add what is new or changed, and yield what went wrong. A recording appears whole or not at all."""
    require(
        all(source.kind != "stdin" for source in sources), "an index needs recordings with names, not standard input"
    )
    settings = from_dict(DecodeSettings, model.decoding)
    filler, _ = new_tokens(keyword_filler(model, [], settings).filler_graph())
    with sole_writer(path), opened(path, SCHEMA, create=True) as index:
        with index:
            _record_model(index, model, path)
            index.execute("DELETE FROM blocks WHERE recording NOT IN (SELECT id FROM recordings)")  # a killed run's
        known = {tuple(row) for row in index.execute("SELECT key, stamp FROM recordings")}
        new = [s for key, s in {_key(s): s for s in sources}.items() if not _stamp(s) or (key, _stamp(s)) not in known]
        first_id = index.execute("SELECT coalesce(max(id), 0) + 1 FROM recordings").fetchone()[0]
        add = partial(_add_recording, path, model, filler)
        yield from filter(None, map_on_threads(add, list(enumerate(new, first_id)), jobs))
        count, seconds = index.execute("SELECT count(*), total(seconds) FROM recordings").fetchone()
    log.info("%s: %d recordings, %.2f hours, %.1f MB", path, count, seconds / 3600, path.stat().st_size / 1e6)


def _record_model(index: sqlite3.Connection, model: Model, path: Path) -> None:
    """All but its network and its lexicon, so that the index outlives the model."""
    if stored := index.execute("SELECT header FROM model").fetchone():
        same = json.loads(stored[0])["fingerprint"] in model.fingerprints
        require(same, f"{path} was made with another model; give that one, or start another index")
        return
    header = {
        "fingerprint": model.fingerprint,
        "units": model.units.names,
        "topology": model.topology.kind,
        "tying": model.topology.tying,
        "lookahead_frames": model.network.lookahead_frames,
        "decoding": model.decoding,
        "calibration": model.calibration,
    }
    arrays: dict[str, Any] = asdict(model.filler) | {
        f"verifier.{name}": array for name, array in model.verifier.items()
    }
    np.savez_compressed(file := io.BytesIO(), **arrays)
    index.execute("INSERT INTO model VALUES (?, ?)", (json.dumps(header), file.getvalue()))


def _key(source: Source) -> str:
    place = str(Path(source.location).resolve()) if source.kind == "file" else source.name
    return json.dumps([place, source.listed_as, source.numbers])


def _stamp(source: Source) -> str:
    """Changes when the audio may have. It is empty when that cannot be known."""
    if source.kind != "file" or not (path := Path(source.location)).is_file():
        return ""
    return json.dumps([path.stat().st_size, path.stat().st_mtime_ns, source.start, source.duration])


def _add_recording(path: Path, model: Model, filler: Tokens, numbered: tuple[int, Source]) -> InputError | None:
    (number, source), outcome = numbered, Outcome()
    key, stamp = _key(source), _stamp(source)
    with opened(path, SCHEMA) as index:
        try:
            for count, frames in enumerate(_packed_blocks(source, model, filler, outcome)):
                index.execute("INSERT INTO blocks VALUES (?, ?, ?)", (number, count, frames.tobytes()))
                if len(frames) >= BLOCK_FRAMES:  # the last goes with the recording's row
                    index.commit()
        except InputError as error:
            return error
        with index:
            index.execute("DELETE FROM blocks WHERE recording IN (SELECT id FROM recordings WHERE key = ?)", (key,))
            index.execute("DELETE FROM recordings WHERE key = ?", (key,))
            channel = source.numbers[0] if source.numbers else 1
            row = number, key, storable(source.name), bool(source.listed_as), channel, stamp, outcome.seconds
            index.execute("INSERT INTO recordings VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    return None


def _packed_blocks(source: Source, model: Model, tokens: Tokens, outcome: Outcome) -> Iterator[np.ndarray]:
    settings, topology = from_dict(DecodeSettings, model.decoding), model.topology
    network, filler = model.network.stream(), new_filler(tokens, settings.filler_beam, topology)
    ending, parts = model.network.silence(model.network.lookahead_frames + FAR_FRAMES), []
    for samples in chain(checked_blocks(read_blocks(source), source.name), [ending]):
        outcome.seconds += len(samples) / SAMPLE_RATE * (samples is not ending)
        for outputs in chain(network.feed(samples), network.catch_up() if samples is ending else ()):
            gains, posteriors = (
                np.empty((len(outputs), n), np.float32) for n in (topology.num_pdfs, topology.num_units)
            )
            describe_frames(filler, outputs, gains, posteriors)
            parts.append(pack(gains, posteriors))
            if sum(map(len, parts)) >= BLOCK_FRAMES:
                yield np.concatenate(parts)
                parts = []
    if parts:
        yield np.concatenate(parts)


def indexed_model(path: Path, model: Model) -> Model:
    """The index's model. `model` lends its lexicon and, if it is a calibrated copy of that model, its calibration."""
    with opened(path, SCHEMA) as index, damage_reported(path, SCHEMA.name):
        text, content = index.execute("SELECT header, arrays FROM model").fetchone()
        header, arrays = json.loads(text), dict(np.load(io.BytesIO(content), allow_pickle=False))
        require(header["units"] == model.units.names, f"{path} was made with other units; give its model with --model")
        topology = Topology(header["topology"], len(model.units.names), header["tying"])
        network = StoredNetwork(topology, header["lookahead_frames"])
        if header["fingerprint"] in model.fingerprints:
            return replace(model, network=network)
        verifier = {name.partition(".")[2]: arrays.pop(name) for name in list(arrays) if name.startswith("verifier.")}
        return Model(
            model.units, topology, network, PhoneLm(**arrays), header["decoding"], verifier, header["calibration"]
        )


def indexed_recordings(path: Path) -> list[tuple[Source, sqlite3.Row]]:
    with opened(path, SCHEMA) as index:
        rows = index.execute("SELECT * FROM recordings ORDER BY id").fetchall()
    return [(Source(row["name"], listed_as=row["name"] if row["is_listed"] else None), row) for row in rows]


def search_index(path: Path, spotter: Spotter, recordings: Sequence[sqlite3.Row], jobs: int) -> Iterator[Outcome]:
    """The spotter's model comes from `indexed_model`."""
    size = len(recordings) // (8 * jobs) + 1  # short recordings share a connection
    shares = [recordings[first : first + size] for first in range(0, len(recordings), size)]
    return chain.from_iterable(with_clones(partial(_search_recordings, path), spotter, shares, jobs))


def _search_recordings(path: Path, spotter: Spotter, recordings: Sequence[sqlite3.Row]) -> list[Outcome]:
    width, outcomes = frame_bytes(spotter.model.topology), []
    with opened(path, SCHEMA) as index, damage_reported(path, SCHEMA.name):
        for recording in recordings:
            rows = index.execute("SELECT frames FROM blocks WHERE recording = ? ORDER BY number", (recording["id"],))
            blocks = (np.frombuffer(frames, np.uint8).reshape(-1, width) for (frames,) in rows)
            found, last = (
                sorted(spotter.process_recording(blocks), key=lambda d: d.start),
                round(recording["seconds"], 3),
            )
            inside = [d if d.end <= last else replace(d, start=min(d.start, last), end=last) for d in found]
            outcomes.append(Outcome([(recording["channel"], d) for d in inside], last))
    return outcomes
