"""Train SEND on simulated conversations, or tune the baseline that it is compared with."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.recipes.target_speaker.conversations import Conversation, Talker, converse, in_sentences
from kwsdecode.recipes.target_speaker.cosine_baseline import tune_baseline
from kwsdecode.recipes.target_speaker.diariser_network import DiariserNetwork, power_set_logits
from kwsdecode.recipes.target_speaker.settings import DiariserData, DiariserSettings
from kwsdecode.recipes.target_speaker.speakers import SpeakerGroup, enrolment_clips, training_speakers
from kwsdecode.recipes.weights import start_from, write_model
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.surroundings import surround
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer
from kwsdecode.voices.diariser import DIARISER_FILE, POOLED, Word, frame_inputs, word_inputs
from kwsdecode.voices.embedding import BANDS, STACKED, VOICE_FILE, Embedder
from kwsdecode.voices.model_file import DIARISER

SPEAKERS_PER_BATCH = 8
MAX_TALKERS = 4
VOICE_COUNTS = (1, 2, 3, 3, 4, 4, 5, 6, 7)
# The voice model tells the speakers that it learnt on apart too well, so some batches have only others.
HELD_OUT_SHARE = 0.4
STRANGER_SHARE = 0.15  # of conversations, that have a talker who is not enrolled
CHANGES_SHARE = 0.5  # of transcripts, that have <sc> tokens at the changes of speaker
UNLABELLED = -100


class DiariserTask(Task):
    def __init__(
        self, groups: Sequence[SpeakerGroup], embedder: Embedder, noise: NoiseBank, settings: DiariserSettings
    ) -> None:
        self._groups = groups
        self._embedder = embedder
        self._noise = noise
        self._settings = settings
        self.network = self.diariser = DiariserNetwork(settings, embedder.size)

    def _conversations(
        self, seconds: float, rng: np.random.Generator
    ) -> tuple[list[Conversation], list[list[str]], Tensor]:
        """Conversations, the names enrolled in each, and their voices. Enrolling is slow, so they share speakers."""
        group = self._groups[rng.random() < HELD_OUT_SHARE]
        augment = self._settings.augment
        talkers = []
        voices = {}
        for number in group.draw(SPEAKERS_PER_BATCH, rng):
            enrolled, rest = group.speakers[number].divided(rng)
            talker = Talker(str(number), rest, rng.uniform(*augment.speed))
            talkers.append(talker)
            voices[talker.name] = self._embedder.embed(enrolment_clips(enrolled, talker.speed, rng))
        count = min(int(rng.choice(VOICE_COUNTS)), len(talkers))
        conversations = []
        names = []
        for _ in range(max(2, round(seconds / augment.scene_seconds))):
            drawn = [talkers[n] for n in rng.permutation(len(talkers))]
            present = drawn[: rng.integers(min(2, count), min(count, MAX_TALKERS) + 1)]
            present += drawn[count:][: rng.random() < STRANGER_SHARE or count == 1]
            heard = converse(present, augment.scene_seconds, lambda x: surround(x, self._noise, augment, rng), rng)
            conversations.append(heard)
            names.append([talker.name for talker in drawn[:count]])
        return conversations, names, self.tensor(np.array([[voices[name] for name in own] for own in names]))

    def _stacked(self, arrays: Sequence[np.ndarray], padding: float = 0) -> Tensor:
        return nn.utils.rnn.pad_sequence(list(map(self.tensor, arrays)), padding_value=padding)

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        conversations, names, voices = self._conversations(seconds, rng)
        inputs = [frame_inputs(self._embedder, conversation.samples) for conversation in conversations]
        if self._settings.text:
            for own, conversation in zip(inputs, conversations, strict=True):
                own |= word_inputs(conversation.words, rng.random() < CHANGES_SHARE)
        features, vectors, *words = (self._stacked([own[name] for own in inputs]) for name in inputs[0])
        scores, *by_word = self.diariser(features, vectors, voices, *words)
        logits, members = power_set_logits(scores)
        active = self._stacked([c.activity(own, len(scores)) for c, own in zip(conversations, names, strict=True)])
        labels = (active[:, :, None] == members).sum(-1).argmax(-1)
        loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        figures = {"frames wrong": (logits.argmax(-1) != labels).float().mean().item()}
        if by_word:
            said_by = [
                np.array([own.index(name) + 1 if name in own else 0 for name in c.speakers] or [UNLABELLED])
                for c, own in zip(conversations, names, strict=True)
            ]
            wanted = self._stacked(said_by, UNLABELLED).flatten()
            loss = loss + functional.cross_entropy(functional.pad(by_word[0], (1, 0)).flatten(0, 1), wanted)
        return Loss(loss, figures)


def train_diariser(data: DiariserData, settings: DiariserSettings, directory: Path) -> None:
    torch.manual_seed(settings.seed)
    trained, held_out = (SpeakerGroup(in_sentences(speakers)) for speakers in training_speakers(data.talkers))
    embedder = Embedder(data.voice_model)
    noise = trained.noise(data.talkers, settings)
    shutil.copyfile(data.voice_model, directory / VOICE_FILE)
    if settings.similarity == "threshold":
        tune_baseline(held_out.speakers, embedder, directory)
        return
    task = DiariserTask([trained, held_out], embedder, noise, settings)
    start_from(task.diariser, settings.init, directory / DIARISER_FILE)
    Trainer(task, settings).run(directory)
    write_diariser(task.diariser, embedder, directory / DIARISER_FILE)


def write_diariser(network: DiariserNetwork, embedder: Embedder, path: Path) -> None:
    shapes = {"features": (40, POOLED * STACKED * BANDS), "vectors": (40, embedder.size), "voices": (3, embedder.size)}
    inputs = {name: torch.ones(shape) for name, shape in shapes.items()}
    outputs = ["scores"]
    axes = {"features": ["frames"], "vectors": ["frames"], "voices": ["voices"], "scores": ["frames", "voices"]}
    if network.reader:
        inputs |= {name: torch.tensor(array) for name, array in word_inputs([Word("", 0, 1)] * 5, False).items()}
        outputs += ["word_scores"]
        axes |= {"codes": ["words"], "facts": ["words"], "word_scores": ["words", "voices"]}
    write_model(network, inputs, outputs, axes, path, kind=DIARISER, voice_model=embedder.file.digest)
