"""A model bundle: a folder of JSON, text and NumPy arrays. Loading one never unpickles anything."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio.fbank import MEL_BINS
from kwsdecode.errors import InputError
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.units import Units
from kwsdecode.runtime import PRETRAINED, SUBSAMPLING
from kwsdecode.runtime.int8 import BLOCK_FRAMES
from kwsdecode.runtime.layers import MOST_TAPS, Layer, PackedLayers, pack_layers
from kwsdecode.runtime.stream import FRAME_SAMPLES, NetworkStream
from kwsdecode.storage import damage_reported, read_text, write_json, write_text

FORMAT_VERSION = 1
HEADER_FILE, NETWORK_FILE, FILLER_FILE = "model.json", "network.npz", "filler_lm.npz"
WORDS_FILE = "common_words.txt"
VERIFIER = "verifier."  # begins the names of its arrays in the network file


@dataclass(frozen=True)
class Model:
    """Loaded once, a model can serve any number of Spotters."""

    units: Units
    topology: Topology
    layers: Sequence[Layer]
    filler: PhoneLm
    decoding: dict[str, Any]  # the decoder settings that suit this model
    verifier: dict[str, np.ndarray] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
    common_words: Sequence[str] = ()  # of its training text, most frequent first

    @classmethod
    def load(cls, directory: str | Path | None = None) -> "Model":
        """With no directory, the bundled English model."""
        directory = PRETRAINED if directory is None else Path(directory)
        if not (directory / HEADER_FILE).is_file():
            raise InputError(f"{directory}: not a model bundle, as it has no {HEADER_FILE}")
        with damage_reported(directory, "a model bundle"):
            header = json.loads(read_text(directory / HEADER_FILE))
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise InputError(f"{directory}: bundle format {version} needs a newer kwsdecode")
            return cls._read(directory, header)

    @classmethod
    def _read(cls, directory: Path, header: dict[str, Any]) -> "Model":
        units = Units.load(directory)
        with np.load(directory / NETWORK_FILE, allow_pickle=False) as arrays:
            layers = [
                Layer(
                    tuple(layer["offsets"]),
                    layer["activated"],
                    layer["skip"],
                    arrays[f"weights{n}"],
                    arrays[f"floats{n}"],
                )
                for n, layer in enumerate(header["layers"])
            ]
            verifier = {name.removeprefix(VERIFIER): arrays[name] for name in arrays if name.startswith(VERIFIER)}
        topology = Topology(header["topology"], len(units.names))
        filler, words = PhoneLm.load(directory / FILLER_FILE), read_text(directory / WORDS_FILE).split()
        model = cls(units, topology, layers, filler, header["decoding"], verifier, header["calibration"], words)
        model._check_shapes()
        return model

    def _check_shapes(self) -> None:
        """The kernels check no bounds, so a bundle whose parts disagree must not reach them."""
        widths = [SUBSAMPLING * MEL_BINS, *(len(layer.weights) for layer in self.layers)]
        for n, layer in enumerate(self.layers):
            fits = layer.weights.shape[1:] == (len(layer.offsets), widths[n]) and layer.floats.shape == (
                4,
                widths[n + 1],
            )
            if not fits or len(layer.offsets) > MOST_TAPS or (layer.skip and (not n or widths[n - 1] != widths[n + 1])):
                raise ValueError(f"layer {n} does not fit its neighbours")
        if (
            widths[-1] != self.topology.num_pdfs * self.topology.heads
            or self.filler.next_state.shape[1] != self.topology.num_units
        ):
            raise ValueError("its network, filler and units do not match")

    def save(self, directory: Path) -> None:
        self.units.copy_to(directory)
        self.filler.save(directory / FILLER_FILE)
        arrays: dict[str, Any] = {f"weights{n}": layer.weights for n, layer in enumerate(self.layers)}
        arrays |= {f"floats{n}": layer.floats for n, layer in enumerate(self.layers)}
        arrays |= {VERIFIER + name: weights for name, weights in self.verifier.items()}
        write_text(directory / WORDS_FILE, "".join(f"{word}\n" for word in self.common_words))
        np.savez(directory / NETWORK_FILE, **arrays)
        layers = [{"offsets": layer.offsets, "activated": layer.activated, "skip": layer.skip} for layer in self.layers]
        header = {
            "topology": self.topology.kind,
            "decoding": self.decoding,
            "calibration": self.calibration,
            "layers": layers,
        }
        write_json(directory / HEADER_FILE, {"format_version": FORMAT_VERSION, **header})

    @cached_property
    def packed(self) -> PackedLayers:
        return pack_layers(self.layers)

    @cached_property
    def lookahead_frames(self) -> int:
        return sum(max(layer.offsets) for layer in self.layers)

    def outputs(self, samples: np.ndarray) -> np.ndarray:
        """[frames, heads, pdfs] for a whole recording, with the look-ahead's delay taken out."""
        stream = NetworkStream(self.packed)
        silence = np.zeros((self.lookahead_frames + BLOCK_FRAMES + 2) * FRAME_SAMPLES, np.int16)
        rows = np.concatenate([block.copy() for chunk in (samples, silence) for block in stream.feed(chunk)])
        rows = rows[self.lookahead_frames :][: -(-len(samples) // FRAME_SAMPLES)]
        heads, pdfs = self.topology.heads, self.topology.num_pdfs
        return np.ascontiguousarray(rows[:, : heads * pdfs]).reshape(len(rows), heads, pdfs)
