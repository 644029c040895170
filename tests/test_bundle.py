import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from kwsdecode import InputError, Model, Spotter
from kwsdecode.runtime import PRETRAINED


@pytest.fixture
def bundle(tmp_path):
    return Path(shutil.copytree(PRETRAINED, tmp_path / "bundle"))


def edit_header(bundle, change):
    header = json.loads((bundle / "model.json").read_text())
    change(header)
    (bundle / "model.json").write_text(json.dumps(header))


def test_the_bundled_model_is_small_and_survives_saving(model, speech, tmp_path):
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) <= 35_000_000
    model.save(tmp_path)
    copy = Model.load(tmp_path)
    assert np.array_equal(copy.outputs(speech[:9000]), model.outputs(speech[:9000]))
    assert (copy.calibration, copy.decoding, copy.verifier.keys()) == (
        model.calibration,
        model.decoding,
        model.verifier.keys(),
    )


def test_a_newer_format_is_refused(bundle):
    edit_header(bundle, lambda header: header.update(format_version=99))
    with pytest.raises(InputError, match="format 99 needs a newer kwsdecode"):
        Model.load(bundle)


@pytest.mark.parametrize(
    "name",
    [
        "model.json",
        "network.npz",
        "filler_lm.npz",
        "units.txt",
        "lexicon.txt.gz",
        "g2p.npz",
        "second_pass.npz",
        "second_pass.onnx",
    ],
)
def test_a_truncated_file_is_refused(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:50])
    with pytest.raises(InputError, match="damaged"):
        Spotter(["zorblax"], model=bundle)


def test_layers_that_do_not_fit_never_reach_the_kernels(bundle):
    edit_header(bundle, lambda header: header["layers"][3].update(offsets=[0]))
    with pytest.raises(InputError, match="layer 3"):
        Model.load(bundle)


def test_loading_never_unpickles(bundle, monkeypatch):
    np.savez(bundle / "filler_lm.npz", next_state=np.array([{}], object), log_probability=np.zeros(1))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(InputError, match="damaged"):
        Model.load(bundle)
