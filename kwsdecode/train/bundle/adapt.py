"""Specialise a model to a few keywords, by a short, gentle run of the one trainer."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from kwsdecode.audio.files import read_audio, speech_span
from kwsdecode.corpora.align import LEAST_AGREEMENT, align
from kwsdecode.corpora.store import Utterance
from kwsdecode.corpora.synthesis import VOICES, speak_at_random
from kwsdecode.errors import InputError, require
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.neighbours import sound_alikes
from kwsdecode.runtime.bundle import Model
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.train.acoustic_task import AcousticTask
from kwsdecode.train.bundle.export import int8_network, require_own_weights
from kwsdecode.train.checkpoint import WEIGHTS_FILE, TrainedModel
from kwsdecode.train.settings import TrainSettings
from kwsdecode.train.trainer import Trainer

MARGIN_SECONDS = 0.12
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdaptSettings:
    synthesised: int = 60  # clips of each keyword; 0 to use only recordings
    steps: int = 120
    learning_rate: float = 2e-4
    blend: float = 0.5  # of the new weights; the rest are the old, which know real speech at large

    def __post_init__(self) -> None:
        require(self.synthesised >= 0, "setting 'synthesised' cannot be negative")
        require(0 < self.blend <= 1, "setting 'blend' must be above 0 and at most 1")


def adapt(
    model: Model,
    trained: TrainedModel,
    lm: PhoneLm,
    recordings: Mapping[Keyword, Sequence[Path]],
    other_speech: Sequence[Utterance],
    settings: AdaptSettings,
    directory: Path,
) -> None:
    """Keywords make up a third of the examples. The rest are other words, so that not everything becomes a keyword."""
    require_own_weights(model, trained)
    rng = np.random.default_rng(0)
    spoken = [_recorded(model, keyword, path) for keyword, paths in recordings.items() for path in paths]
    synthesised = [_synthesised(keyword, rng) for keyword in recordings for _ in range(settings.synthesised)]
    heard = [utterance for utterance in synthesised if align(model, utterance).agreement >= LEAST_AGREEMENT]
    if len(heard) < len(synthesised):
        log.info("dropped %d synthesised clips that did not sound like their keyword", len(synthesised) - len(heard))
    if not spoken and not heard:
        raise InputError("there is nothing to adapt on; give --recordings")
    positives = heard + spoken * max(1, round(max(len(heard), 100) / max(1, len(spoken))))
    others = [
        _synthesised(keyword, rng) for keyword in _other_phrases(model, list(recordings), 2 * len(positives), rng)
    ]
    if other_speech:
        others[len(others) // 3 :] = [
            other_speech[n] for n in rng.integers(len(other_speech), size=len(others) * 2 // 3)
        ]

    before = [parameter.detach().clone() for parameter in trained.network.parameters()]
    training = TrainSettings(
        network=trained.shape,
        objective=trained.objective,
        augment=AugmentSettings(scene_seconds=4, noise_clips=15),
        steps=settings.steps,
        batch_seconds=60,
        learning_rate=settings.learning_rate,
        weight_decay=0,
        warmup_steps=10,
        easy_steps=0,
    )
    trainer = Trainer(AcousticTask(trained, lm, positives + others, [], training), training)
    trainer.network.eval()  # so little speech would skew batch normalisation's statistics
    trainer.run(directory)
    with torch.no_grad():
        for parameter, old in zip(trained.network.cpu().parameters(), before, strict=True):
            parameter.lerp_(old, 1 - settings.blend)
    trained.save(directory / WEIGHTS_FILE)
    replace(model, network=int8_network(trained)).save(directory)


def _utterance(name: str, samples: np.ndarray, keyword: Keyword) -> Utterance:
    samples = samples[speech_span(samples, MARGIN_SECONDS)]
    scaled = (samples * 32767 / np.abs(samples).max(initial=1e-9)).astype(np.int16)
    return Utterance(name, name, scaled, list(keyword.words), [list(word) for word in keyword.spellings])


def _recorded(model: Model, keyword: Keyword, path: Path) -> Utterance:
    utterance = _utterance(str(path), read_audio(path), keyword)
    require(bool(utterance.samples.any()) and utterance.seconds > 0.15, f"{path}: this clip is silent or too short")
    if align(model, utterance).agreement < LEAST_AGREEMENT:
        log.warning("%s: this does not sound much like '%s'; using it all the same", path, keyword.text)
    return utterance


def _synthesised(keyword: Keyword, rng: np.random.Generator) -> Utterance:
    text = " ".join(keyword.words) + rng.choice([".", "!", "?", ","])
    return _utterance(keyword.text, speak_at_random(text, VOICES[int(rng.integers(len(VOICES)))], rng), keyword)


def _other_phrases(model: Model, keywords: Sequence[Keyword], count: int, rng: np.random.Generator) -> list[Keyword]:
    """Common words, and one time in five something that sounds like a keyword."""
    require(bool(model.common_words), "this model lists no common words to contrast the keywords with")
    alike = [word for keyword in keywords for word in sound_alikes(keyword, model.common_words, model.units)]
    vocabularies = (alike if alike and rng.random() < 0.2 else model.common_words[:4000] for _ in range(count))
    return [Keyword.from_text(" ".join(rng.choice(words, rng.integers(1, 4))), model.units) for words in vocabularies]
