"""The objectives. d is the cosine distance, and clips n and n + half of a batch are a pair."""

from collections import Counter
from collections.abc import Hashable
from functools import cache
from pathlib import Path

import numpy as np
import snowballstemmer
import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.errors import require
from kwsdecode.lang.build import romanised
from kwsdecode.recipes.word_embeddings.batches import Batch, Batches
from kwsdecode.recipes.word_embeddings.corpus import CLIP_FRAMES, Word, WordData, load_clip, sounds, word_of
from kwsdecode.recipes.word_embeddings.encoder import TextEncoder, WordEncoder, filterbank_frames, input_frames
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime import STACKED_BINS
from kwsdecode.runtime.bundle import Model
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer

STEMMERS = {"en": "english", "de": "german", "nl": "dutch", "fr": "french", "es": "spanish", "it": "italian"}
STEMMERS |= {"pt": "portuguese", "ru": "russian", "fi": "finnish", "hu": "hungarian", "ro": "romanian", "ca": "catalan"}
BABBLE_CLIPS = 500
FIRST_CLIPS = 800
WINDOW_FRAMES = 2


class EmbeddingNetwork(WordEncoder):
    """The encoder, with the parts that only its objective needs."""

    def __init__(self, settings: EmbeddingSettings, model: Model) -> None:
        super().__init__(settings, model)
        size, width = settings.dimensions, settings.width
        if settings.objective == "autoencoder":
            outputs = CLIP_FRAMES * STACKED_BINS
            self.decoder = nn.Sequential(nn.Linear(size, 2 * width), nn.ReLU(), nn.Linear(2 * width, outputs))
        if settings.objective == "classifier":
            self.classes = nn.Linear(size, settings.vocabulary)
        if settings.objective == "multiview":
            self.text = TextEncoder(width // 2, size)
        if settings.phonetic_weight:
            self.phones = nn.Linear(width, model.topology.num_units)


@cache
def _stem(word: Word) -> Word:
    language, spelling = word
    if language not in STEMMERS:
        return word
    return language, snowballstemmer.stemmer(STEMMERS[language]).stemWord(spelling)


def edit_distances(words: list[Word]) -> np.ndarray:
    """[words, words]: the edit distance between the sounds of each pair, from 0 to 1."""
    return cdist(*[list(map(sounds, words))] * 2, scorer=Levenshtein.normalized_distance, dtype=np.float32)


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return 1 - functional.normalize(first) @ functional.normalize(second).T


def _hinge(margin: float, right: Tensor, wrong: Tensor, is_wrong: Tensor) -> Tensor:
    """max(0, margin + d(right) - d(wrong)), as the mean over the wrong ones in the batch that still violate it."""
    losses = (margin + right[:, None] - wrong).relu() * is_wrong
    return (losses.sum(1) / (losses > 0).sum(1).clamp(min=1)).mean()


class EmbeddingTask(Task):
    network: EmbeddingNetwork

    def __init__(self, data: WordData, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._model = Model.load(data.model)
        self.network = EmbeddingNetwork(settings, self._model)
        clips = data.training_clips(settings.padding, settings.languages)
        if settings.objective == "classifier":
            self._classes = _frequent_words(Counter(map(word_of, clips)), settings.vocabulary)
            clips = [clip for clip in clips if word_of(clip) in self._classes]
        require(bool(clips), f"there are no clips for '{settings.name}' to train on")
        speech = [load_clip(clip)[0][2000:-2000] for clip in clips[:: len(clips) // BABBLE_CLIPS + 1]]
        noise = NoiseBank(data.noise, speech, settings.augment.noise_clips, [settings.seed])
        self._batches = Batches(clips, self._group_of, noise, settings.augment)
        if not self.network.blocks:
            batch = self._batches.draw(FIRST_CLIPS, np.random.default_rng(settings.seed))
            self.network.head.start_from(input_frames(settings, self._model, batch.samples.ravel()))

    def _group_of(self, word: Word) -> Hashable:
        return _stem(word) if self._settings.positives == "stem" else word

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        batch = self._batches.draw(int(seconds), rng)
        frames = self.tensor(input_frames(self._settings, self._model, batch.samples.ravel()))
        with self.autocast():
            lower, hidden = self.network(frames)
        if self._settings.objective == "frames":
            return Loss(self._frames(batch, self.network.head(hidden)))
        embeddings = self.network.windows(hidden.float())
        if self._settings.objective == "triplet":
            return Loss(self._triplet(batch, embeddings, lower.float()))
        losses = {"autoencoder": self._autoencoder, "classifier": self._classifier, "multiview": self._multiview}
        return Loss(losses[self._settings.objective](batch, embeddings))

    def _autoencoder(self, batch: Batch, embeddings: Tensor) -> Tensor:
        heard = self.tensor(filterbank_frames(batch.samples.ravel())).view(len(embeddings), -1)
        return functional.mse_loss(self.network.decoder(embeddings), heard)

    def _classifier(self, batch: Batch, embeddings: Tensor) -> Tensor:
        targets = self.tensor([self._classes[word] for word in batch.words])
        return functional.cross_entropy(self.network.classes(embeddings), targets, label_smoothing=0.1)

    def _triplet(self, batch: Batch, embeddings: Tensor, lower: Tensor) -> Tensor:
        settings = self._settings
        apart = _distances(embeddings, embeddings)
        right = apart.roll(len(apart) // 2, 1).diagonal()
        loss = _hinge(settings.margin, right, apart, self.tensor(batch.groups[:, None] != batch.groups))
        if settings.edit_distance_weight:
            mismatch = functional.mse_loss(apart, self.tensor(edit_distances(batch.words)))
            loss = loss + settings.edit_distance_weight * mismatch
        if settings.phonetic_weight:  # the phones are model-labelled, from the clean clips
            phones = posteriors_of(self._model.outputs(batch.clean.ravel())[:, -1], self._model.topology).argmax(axis=1)
            mistaken = functional.cross_entropy(self.network.phones(lower), self.tensor(phones))
            loss = loss + settings.phonetic_weight * mistaken
        return loss

    def _multiview(self, batch: Batch, audio: Tensor) -> Tensor:
        """obj0 to obj3: audio to wrong text, text to wrong text, text to wrong audio, and audio to wrong audio."""
        spellings = [romanised(word) for _, word in batch.words]
        text = self.network.text(spellings[: len(audio) // 2]).repeat(2, 1)
        across = _distances(audio, text)
        is_wrong = self.tensor(np.array(spellings)[:, None] != np.array(spellings))
        wrong = across, _distances(text, text), across.T, _distances(audio, audio)
        terms = [_hinge(self._settings.margin, across.diagonal(), wrong[n], is_wrong) for n in self._settings.terms]
        return torch.stack(terms).sum()

    def _frames(self, batch: Batch, frames: Tensor) -> Tensor:
        """A word must match its pair better than any other clip, as DTW would score them.

        In place of a best path, each of its frames takes the best frame near the same place in the other word.
        """
        half = len(batch.words) // 2
        time = np.arange(CLIP_FRAMES) + 0.5
        sides = frames.view(2, half * CLIP_FRAMES, -1)
        spans = batch.spans.reshape(2, half, 2)
        is_same = self.tensor((batch.groups[:half, None] == batch.groups[:half]) & ~np.eye(half, dtype=bool))
        losses = []
        for own, other in ((0, 1), (1, 0)):
            progress = (time - spans[own, :, :1]) / np.diff(spans[own])
            clip, frame = np.nonzero((progress > -0.05) & (progress < 1.05))
            places = spans[other, :, 0] + progress[clip, frame, None] * np.diff(spans[other])[:, 0]
            near = places[..., None] + np.arange(-WINDOW_FRAMES, WINDOW_FRAMES + 1)
            near = near.clip(0, CLIP_FRAMES - 1).astype(int)
            cosines = (sides[own][self.tensor(clip * CLIP_FRAMES + frame)] @ sides[other].T).view(len(clip), half, -1)
            owners = (clip == np.arange(half)[:, None]).astype(np.float32)
            scores = self.tensor(owners / owners.sum(1, keepdims=True)) @ cosines.gather(2, self.tensor(near)).amax(2)
            logits = scores.masked_fill(is_same, -1) / self._settings.temperature
            losses.append(functional.cross_entropy(logits, self.tensor(np.arange(half))))
        return (losses[0] + losses[1]) / 2


def _frequent_words(counts: Counter[Word], size: int) -> dict[Word, int]:
    """A class number for each of the `size` commonest words. A language with more words gets more classes."""
    ranks: Counter[str] = Counter()
    totals = Counter(language for language, _ in counts)
    order = {}
    for word, _ in counts.most_common():
        ranks[word[0]] += 1
        order[word] = ranks[word[0]] / totals[word[0]] ** 0.9
    return {word: number for number, word in enumerate(sorted(order, key=order.__getitem__)[:size])}


def train_embedding(data: WordData, settings: EmbeddingSettings, directory: Path) -> None:
    if settings.objective == "downsample":
        return
    torch.manual_seed(settings.seed)
    task = EmbeddingTask(data, settings)
    if settings.objective == "components":
        task.save(directory)
    else:
        Trainer(task, settings).run(directory)
