"""The voice model: a small TCN, trained with an additive-margin softmax on crops as short as a keyword."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.recipes.target_speaker.layers import Dense, Tcn
from kwsdecode.recipes.target_speaker.settings import TalkerData, VoiceSettings
from kwsdecode.recipes.target_speaker.speakers import SpeakerGroup, stretch_of, training_speakers
from kwsdecode.recipes.target_speaker.voice_evaluation import balanced_threshold
from kwsdecode.recipes.weights import start_from, write_model
from kwsdecode.simulate import effects
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.surroundings import SPEECH_RMS, surround
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer
from kwsdecode.voices.embedding import BANDS, STACKED, VOICE_FILE, Embedder, band_energies, voice_features
from kwsdecode.voices.model_file import VOICE_MODEL

SPEEDS = (0.88, 1.0, 1.13)  # each makes a new speaker of a real one
CROPS_PER_ROOM = 6
COSINE_SCALE = 24


class VoiceNetwork(nn.Module):
    def __init__(self, settings: VoiceSettings) -> None:
        super().__init__()
        width = settings.network.width
        self.blocks = nn.Sequential(Tcn(STACKED * BANDS, settings.network), Dense(width, 2 * width))
        self.output = nn.Linear(2 * width, settings.size)
        self.attention = nn.Linear(2 * width, 1)

    def forward(self, features: Tensor) -> Tensor:
        """A vector for each frame, which is short where the frame says little about the voice."""
        x = self.blocks(features)
        return self.output(x) * self.attention(x).sigmoid()

    single = forward


class VoiceTask(Task):
    def __init__(self, group: SpeakerGroup, noise: NoiseBank, settings: VoiceSettings) -> None:
        self._group = group
        self._noise = noise
        self._settings = settings
        self.voice = VoiceNetwork(settings)
        self._classes = nn.Embedding(len(group.speakers) * len(SPEEDS), settings.size)
        nn.init.normal_(self._classes.weight, std=0.1)
        self.network = nn.ModuleList([self.voice, self._classes])

    def matrices(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.voice.blocks.parameters() if parameter.ndim == 2]

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        crop_seconds = rng.choice(self._settings.crop_seconds)
        count = CROPS_PER_ROOM * max(1, round(seconds / crop_seconds / CROPS_PER_ROOM))
        speakers = self._group.draw(count, rng, distinct=False)
        speeds = rng.integers(len(SPEEDS), size=count)
        features = self._features(speakers, speeds, int(crop_seconds * SAMPLE_RATE), rng)
        labels = self.tensor(speakers * len(SPEEDS) + speeds)
        with self.autocast():
            embeddings = self.voice(self.tensor(features).transpose(0, 1).contiguous()).float().sum(0)
        cosines = functional.normalize(embeddings) @ functional.normalize(self._classes.weight).T
        margin = self._settings.margin * min(1, 4 * step / self._settings.steps)
        logits = cosines.scatter_add(1, labels[:, None], cosines.new_full((count, 1), -margin)) * COSINE_SCALE
        right = (cosines.argmax(1) == labels).float().mean().item()
        return Loss(functional.cross_entropy(logits, labels), {"speaker accuracy": right})

    def _features(self, speakers: np.ndarray, speeds: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
        """Several speakers share each room and noise, so that neither tells them apart."""
        augment = self._settings.augment
        crops = np.zeros((len(speakers), length), np.float32)
        for crop, speaker, speed in zip(crops, speakers, speeds, strict=True):
            own = self._group.speakers[speaker].utterances
            speech = stretch_of(own[rng.integers(len(own))].samples, length, SPEEDS[speed], SPEECH_RMS, rng)
            crop[(length - len(speech)) // 2 :][: len(speech)] = speech
        rooms = [surround(room, self._noise, augment, rng) for room in crops.reshape(-1, CROPS_PER_ROOM * length)]
        energies = band_energies(np.reshape(rooms, crops.shape))
        energies *= np.exp([effects.channel_response(BANDS, augment.channel_db, rng) for _ in crops])[:, None]
        features = voice_features(energies)
        for own_features in features:
            effects.spec_augment(own_features.reshape(-1, BANDS), augment.masks_per_second, rng)
        return features + rng.normal(0, 0.2, (len(crops), 1, 1)).astype(np.float32)  # talkers' levels differ


def train_voice(data: TalkerData, settings: VoiceSettings, directory: Path) -> None:
    torch.manual_seed(settings.seed)
    trained, held_out = training_speakers(data)
    group = SpeakerGroup(trained)
    task = VoiceTask(group, group.noise(data, settings), settings)
    path = directory / VOICE_FILE
    start_from(task.voice, settings.init, path)
    Trainer(task, settings).run(directory)

    def write(threshold: float) -> None:
        inputs = {"features": torch.zeros(50, STACKED * BANDS)}
        axes = {"features": ["frames"], "vectors": ["frames"]}
        write_model(task.voice, inputs, ["vectors"], axes, path, kind=VOICE_MODEL, threshold=threshold)

    write(0)  # the threshold is set on the network as users will run it
    write(balanced_threshold(Embedder(path), held_out))
