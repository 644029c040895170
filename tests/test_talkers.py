"""The parts of recipes/target_speaker. Its smoke run, in CI, tests the whole."""

import itertools
import shutil

import numpy as np
import pytest
import torch
from conftest import ROOT

from kwsdecode import FrontEnd, InputError, Voice, VoiceSpotter
from kwsdecode.audio.fbank import fbank
from kwsdecode.corpora.store import Utterance
from kwsdecode.recipes.compare import read_methods
from kwsdecode.recipes.target_speaker.conversations import Talker, converse
from kwsdecode.recipes.target_speaker.diariser_network import DiariserNetwork, power_set_logits
from kwsdecode.recipes.target_speaker.diariser_training import write_diariser
from kwsdecode.recipes.target_speaker.front_end_network import FrontEndNetwork
from kwsdecode.recipes.target_speaker.front_end_training import si_sdr, write_front_end
from kwsdecode.recipes.target_speaker.keyword_speech import near_misses, without_keywords
from kwsdecode.recipes.target_speaker.settings import DiariserSettings, FrontEndSettings, TcnSettings, VoiceSettings
from kwsdecode.recipes.target_speaker.torch_detector import DetectorLoss, PhoneticLayers, bundled_network
from kwsdecode.recipes.weights import start_from
from kwsdecode.runtime.onnx_network import open_session
from kwsdecode.train.streaming import Memory
from kwsdecode.voices.diariser import Word, frame_inputs, likeliest_sets, word_inputs
from kwsdecode.voices.embedding import Embedder

SMALL = TcnSettings(16, 8, (1, 2, 4))
CONF = ROOT / "conf/target_speaker"


@pytest.fixture(scope="module")
def floats(speech):
    return speech[: 480 * 100] / np.float32(32768)


def enhanced(path, samples, voice=None):
    return np.concatenate(list(FrontEnd(path, voice).enhance(np.array_split(samples, 9))))


def test_the_recipes_methods_are_valid():
    kinds = {"voice.yaml": VoiceSettings, "front_ends": FrontEndSettings, "diarisers": DiariserSettings}
    assert [len(read_methods(kind, [CONF / name], [])) for name, kind in kinds.items()] == [1, 7, 5]


def test_untrained_encoders_and_decoders_undo_each_other(floats, tmp_path):
    network = FrontEndNetwork(FrontEndSettings(network=SMALL), 0)
    torch.nn.init.constant_(network.masks.bias, 20)
    write_front_end(network, None, (), tmp_path / "f.onnx")
    np.testing.assert_allclose(enhanced(tmp_path / "f.onnx", floats), floats, atol=2e-3)


def test_spex_streams_what_it_computes_in_training_and_can_carry_on(floats, speech, tmp_path):
    torch.manual_seed(0)
    settings, embedder, voice = FrontEndSettings(network=SMALL, lookahead_blocks=2), Embedder(), Voice("a", [speech])
    network, again = FrontEndNetwork(settings, embedder.size).eval(), FrontEndNetwork(settings, embedder.size).eval()
    torch.nn.init.normal_(network.masks.weight)
    write_front_end(network, embedder, (), path := tmp_path / "f.onnx")
    start_from(again, str(path), tmp_path / "next.onnx")
    for each in (network, again):
        speaker = each.speaker(torch.tensor(embedder.embed(voice.clips)))
        trained = each(torch.tensor(floats).view(-1, 1, 160), speaker, Memory()).samples.flatten()[each.delay :]
        np.testing.assert_allclose(
            enhanced(path, floats, voice)[16000 : len(trained)], trained[16000:].detach(), atol=3e-3
        )
    shutil.copyfile(ROOT / "tests/formats/talkers1/voice.onnx", tmp_path / "voice.onnx")
    with pytest.raises(InputError, match="that it was trained with"):
        FrontEnd(path, voice)


def test_the_gate_is_in_step_and_shuts_out_everything(floats, tmp_path):
    network = FrontEndNetwork(FrontEndSettings(network=SMALL, windows=(480,), scale_weights=(0,)), 0, keywords=2)
    torch.nn.init.constant_(network.masks.bias, 20)
    torch.nn.init.zeros_(network.keywords.weight)
    network.keywords.bias.data = torch.tensor([-20.0, 0, -20])
    for threshold, expected in ((-1, floats), (1, 0 * floats)):
        network.gate.thresholds = torch.tensor([threshold, 2.0])
        write_front_end(network, None, ("stop", "yes"), tmp_path / "f.onnx")
        np.testing.assert_allclose(enhanced(tmp_path / "f.onnx", floats), expected, atol=2e-3)
    spotter = VoiceSpotter(["Stop!"], front_end=FrontEnd(tmp_path / "f.onnx"))
    with pytest.raises(InputError, match="would silence 'go'"):
        spotter.with_keywords(["stop", "go"])


def test_the_detectors_filterbank_and_layers_in_torch(floats):
    features = DetectorLoss().features(torch.tensor(floats))
    assert np.median(np.abs(features.numpy() - np.logaddexp(fbank(floats * 32768), np.log(10)))) < 0.01
    scale, layers = (
        FrontEndNetwork(FrontEndSettings(network=SMALL, phonetic=True), 0).scales[-1],
        PhoneticLayers().eval(),
    )
    frames = torch.tensor(floats).view(-1, 1, 480)
    energies = scale.encode(torch.cat([frames, frames.roll(-1, 0)], -1)).square().sum(3)
    network = bundled_network()
    ours = network.by_head(network.output(layers(energies, Memory())[layers.lookahead :, 0]))[:, -1].argmax(1)
    theirs = network(features[:297])[: len(ours), -1].argmax(1)
    assert (ours // 2 == theirs // 2).float().mean() > 0.8


def test_si_sdr_by_its_definition():
    target, noise = np.random.default_rng(0).normal(size=(2, 8000))
    output = 3 * (target + 0.5 * noise)
    projection = target * (output @ target) / (target @ target)
    expected = 10 * np.log10(np.square(projection).sum() / np.square(output - projection).sum())
    assert si_sdr(torch.tensor(output), torch.tensor(target)).item() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("voices", [1, 2, 5])
def test_the_best_set_is_that_of_the_whole_power_set(voices):
    scores = np.random.default_rng(0).normal(size=(300, voices, 2))
    sets = [own for size in range(3) for own in itertools.combinations(range(voices), size)]
    best = [max(sets, key=lambda own: sum(row[n, len(own) - 1] for n in own)) for row in scores]  # noqa: B023
    assert [tuple(np.flatnonzero(row)) for row in likeliest_sets(scores)] == best
    logits, members = power_set_logits(torch.tensor(scores))
    assert np.array_equal(members[logits.argmax(1)], likeliest_sets(scores))


@pytest.mark.parametrize("kind", ["cosine", "sigma-dot"])
def test_an_exported_diariser_takes_any_number_of_frames_voices_and_words(kind, floats, tmp_path):
    embedder = Embedder()
    network = DiariserNetwork(DiariserSettings(network=SMALL, similarity=kind, text=True), embedder.size)
    write_diariser(network, embedder, tmp_path / "d.onnx")
    session = open_session((tmp_path / "d.onnx").read_bytes())
    for length, voices, words in ((len(floats), 6, 9), (100, 1, 1)):
        inputs = frame_inputs(embedder, floats[:length])
        inputs["voices"] = np.random.default_rng(0).normal(0, 0.1, (voices, embedder.size)).astype(np.float32)
        inputs |= word_inputs([Word(str(n), n / 4, n / 4 + 0.2, n % 3 == 0) for n in range(words)], True)
        for ours, theirs in zip(
            session.run(None, inputs), network.single(*map(torch.tensor, inputs.values())), strict=True
        ):
            np.testing.assert_allclose(ours, theirs.detach(), atol=5e-3)


def test_a_conversation_is_where_its_labels_say():
    spans = np.array([[n * 6400, n * 6400 + 6000] for n in range(12)])
    tones = (np.sin(np.arange(77000) * np.pi * hertz / 8000) for hertz in (500, 1500, 2500))
    talkers = [Talker(str(n), [Utterance("", "", x, ["a"] * 12, [], spans)]) for n, x in enumerate(tones)]
    conversation = converse(talkers, 90, np.asarray, np.random.default_rng(0))
    active = conversation.activity(["0", "1", "2"], 1000)
    heard = np.abs(np.fft.rfft(conversation.samples.reshape(1000, 1440)))[:, [45, 135, 225]] > 700_000
    assert (heard == active).mean() > 0.97 and set(active.sum(axis=1)) == {0, 1, 2}


def test_other_speech_has_no_keyword_even_inside_a_word(model):
    texts = ["write it down", "a bright day", "wrong", "ride home", "привет"]
    utterances = [Utterance(t, "", np.zeros(1), t.split(), [], np.zeros((0, 2))) for t in texts]
    assert [u.id for u in without_keywords(utterances, ["right"], model.units)] == texts[2:]


def test_near_misses_differ_from_a_keyword_by_one_sound(model):
    words, spans = ["a", "banana", "in", "the", "town", "of", "money"], np.arange(14).reshape(7, 2) * 4000
    ((cut,),) = near_misses([Utterance("", "", np.arange(60000), words, [], spans)], ["down", "elephant"], model.units)
    assert spans[2, 1] <= cut[0] <= spans[3, 0] and spans[5, 1] <= cut[-1] <= spans[6, 0]
