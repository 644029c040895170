"""The parts of the wake-word and command recipes. Their smoke runs, in CI, test the whole."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from conftest import rows_of

from kwsdecode import InputError, Spotter
from kwsdecode.audio.fbank import fbank
from kwsdecode.corpora import wake_corpora
from kwsdecode.corpora.clips import Clip
from kwsdecode.decode.search.confidence import confidence
from kwsdecode.recipes.speech_commands import data as command_data
from kwsdecode.recipes.speech_commands import export as command_export
from kwsdecode.recipes.speech_commands.networks import Classifier
from kwsdecode.recipes.vocabulary import Vocabulary
from kwsdecode.recipes.wake_word.evaluation import paired_interval
from kwsdecode.recipes.wake_word.network import WakeCnn, WakeNetwork, coral
from kwsdecode.recipes.wake_word.settings import WakeSettings
from kwsdecode.recipes.wake_word.tasks import log_confidences
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.simulate import rooms
from kwsdecode.train.settings import NetworkSettings


def test_coral_is_the_papers_formula():
    features, domains = (
        np.random.default_rng(0).normal(size=(90, 5)) * np.arange(1, 91)[:, None] / 40,
        np.arange(90) // 30,
    )

    def gap(source, target):
        first, second = (np.cov(features[np.isin(domains, side)].T) for side in (source, target))
        return np.square(first - second).sum() / (4 * 25)

    expected = {"coral1": gap(0, 1), "coral2": gap(0, 2), "coral3": gap(0, [1, 2])}
    expected |= {"coral4": (gap(0, 1) + gap(0, 2)) / 2, "coral5": (gap(0, 1) + gap(0, 2) + gap(1, 2)) / 3}
    assert {
        name: coral(torch.tensor(features), torch.tensor(domains), name).item() for name in expected
    } == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["tdnn", "tdnnf"])
@pytest.mark.parametrize("method", ["emb1", "emb2"])
def test_the_domain_classifier_runs_inside_the_exported_layers(speech, method, kind):
    torch.manual_seed(0)
    shape = NetworkSettings(kind, layers=3, width=40, bottleneck=16, lookahead_layers=2, output_width=24)
    network = WakeNetwork(WakeSettings(network=shape, domain_method=method), 6, 1)
    torch.nn.init.normal_(network.output.weight)
    exported, samples = network.exported(), speech[: 100 * FRAME_SAMPLES + 240]
    expected = network.layers(torch.from_numpy(fbank(samples)))[2][20:80, 0].detach().numpy()
    found = exported.stream().outputs_of(samples)[exported.lookahead_frames :][20:80, :6]
    assert np.abs(found - expected).max() < 0.03 * np.abs(expected).max()


def test_a_cnn_streams_what_it_computes_in_training(speech):
    torch.manual_seed(0)
    shape = NetworkSettings("cnn", layers=2, width=24, bottleneck=8, lookahead_layers=2, output_width=16)
    network = WakeCnn(shape, 6, 1).eval()
    torch.nn.init.normal_(network.output.weight)
    exported, samples = network.exported(), speech[: 100 * FRAME_SAMPLES + 240]
    expected = network.layers(torch.from_numpy(fbank(samples)))[2][20:80, 0].detach().numpy()
    found = exported.stream().outputs_of(samples)[exported.lookahead_frames :][20:80]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_confidence_that_is_trained_is_the_decoders_for_units_in_order():
    posteriors = np.full((14, 4), 0.01, np.float32)
    posteriors[range(14), [0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 0, 1, 1, 0]] = 0.97
    pieces = torch.tensor([0] * 10 + [1] * 4)
    whole, begun = log_confidences(torch.tensor(posteriors).log(), pieces, torch.tensor([[1, 2, 3]]))[:, 0].exp()
    assert whole.item() == pytest.approx(confidence(posteriors, np.array([1, 2, 3]), 0, 9, 2, np.zeros(4)), abs=1e-4)
    assert begun < 0.1


def test_a_dedicated_model_knows_its_own_keywords_and_no_others(tmp_path):
    vocabulary = Vocabulary(["Zoom in", "你好米雅", "ni hao ni hao 2"], 3, 2)
    np.testing.assert_allclose(np.exp(vocabulary.lm(with_keywords=True).log_probability).sum(axis=1), 1, rtol=1e-6)
    network = WakeNetwork(
        WakeSettings(network=NetworkSettings(layers=1, width=32, lookahead_layers=1)), 2 * vocabulary.size, 2
    )
    (tmp_path / "model").mkdir()
    vocabulary.model("chain", network.exported(), {"score": "llr"}, 4, tmp_path / "lang").save(tmp_path / "model")
    spotter = Spotter(model=tmp_path / "model")
    assert [keyword.first_spelling for keyword in spotter.keywords] == list(
        map(vocabulary.spelling, vocabulary.keywords)
    )
    with pytest.raises(InputError, match="cannot pronounce 'zoom'"):
        spotter.with_keywords(["zoom"])


def test_a_room_is_quieter_and_more_reverberant_from_further_away(tmp_path):
    rooms.write_rooms({"test": 2}, tmp_path)
    energies = np.square(rooms.read_rooms(tmp_path, "test"))
    direct = energies[..., :40].sum(axis=2)
    assert (np.diff(direct / energies.sum(axis=2)) < 0).all()
    np.testing.assert_allclose(direct[:, 0] / direct[:, 1], 16, rtol=0.3)


def test_a_gain_needs_more_than_one_speaker_behind_it():
    def missed(pattern):
        return {"missed": {"a": pattern}, "speakers": {"a": np.arange(120) // 20}}

    none = missed([False] * 120)
    assert (
        paired_interval(none, missed(np.arange(120) % 6 == 0))[1]
        < 0
        == paired_interval(none, missed(np.arange(120) < 20))[1]
    )


def test_publishers_layouts(tmp_path):
    def write(path, content):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content if isinstance(content, str) else json.dumps(content))

    for part in wake_corpora.PARTS:
        write(
            f"snips/{part}.json",
            [{"is_hotword": n, "worker_id": 7, "audio_file_path": f"audio_files/{n}.wav"} for n in (1, 0)],
        )
        for side, number in (("p", 1), ("n", -1)):
            write(
                f"mobvoi/mobvoi_hotword_dataset_resources/{side}_{part}.json",
                [{"utt_id": side, "keyword_id": number, "speaker_id": None}],
            )
        write("mia/test/wav.scp" if part == "test" else f"mia/{part}/SPEECHDATA/{part}.scp", "SV0297_2_00_F0041.wav\n")
    recordings = ["mobvoi/mobvoi_hotword_dataset/p", "mobvoi/mobvoi_hotword_dataset/n"]
    recordings += [f"mia/{folder}/SV0297_2_00_F0041" for folder in ("train/SPEECHDATA", "dev/SPEECHDATA", "test/wav")]
    for name in recordings:
        write(f"{name}.wav", "")
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(8000), 16000)
    snips, mobvoi, mia = (wake_corpora.read_wake_corpus(tmp_path / name) for name in ("snips", "mobvoi", "mia"))
    assert snips[0] == Clip(tmp_path / "snips/audio_files/1.wav", "hey snips", "7", "train") and not snips[1].label
    assert [(clip.path.name, clip.label) for clip in mobvoi[:2]] == [("p.wav", "nihao wenwen"), ("n.wav", "")]
    assert (mia[2].path, mia[2].speaker) == (tmp_path / "mia/test/wav/SV0297_2_00_F0041.wav", "SV0297")
    (tmp_path / "mia/test/wav.scp").unlink()
    with pytest.raises(InputError, match="missing or damaged.*wav.scp"):
        wake_corpora.read_wake_corpus(tmp_path / "mia")


def test_domain_labels_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "domains.csv").write_bytes("File;Domain\r\nclips\\a.wav; Near.\r\n;\r\n".encode("utf-8-sig"))
    clips = [Clip(Path(name), label, "s") for name, label in (("x/a.wav", "k"), ("b.wav", ""))]
    assert [clip.domain for clip in wake_corpora.with_domains(clips, tmp_path / "domains.csv")] == ["near", None]
    with pytest.raises(InputError, match="no domain for c.wav"):
        wake_corpora.with_domains([Clip(Path("c.wav"), "k", "s")], tmp_path / "domains.csv")


def test_the_split_is_speech_commands_own():
    """Two speakers of the official test set, and one who is not in it."""
    parts = [
        command_data.published_part(Path(f"{speaker}_nohash_0.wav")) for speaker in ("022cd682", "03401e93", "004ae714")
    ]
    assert parts == ["test", "test", "train"]


def test_the_full_corpus_gives_twelve_classes(tmp_path, speech):
    for word in (*command_data.TEN_WORDS, "bed", "cat", "_background_noise_"):
        (tmp_path / "corpus" / word).mkdir(parents=True)
        for speaker in range(14):
            soundfile.write(tmp_path / f"corpus/{word}/{speaker}_nohash_0.wav", speech[8000:24000], 16000)
    command_data.write_task(tmp_path / "corpus", None, [], tmp_path)
    about, parts = command_data.read_task(tmp_path)
    assert len(about["classes"]) == len(about["tested"]) == 12
    for part in wake_corpora.PARTS:
        silence, unknown, yes = np.bincount(parts[part].labels)[:3]
        assert silence > 0 and unknown > 0 and yes > 0


@pytest.mark.parametrize("kind", ["cnn", "ds-cnn", "bc-resnet"])
def test_the_int8_stream_classifies_each_second_as_the_float_network_does(speech, tmp_path, kind):
    torch.manual_seed(0)
    classifier, energies = Classifier(kind, "mel", 16, 5), fbank(speech).clip(min=0)
    windows = np.array([energies[first : first + command_data.FRAMES] for first in range(0, 900, 30)])
    for _ in range(30):  # so that batch normalisation has seen speech
        classifier(torch.from_numpy(windows))
    expected = classifier.eval().requires_grad_(False)(torch.from_numpy(windows)).numpy()
    facts = command_export.costs(classifier, windows[0])
    network = command_export.as_network(command_export.int8_graph(classifier, windows, tmp_path), facts)
    found = network.stream().outputs_of(speech)[command_data.FRAMES // 3 - 1 :: 10][:30]
    assert np.abs(found - expected).max() < 0.3 * np.ptp(expected, axis=0).max()


def test_data_check_finds_each_fault_and_alters_nothing(run, speech, tmp_path):
    words = {"conference": speech[65600:76000] / 32768, "password": speech[12000:24500] / 32768}
    clips = {
        f"{name}/{n}.wav": np.pad(soxr.resample(word, 20, 17 + n), 9000)
        for name, word in words.items()
        for n in range(7)
    }
    good = clips["password/3.wav"]
    faults = {
        "silent": 0 * good,
        "quiet": good / 150,
        "clipped": (good * 12).clip(-0.5, 0.5),
        "mislabelled?": clips["conference/3.wav"],
    }
    for name, samples in (clips | {f"password/{problem}.wav": x for problem, x in faults.items()}).items():
        (tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "corpus" / name, samples, 16000)
    (tmp_path / "corpus/password/unreadable.wav").write_text("no")
    before = {path: path.read_bytes() for path in tmp_path.glob("corpus/*/*")}
    found = rows_of(run("data", "check", tmp_path / "corpus", "--format=jsonl", "--cut", tmp_path / "cut")[1])
    assert sorted((Path(row["file"]).stem, row["problem"]) for row in found) == sorted(
        (x, x) for x in [*faults, "unreadable"]
    )
    second = soundfile.read(tmp_path / "cut/password/3.wav")[0]
    assert len(second) == 16000 and second @ second > 0.99 * good @ good
    assert "overlaps" in run("data", "check", tmp_path / "corpus", "--cut", tmp_path / "corpus/cut")[2]
    assert {path: path.read_bytes() for path in tmp_path.glob("corpus/*/*")} == before
