"""Files of every released format version keep opening, and keep their meaning. Never regenerate tests/formats.

They come from the smoke recipe, and the figures are what the code that wrote them computed.
"""

import pytest
import torch
from conftest import ROOT

from kwsdecode import Spotter
from kwsdecode.train.checkpoint import TrainedModel

FORMATS = ROOT / "tests/formats"


def test_bundle_version_1():
    spotter = Spotter(["kitchen", "window", "planet", "tibble"], 100, model=FORMATS / "bundle1")
    found = spotter.process_file(FORMATS / "synthesised.flac")
    assert [(d.keyword, d.start, d.end) for d in found] == [("kitchen", 0.66, 1.02), ("window", 1.05, 1.41)]
    assert [(d.llr, d.score) for d in found] == [pytest.approx(x, abs=0.1) for x in ((8.37, 0.34), (8.56, -0.32))]


def test_weights_version_1():
    network = TrainedModel.load(FORMATS / "weights1.npz", (FORMATS / "bundle1/units.txt").read_text().split()).network
    outputs = network(torch.linspace(5, 20, 1200).view(30, 40))
    assert outputs[5, 0, :3].tolist() == pytest.approx([-0.1782, 4.3550, -0.4550], abs=1e-3)
