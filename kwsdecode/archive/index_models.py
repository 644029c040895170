"""The models that made an index. It keeps all but their networks and lexicons, so that it outlives them."""

import io
import json
import sqlite3
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.archive.packing import StoredNetwork
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.errors import require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.runtime.bundle import VERIFIER, Model
from kwsdecode.settings import from_dict

BAKED_SETTINGS = ("filler_scale", "filler_beam")  # the stored frames are what the filler made of the audio with these


def baked_settings(decoding: dict[str, Any]) -> dict[str, float]:
    settings = from_dict(DecodeSettings, decoding)
    return {name: getattr(settings, name) for name in BAKED_SETTINGS}


def record_model(index: sqlite3.Connection, model: Model, path: Path) -> int:
    """The model's id in the index, to which it is added if it is new."""
    for number, text in index.execute("SELECT id, header FROM model").fetchall():
        header = json.loads(text)
        has_same_units = header["units"] == model.units.names
        require(has_same_units, f"{path} was made with other units; give its model, or start another index")
        has_same_filler = baked_settings(header["decoding"]) == baked_settings(model.decoding)
        if header["fingerprint"] in model.fingerprints and has_same_filler:
            return number
    header = {
        "fingerprint": model.fingerprint,
        "units": model.units.names,
        "topology": model.topology.kind,
        "tying": model.topology.tying,
        "lookahead_frames": model.network.lookahead_frames,
        "decoding": model.decoding,
        "calibration": model.calibration,
    }
    arrays: dict[str, Any] = asdict(model.filler) | {VERIFIER + name: array for name, array in model.verifier.items()}
    np.savez_compressed(file := io.BytesIO(), **arrays)
    added = index.execute("INSERT INTO model VALUES (NULL, ?, ?) RETURNING id", (json.dumps(header), file.getvalue()))
    return added.fetchone()[0]


def stored_model(row: sqlite3.Row, lender: Model, path: Path) -> Model:
    """A model that reads stored frames. `lender` gives its lexicon and, if it is a copy of it, its calibration."""
    header = json.loads(row["header"])
    require(header["units"] == lender.units.names, f"{path} was made with other units; give its model with --model")
    topology = Topology(header["topology"], len(lender.units.names), header["tying"])
    network = StoredNetwork(topology, header["lookahead_frames"])
    if header["fingerprint"] in lender.fingerprints:
        return replace(lender, network=network, decoding=lender.decoding | baked_settings(header["decoding"]))
    arrays = dict(np.load(io.BytesIO(row["arrays"]), allow_pickle=False))
    verifier = {name.removeprefix(VERIFIER): arrays.pop(name) for name in list(arrays) if name.startswith(VERIFIER)}
    return Model(
        units=lender.units,
        topology=topology,
        network=network,
        filler=PhoneLm(**arrays),
        decoding=header["decoding"],
        verifier=verifier,
        calibration=header["calibration"],
        keywords=lender.keywords,
    )
