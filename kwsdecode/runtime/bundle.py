"""A model bundle: a folder of JSON, text and NumPy arrays. Loading one never unpickles anything."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.errors import InputError
from kwsdecode.graph.phone_lm import FILLER_FILE, PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.units import Units
from kwsdecode.runtime import PRETRAINED
from kwsdecode.runtime.onnx_network import ONNX_FILE, OnnxNetwork
from kwsdecode.runtime.projection import ENCODER_FILE, Encoder
from kwsdecode.runtime.second_pass import SecondPass
from kwsdecode.runtime.stream import FRAME_SAMPLES, Network, silence
from kwsdecode.runtime.tdnn import Int8Tdnn
from kwsdecode.storage import damage_reported, read_text, write_json, write_text

FORMAT_VERSION = 3
HEADER_FILE, NETWORK_FILE, WORDS_FILE = "model.json", "network.npz", "common_words.txt"
VERIFIER = "verifier."  # begins the names of its arrays in the network file


@dataclass(frozen=True)
class Model:
    """Loaded once, a model can serve any number of Spotters."""

    units: Units
    topology: Topology
    network: Network
    filler: PhoneLm
    decoding: dict[str, Any]  # the decoder settings that suit this model
    verifier: dict[str, np.ndarray] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
    common_words: Sequence[str] = ()  # of its training text, most frequent first
    encoder: Encoder | None = None  # for enrolled keywords
    keywords: Sequence[str] = ()  # of a dedicated model, which listens for these unless it is given others
    second_pass: SecondPass | None = None

    @classmethod
    def load(cls, directory: str | Path | None = None) -> "Model":
        """Read a bundle's folder or, with no directory, the bundled English model."""
        directory = PRETRAINED if directory is None else Path(directory)
        if not (directory / HEADER_FILE).is_file():
            raise InputError(f"{directory}: not a model bundle, as it has no {HEADER_FILE}")
        with damage_reported(directory, "a model bundle"):
            header = json.loads(read_text(directory / HEADER_FILE))
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{directory}: bundle format {version} needs a newer kwsdecode")
            return cls._read(directory, _from_version_1(header) if version == 1 else header)

    @classmethod
    def _read(cls, directory: Path, header: dict[str, Any]) -> "Model":
        directory = directory.absolute()  # some files are read only when needed, perhaps after a change of folder
        units = Units.load(directory)
        with np.load(directory / NETWORK_FILE, allow_pickle=False) as arrays:
            onnx = header.get("onnx")
            network = OnnxNetwork((directory / ONNX_FILE).read_bytes()) if onnx else Int8Tdnn.load(header, arrays)
            verifier = {name.removeprefix(VERIFIER): arrays[name] for name in arrays if name.startswith(VERIFIER)}
        topology = Topology(header["topology"], len(units.names), header["tying"])
        filler = PhoneLm.load(directory / FILLER_FILE)
        if (network.outputs, filler.next_state.shape[1]) != (topology.num_pdfs * topology.heads, topology.num_units):
            raise ValueError("its network, filler and units do not match")
        encoder = Encoder(directory / ENCODER_FILE) if (directory / ENCODER_FILE).exists() else None
        return cls(
            units=units,
            topology=topology,
            network=network,
            filler=filler,
            decoding=header["decoding"],
            verifier=verifier,
            calibration=header["calibration"],
            common_words=read_text(directory / WORDS_FILE).split(),
            encoder=encoder,
            keywords=header.get("keywords", ()),
            second_pass=SecondPass(directory, **header["second_pass"]) if header.get("second_pass") else None,
        )

    def save(self, directory: Path) -> None:
        self.units.copy_to(directory)
        self.filler.save(directory / FILLER_FILE)
        if self.encoder:
            self.encoder.save(directory)
        write_text(directory / WORDS_FILE, "".join(f"{word}\n" for word in self.common_words))
        arrays: dict[str, Any] = {VERIFIER + name: weights for name, weights in self.verifier.items()}
        header = {
            "format_version": FORMAT_VERSION,
            "topology": self.topology.kind,
            "tying": self.topology.tying,
            "keywords": list(self.keywords),
            "decoding": self.decoding,
            "calibration": self.calibration,
            "second_pass": self.second_pass and self.second_pass.save(directory),
            **self.network.save(directory, arrays),
        }
        np.savez(directory / NETWORK_FILE, **arrays)
        write_json(directory / HEADER_FILE, header)

    def with_calibration(self, calibration: dict[str, Any]) -> "Model":
        """With another calibration of its last pass."""
        if self.second_pass:
            return replace(self, second_pass=replace(self.second_pass, calibration=calibration))
        return replace(self, calibration=calibration)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the network, the filler and the verifier, which decide raw scores. Calibrated copies share it."""
        filler = self.filler.next_state.tobytes() + self.filler.log_probability.tobytes()
        return self._hash_with_verifier(self.network.digest + filler)

    @cached_property
    def fingerprints(self) -> tuple[str, str]:
        """What a stored file may call this model: `fingerprint`, then the narrower hash that older files hold."""
        return self.fingerprint, self._hash_with_verifier(self.network.weights_digest)

    def _hash_with_verifier(self, content: bytes) -> str:
        digest = hashlib.sha256(content)
        for name in sorted(self.verifier):
            digest.update(self.verifier[name].tobytes())
        return digest.hexdigest()[:16]

    def outputs(self, samples: np.ndarray) -> np.ndarray:
        """[frames, heads, pdfs] for a whole recording, with the look-ahead's delay taken out."""
        lookahead = self.network.lookahead_frames
        frames = -(-len(samples) // FRAME_SAMPLES)
        rows = self.network.stream().outputs_of(np.pad(samples, (0, len(silence(lookahead + 1)))))
        rows = rows[lookahead : lookahead + frames, : self.topology.heads * self.topology.num_pdfs]
        return np.ascontiguousarray(rows).reshape(len(rows), self.topology.heads, self.topology.num_pdfs)


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """A version 1 header in today's form. Version 1 had only monophones, and every hypothesis waited."""
    return header | {"tying": (), "decoding": header["decoding"] | {"sure_llr": None}}
