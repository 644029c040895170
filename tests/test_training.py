import numpy as np
import pytest
import torch

from kwsdecode.corpora.align import align
from kwsdecode.corpora.store import Utterance
from kwsdecode.settings import load_settings
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings, SceneMaker
from kwsdecode.train import trainer
from kwsdecode.train.acoustic_task import AcousticTask
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.settings import TrainSettings

TINY = [
    "network={layers: 2, lookahead_layers: 1, width: 48, bottleneck: 16, output_width: 32}",
    "augment={noise_clips: 1, scene_seconds: 2}",
    "batch_seconds=6",
    "warmup_steps=2",
    "learning_rate=1e-2",
]


@pytest.fixture(scope="module")
def utterance(model, speech):
    words = "please enter your password followed by the pound key".split()
    return Utterance("a", "one", speech[: int(3.25 * 16000)], words, [model.units.spell(word) for word in words])


def new_trainer(model, utterance, *overrides):
    settings = load_settings(TrainSettings, [], [*TINY, *overrides])
    torch.manual_seed(0)
    fresh = TrainedModel.new(settings.network, settings.objective, model.units.names)
    return trainer.Trainer(AcousticTask(fresh, model.filler, [utterance], [], settings), settings)


@pytest.mark.parametrize("overrides", [[], ["objective.kind=ctc"], ["network.kind=tdnn"]])
def test_a_flat_start_learns(model, utterance, overrides):
    learner = new_trainer(model, utterance, "steps=80", *overrides)
    objectives = [learner.train_step().figures["log P(text) per frame"] for _ in range(80)]
    assert 0 > np.mean(objectives[-5:]) > 0.4 * objectives[0]


def test_a_resumed_run_ends_as_an_unbroken_one(model, utterance, tmp_path):
    overrides = "steps=12", "easy_steps=2", "average_share=0.6"
    for name in ("unbroken", "resumed"):
        (tmp_path / name).mkdir()
    new_trainer(model, utterance, *overrides).run(tmp_path / "unbroken")
    killed = new_trainer(model, utterance, *overrides)
    for _ in range(7):
        killed.train_step()
    killed.save(tmp_path / "resumed/checkpoint.pt")
    resumed = new_trainer(model, utterance, *overrides)
    resumed.run(tmp_path / "resumed")
    assert resumed.history[0]["step"] == 8
    first, second = (
        TrainedModel.load(tmp_path / name, model.units.names).network.state_dict() for name in ("unbroken", "resumed")
    )
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_alignment_finds_words_and_notices_a_wrong_text(model, utterance):
    padded = Utterance("a", "one", np.pad(utterance.samples, (16000, 0)), utterance.words, utterance.spellings)
    spans, agreement, _ = align(model, padded)
    assert spans[0, 0] == pytest.approx(1.05, abs=0.15) and (np.diff(spans.ravel()) >= 0).all()
    wrong = Utterance("a", "one", utterance.samples, utterance.words, [model.units.spell("marshmallow")] * 4)
    assert agreement > 0.6 > 0.25 > align(model, wrong)[1]


def test_scenes_mark_only_silent_frames_as_pauses(utterance):
    settings = AugmentSettings(noise_share=0, reverb_share=0, masks_per_second=0, gain_db=(-10, -10), channel_db=0)
    scene = SceneMaker([utterance], NoiseBank([], [utterance.samples], 1, [0]), settings).make(np.random.default_rng(0))
    inside_pause = np.convolve(scene.pause, np.ones(5), "same") == 5
    assert inside_pause.any() and not scene.features[inside_pause].any()
    assert scene.features[~scene.pause].mean() > 5 and len(scene.spellings) % 9 == 0


@pytest.mark.parametrize("rate", [0.7, 1.15])
def test_speed_shifts_pitch_and_tempo_does_not(rate):
    tone = np.sin(2 * np.pi * 200 * np.arange(16000) / 16000).astype(np.float32)
    for change, pitch in ((effects.change_speed, 200 * rate), (effects.change_tempo, 200)):
        changed = change(tone, rate)
        assert len(changed) == pytest.approx(16000 / rate, abs=8)
        assert np.abs(np.fft.rfft(changed, 16000)).argmax() == pytest.approx(pitch, abs=1)
        assert changed.std() == pytest.approx(tone.std(), rel=0.03)


def test_reverberation_is_a_convolution_that_keeps_the_level():
    impulse, noise = (
        np.eye(1, 12000, dtype=np.float32)[0],
        np.random.default_rng(0).normal(size=70000).astype(np.float32),
    )
    response, wet = (effects.reverberate(x, np.random.default_rng(1)) for x in (impulse, noise))
    np.testing.assert_allclose(wet, np.convolve(noise, response)[:70000], atol=1e-4)
    assert wet.std() == pytest.approx(1, rel=0.05)
