import json

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import DEMO, ROOT, assert_same, spot
from test_network import relative_error, torch_outputs

from kwsdecode import InputError, Model, Spotter
from kwsdecode.audio.fbank import fbank
from kwsdecode.train.bundle.export import export_model
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.settings import NetworkSettings, ObjectiveSettings

KEYWORDS = ["password", "conference", "followed by"]


def test_the_int8_graph_agrees_with_the_tuned_runtime(run, model, speech, tmp_path):
    assert run("onnx", "-o", tmp_path / "onnx")[0] == 0
    exported = Model.load(tmp_path / "onnx")
    assert relative_error(exported.outputs(speech), model.outputs(speech)) < 0.02
    spotter = Spotter(KEYWORDS, model=exported)
    assert [d.keyword for d in spot(spotter, speech)] == [d.keyword for d in Spotter(KEYWORDS).process_file(DEMO)]
    assert_same(spot(spotter, speech, [700] * 200), spot(spotter, speech))


def test_the_float_graph_streams_as_documented_and_equals_torch(run, model, speech, tmp_path):
    assert run("onnx", "--float", "-o", tmp_path / "onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "onnx/network.onnx")
    late = json.loads(session.get_modelmeta().custom_metadata_map["lookahead_frames"])
    features, rows = fbank(np.pad(speech, 48000)), []
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    for at in range(0, len(features) - 15, 15):
        outputs, state = session.run(None, {"features": features[at : at + 15], "state": state})
        rows.append(outputs)
    theirs = torch_outputs(TrainedModel.load(ROOT / "kwsdecode/weights/english.npz", model.units.names).network, speech)
    assert relative_error(np.concatenate(rows)[100 + late :][: len(theirs)], theirs.reshape(len(theirs), -1)) < 1e-4


@pytest.mark.parametrize("kind", ["cnn", "crnn", "conformer"])
def test_comparison_networks_stream_as_torch_computes_them(model, speech, tmp_path, kind):
    torch.manual_seed(0)
    shape = NetworkSettings(kind, layers=2, width=16, bottleneck=4, lookahead_layers=2, output_width=16)
    trained, samples = TrainedModel.new(shape, ObjectiveSettings(), model.units.names), np.pad(speech[:40000], (800, 0))
    torch.nn.init.normal_(trained.network.output.weight)
    for _ in range(60):  # so that batch normalisation has statistics
        trained.network(torch.from_numpy(fbank(samples)[:240]))
    export_model(trained, model.units, model.filler, {}).save(tmp_path)
    exported = Model.load(tmp_path)
    whole = exported.outputs(samples)
    assert relative_error(whole, torch_outputs(trained.network, samples)) < 0.01
    stream = exported.network.stream()
    pieces = np.concatenate([rows for chunk in np.array_split(samples, 37) for rows in stream.feed(chunk)])[3:]
    np.testing.assert_allclose(pieces, whole.reshape(len(whole), -1)[: len(pieces)], atol=1e-3)


def test_foreign_weights_and_damaged_graphs_are_refused(run, tmp_path):
    bundle, weights = ROOT / "tests/formats/bundle1", ROOT / "kwsdecode/weights/english.npz"
    status, _, error = run("onnx", "--float", "--model", bundle, "--weights", weights, "-o", tmp_path / "a")
    assert status == 1 and "not those of this" in error
    run("onnx", "--model", bundle, "-o", tmp_path / "b")
    (tmp_path / "b/network.onnx").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "b")
