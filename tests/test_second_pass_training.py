import numpy as np
import pytest
import torch

from kwsdecode.audio.whisper_mel import whisper_mel
from kwsdecode.corpora.align import align_utterances
from kwsdecode.corpora.store import ALIGNMENTS_FILE, Utterance
from kwsdecode.graph.word_graph import output_count
from kwsdecode.runtime.onnx_network import open_session
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.storage import write_jsonl
from kwsdecode.train.second_pass.export import encoder_to_onnx, weights_from_onnx
from kwsdecode.train.second_pass.network import EncoderShape, WindowEncoder
from kwsdecode.train.second_pass.task import SecondPassTask, read_timed_labels
from kwsdecode.train.settings import Schedule
from kwsdecode.train.trainer import Trainer

SMALL = EncoderShape(layers=2, width=64)


def test_the_features_and_the_encoder_are_whispers(speech, tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the label extra")
    samples = np.resize(speech, 30 * 16000)
    theirs = transformers.WhisperFeatureExtractor()(samples / 32768, sampling_rate=16000, return_tensors="pt")
    features = theirs.input_features - theirs.input_features.max() + 1.25  # the level that ours gives every window
    layers = {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 1, "decoder_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.WhisperConfig(d_model=64, encoder_ffn_dim=256, init_std=0.1, **layers)
    whisper = transformers.WhisperModel(config).eval()
    whisper.save_pretrained(tmp_path)
    ours = WindowEncoder(EncoderShape(layers=2, width=64, full_rate_layers=2), 3)
    ours.start_from_whisper(str(tmp_path))
    hidden = []
    ours.layers[-1].register_forward_hook(lambda _, __, output: hidden.append(ours.norm(output)))
    with torch.no_grad():
        ours(torch.tensor(whisper_mel(samples))[None])
        torch.testing.assert_close(hidden[0], whisper.encoder(features).last_hidden_state, atol=0.01, rtol=0)


@pytest.mark.parametrize("shape", [SMALL, EncoderShape(layers=2, width=128, full_rate_layers=0, pooling=3)])
def test_the_int8_graph_computes_the_network_and_gives_its_weights_back(speech, shape):
    torch.manual_seed(0)
    network, features = WindowEncoder(shape, 9).eval(), whisper_mel(speech[: 144 * 160])
    graph = encoder_to_onnx(network)
    expected = network(torch.tensor(features)[None])[0].detach().numpy()
    (found,) = open_session(graph).run(None, {"features": features})
    assert np.abs(found - expected).mean() < 0.03 * expected.std()
    torch.testing.assert_close(weights_from_onnx(graph), dict(network.state_dict()), atol=0.01, rtol=0)


@pytest.fixture
def new_task(model, speech, tmp_path):
    words = "please enter your password followed by the pound key".split()
    said = Utterance("a", "one", speech[: int(3.25 * 16000)], words, [model.units.spell(word) for word in words])
    (row,) = align_utterances(model, [said])
    write_jsonl(tmp_path / ALIGNMENTS_FILE, [row])
    aligned = Utterance(**vars(said) | {"word_spans": np.rint(np.array(row["spans"]) * 16000).astype(int)})
    labels, bank = read_timed_labels([tmp_path], model.units.names), NoiseBank([], [said.samples], 1, [0])

    def new_task(augment):
        torch.manual_seed(0)
        network = WindowEncoder(SMALL, output_count(len(model.units.names)))
        return SecondPassTask(network, [aligned], labels, bank, augment)

    return new_task


def test_a_windows_labels_are_what_the_bundled_encoder_hears_in_it(model, new_task):
    """That encoder is an outside witness here, as it never heard this speaker."""
    batch = new_task(AugmentSettings(noise_share=0, reverb_share=0, masks_per_second=0)).batch(
        0, 20, np.random.default_rng(0)
    )
    session = open_session(model.second_pass.listener.encoder)
    heard = np.array([session.run(None, {"features": window})[0] for window in batch.features.astype(np.float32)])

    def cost(log_posteriors):
        lengths = [log_posteriors.shape[1]] * len(log_posteriors), batch.label_counts
        scores = torch.tensor(log_posteriors).transpose(0, 1)
        return torch.nn.functional.ctc_loss(scores, torch.tensor(batch.labels), *lengths, reduction="sum")

    assert 3 * cost(heard) < cost(np.roll(heard, 1, axis=0))


def test_loaders_change_nothing_and_the_loss_falls(new_task, tmp_path):
    runs = []
    for loaders in (0, 2):
        schedule = Schedule(steps=10, batch_seconds=4, warmup_steps=2, loaders=loaders)
        runs.append(Trainer(new_task(AugmentSettings(scene_seconds=4)), schedule))
        runs[-1].run(tmp_path)
    torch.testing.assert_close(runs[0].network.state_dict(), runs[1].network.state_dict(), rtol=0, atol=0)
    assert runs[0].history[-1]["loss"] < 0.5 * runs[0].history[0]["loss"]
