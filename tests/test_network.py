import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT

from kwsdecode.audio.fbank import fbank
from kwsdecode.train.bundle.export import export_model
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.settings import NetworkSettings, ObjectiveSettings


def torch_outputs(network, samples):
    """With three seconds of silence on each side, as a stream has."""
    features = fbank(np.pad(samples, 48000))
    with torch.no_grad():
        outputs = network.eval()(torch.from_numpy(features[: len(features) // 3 * 3])).numpy()
    return outputs[100:][: -(-len(samples) // 480)]


def relative_error(ours, theirs):
    return np.sqrt(np.mean((ours - theirs) ** 2)) / theirs.std()


def test_the_bundled_int8_network_agrees_with_its_float_weights(model, speech):
    samples = np.pad(speech, (800, 0))  # the frames that straddle a stream's very start are not computed
    trained = TrainedModel.load(ROOT / "kwsdecode/weights/english.npz", model.units.names)
    ours, theirs = model.outputs(samples), torch_outputs(trained.network, samples)
    assert relative_error(ours, theirs) < 0.04
    assert (ours[:, 1].argmax(-1) == theirs[:, 1].argmax(-1)).mean() > 0.96


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        (NetworkSettings("tdnnf", layers=5, width=70, bottleneck=20, lookahead_layers=2, output_width=33), "lfmmi"),
        (NetworkSettings("tdnn", layers=5, width=48, lookahead_layers=1, output_width=64), "lfmmi"),
        (NetworkSettings("tdnnf", layers=2, width=32, bottleneck=64, lookahead_layers=0), "ctc"),
    ],
)
def test_any_shape_streams_as_torch_computes_it(model, speech, shape, kind):
    torch.manual_seed(0)
    samples = np.pad(speech[:50000], (800, 0))
    trained = TrainedModel.new(shape, ObjectiveSettings(kind), model.units.names)
    torch.nn.init.normal_(trained.network.output.weight)
    for _ in range(100):  # so that batch normalisation has statistics
        trained.network(torch.from_numpy(fbank(samples)[:300]))
    exported = export_model(trained, model.units, model.filler, {})
    assert relative_error(exported.outputs(samples), torch_outputs(trained.network, samples)) < 0.04


def test_a_cpu_without_vector_extensions_gives_the_same(model, speech, tmp_path):
    np.save(tmp_path / "in.npy", speech[:40000])
    code = "import numpy as np, kwsdecode; np.save('out.npy', kwsdecode.Model.load().outputs(np.load('in.npy')))"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert relative_error(np.load(tmp_path / "out.npy"), model.outputs(speech[:40000])) < 0.02


def test_the_constraint_makes_factors_semi_orthogonal():
    torch.manual_seed(0)
    network = TrainedModel.new(
        NetworkSettings(layers=2, lookahead_layers=1), ObjectiveSettings(), ["<sil>", "a"]
    ).network
    for _ in range(15):
        network.constrain()
    factors = list(network.factors())
    assert len(factors) == 2
    for singular in map(torch.linalg.svdvals, factors):
        assert singular.max() / singular.min() < 1.001
