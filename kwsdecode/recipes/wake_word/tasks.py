"""The losses of a wake-word model, and of the domain classifier that EMB needs."""

import itertools
from dataclasses import replace

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio.levels import at_level
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.units import SILENCE
from kwsdecode.recipes.vocabulary import Vocabulary
from kwsdecode.recipes.wake_word.data import Item
from kwsdecode.recipes.wake_word.network import CORAL_PAIRS, WakeCnn, WakeNetwork, coral, domain_classifier
from kwsdecode.recipes.wake_word.scenes import WakeScene, WakeScenes, frame_labels, frame_parts
from kwsdecode.recipes.wake_word.settings import WakeSettings
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.train.acoustic_task import draw_scenes, make_batch
from kwsdecode.train.objectives import Objective
from kwsdecode.train.settings import ObjectiveSettings
from kwsdecode.train.task import Loss, Task

TEACHER_RMS = 0.05
EVEN_ODDS = -1.5  # the log confidence at which a keyword is as likely as not
ODDS_PER_NAT = 2  # the log odds that each nat above that adds


class SceneTask(Task):
    def __init__(self, scenes: WakeScenes, settings: WakeSettings) -> None:
        self._scenes = scenes
        self._settings = settings

    def draw(self, seconds: float, rng: np.random.Generator) -> list[WakeScene]:
        """The domains take turns, and each is in every batch."""
        turns = itertools.cycle(self._settings.domains)
        least = [self._scenes.make_in(domain, rng) for domain in self._settings.domains]
        rest = seconds - sum(len(scene.features) for scene in least) / 100
        return least + draw_scenes(lambda: self._scenes.make_in(next(turns), rng), rest)

    def domains_of(self, scenes: list[WakeScene], edges: np.ndarray) -> Tensor:
        return self.tensor(np.repeat([self._settings.domains.index(scene.domain) for scene in scenes], np.diff(edges)))


class DomainTask(SceneTask):
    def __init__(self, scenes: WakeScenes, settings: WakeSettings) -> None:
        super().__init__(scenes, settings)
        self.network = domain_classifier(settings.network)

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        features, supervision = make_batch(scenes := self.draw(seconds, rng))
        spoken = self.tensor(~supervision.pause)
        domains = self.domains_of(scenes, supervision.edges)
        logits = self.network(self.tensor(features))[: len(domains), 0][spoken]
        right = (logits.argmax(1) == domains[spoken]).float().mean().item()
        return Loss(functional.cross_entropy(logits, domains[spoken]), {"domain accuracy": right})


class Teacher:
    """The bundled model's phone posteriors, computed once for each recording, before any augmentation."""

    def __init__(self) -> None:
        self._model = Model.load()
        self._heard = dict[int, np.ndarray]()
        self.units = self._model.topology.num_units

    def phones(self, scene: WakeScene) -> np.ndarray:
        """Each piece's frames are stretched to its length in the scene."""
        parts = frame_parts(scene)
        phones = np.eye(self.units, dtype=np.float32)[np.full(len(parts), SILENCE)]
        for number, piece in enumerate(scene.pieces):
            frames = np.flatnonzero(parts == 2 * number + 1)
            heard = self._of(piece.item)
            places = piece.first + (np.arange(len(frames)) + 0.5) * piece.length / max(len(frames), 1)
            phones[frames] = heard[np.minimum(places // FRAME_SAMPLES, len(heard) - 1).astype(int)]
        return phones

    def _of(self, item: Item) -> np.ndarray:
        if id(item) not in self._heard:
            logits = self._model.outputs(at_level(item.spoken, TEACHER_RMS))[:, -1]
            self._heard[id(item)] = posteriors_of(logits, self._model.topology).astype(np.float16)
        return self._heard[id(item)]


def log_confidences(logits: Tensor, pieces: Tensor, spellings: Tensor) -> Tensor:
    """[pieces, keywords]: the decoder's confidence within each piece, but with the units in any order."""
    logs = logits.log_softmax(1)[:, spellings]
    smoothed = (logs + logs.roll(1, 0)) / 2
    peaks = logs.new_full((int(pieces[-1]) + 1, *spellings.shape), -30)
    return peaks.scatter_reduce(0, pieces[:, None, None].expand_as(logs), smoothed, "amax").mean(2)


class WakeWordTask(SceneTask):
    def __init__(self, scenes: WakeScenes, vocabulary: Vocabulary, words: list[str], settings: WakeSettings) -> None:
        super().__init__(scenes, settings)
        self.topology = Topology("chain" if settings.system == "lfmmi" else "ctc", vocabulary.size)
        self._teacher = Teacher()
        self._vocabulary = vocabulary
        self._words = Vocabulary(words, settings.units, 1)
        width = settings.network.width
        sizes = self.topology.num_pdfs, self.topology.heads
        self.spotter = WakeNetwork(settings, *sizes) if settings.network.is_tdnn else WakeCnn(settings.network, *sizes)
        self._phone_head = nn.Linear(width, self._teacher.units)
        self._word_head = nn.Linear(width, self._words.size)
        self.network = nn.ModuleList([self.spotter, self._phone_head, self._word_head])
        self._lfmmi = Objective(ObjectiveSettings(), vocabulary.lm(with_keywords=True))

    def matrices(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.spotter.blocks.parameters() if parameter.ndim == 2]

    def constrain(self) -> None:
        self.spotter.constrain()

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        settings = self._settings
        scenes = self.draw(seconds, rng)
        features, supervision = make_batch(scenes)
        with self.autocast():
            layers = self.spotter.layers(self.tensor(features))
        convolved, penultimate, outputs = (x[: supervision.edges[-1]].float() for x in layers)
        labels = np.concatenate([frame_labels(scene, [word[0] for word in scene.spellings]) for scene in scenes])
        if settings.system == "lfmmi":  # left free, it would squeeze each word into as many frames as it has units
            loss = self._lfmmi(outputs, replace(supervision, speech=labels != SILENCE)).value
        else:
            loss = functional.cross_entropy(outputs[:, 0], self.tensor(labels))
        loss = settings.frame_weight * loss
        domains = self.domains_of(scenes, supervision.edges)
        if settings.confidence_weight:
            loss = loss + settings.confidence_weight * self._confidence_loss(outputs[:, 0], scenes)
        if settings.domain_method in CORAL_PAIRS:
            loss = loss + settings.domain_weight * coral(penultimate, domains, settings.domain_method)
        if settings.domain_method == "mtl":
            guessed = self.spotter.domain_head(penultimate)  # type: ignore[operator]
            loss = loss + settings.domain_weight * functional.cross_entropy(guessed, domains)
        if settings.teacher_weight:
            taught = self.tensor(np.concatenate(list(map(self._teacher.phones, scenes))))
            loss = loss + settings.teacher_weight * functional.cross_entropy(self._phone_head(convolved), taught)
        if settings.word_weight:
            parts = [frame_labels(scene, [self._words.spelling(p.label) for p in scene.pieces]) for scene in scenes]
            wanted = self.tensor(np.concatenate(parts))
            loss = loss + settings.word_weight * functional.cross_entropy(self._word_head(convolved), wanted)
        return Loss(loss)

    def _confidence_loss(self, logits: Tensor, scenes: list[WakeScene]) -> Tensor:
        """The binary cross-entropy of whether each piece of speech, with the pause after it, is each keyword."""
        keywords = self._vocabulary.keywords
        labels = list[str | None]()
        pieces = []
        for scene in scenes:
            pieces.append(len(labels) + np.maximum(frame_parts(scene) - 1, 0) // 2)
            labels += [piece.label for piece in scene.pieces]
        spellings = self.tensor(list(map(self._vocabulary.spelling, keywords)))
        odds = ODDS_PER_NAT * (log_confidences(logits, self.tensor(np.concatenate(pieces)), spellings) - EVEN_ODDS)
        wanted = self.tensor([[float(label == keyword) for keyword in keywords] for label in labels[: len(odds)]])
        return functional.binary_cross_entropy_with_logits(odds, wanted) * len(keywords)
