"""Train a front end to keep an enrolled voice, the keywords, or any word that is said alone."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.errors import require
from kwsdecode.recipes.target_speaker.front_end_network import FrontEndNetwork
from kwsdecode.recipes.target_speaker.gate import EARLY_FRAMES, keyword_scores, peak_loss
from kwsdecode.recipes.target_speaker.keyword_speech import examples_of, near_misses, without_keywords
from kwsdecode.recipes.target_speaker.mixtures import Mixer, VoiceMixer, WordMixer
from kwsdecode.recipes.target_speaker.settings import FrontEndData, FrontEndSettings
from kwsdecode.recipes.target_speaker.speakers import SpeakerGroup, training_speakers
from kwsdecode.recipes.target_speaker.torch_detector import DetectorLoss
from kwsdecode.recipes.weights import start_from, write_model
from kwsdecode.runtime.bundle import Model
from kwsdecode.scoring.det import Trials
from kwsdecode.train import workers
from kwsdecode.train.streaming import AMPLE_STATE, Memory
from kwsdecode.train.task import Loss, Task
from kwsdecode.train.trainer import Trainer
from kwsdecode.voices.embedding import VOICE_FILE, Embedder
from kwsdecode.voices.front_end import FRONT_END_FILE
from kwsdecode.voices.model_file import FRONT_END

GOOD_ENOUGH = 0.004  # an error this share of the mixture's energy: chasing less would spend the network on easy cases
DECIBELS_PER_UNIT = 10  # of loss
MIN_EXAMPLES = 10
GATE_BATCH = 32


def si_sdr(output: Tensor, target: Tensor, least_error: float = 1e-9) -> Tensor:
    """In decibels, along the last axis: the energy of the best multiple of the target, over that of the rest."""
    shared = (output * target).sum(-1).square() / (target.square().sum(-1) * output.square().sum(-1) + 1e-12)
    return 10 * torch.log10((shared + 1e-4) / ((1 - shared).clamp(min=0) + least_error))


def _as_frames(examples: Tensor, frame: int) -> Tensor:
    """[batch, samples] to [frames, batch, frame]."""
    return examples.view(len(examples), -1, frame).transpose(0, 1)


class FrontEndTask(Task):
    def __init__(
        self, mixer: Mixer, embedder: Embedder | None, speakers: int, keywords: int, settings: FrontEndSettings
    ) -> None:
        self._mixer = mixer
        self._embedder = embedder
        self._settings = settings
        self.front_end = FrontEndNetwork(settings, embedder.size if embedder else 0, keywords)
        self._classifier = nn.Linear(embedder.size, speakers) if embedder else nn.Identity()
        self.network = nn.ModuleList([self.front_end, self._classifier])
        self._detector = DetectorLoss().to(workers.device()) if settings.detector_weight else None

    def matrices(self) -> list[nn.Parameter]:
        return [p for name, p in self.front_end.named_parameters() if "blocks." in name and p.ndim == 2]

    def loss(self, step: int, seconds: float, rng: np.random.Generator) -> Loss:
        settings = self._settings
        network = self.front_end
        drawn = [self._mixer.make(rng) for _ in range(max(2, round(seconds / settings.augment.scene_seconds)))]
        length = self._mixer.length // network.frame * network.frame
        mixed = self.tensor(np.array([x.samples[:length] for x in drawn]))
        target = self.tensor(np.array([np.roll(x.target[:length], network.delay) for x in drawn]))
        speaker = None
        if self._embedder:
            speaker = network.speaker(self.tensor(np.array([self._embedder.embed(x.enrolled) for x in drawn])))
        with self.autocast():
            fused, scales, keywords = network(_as_frames(mixed, network.frame), speaker, Memory())
        output, *own_outputs = (x.transpose(0, 1).flatten(1) for x in (fused, *scales))

        # The output's own loss depends on its level, and so also covers a target that is silent.
        errors = (output - target).square().sum(1) / (mixed.square().sum(1) + 1e-9)
        error_db = 10 * torch.log10(errors + GOOD_ENOUGH).mean()
        loss = error_db / DECIBELS_PER_UNIT
        spoken = target.any(1)
        for weight, own in zip(settings.scale_weights, own_outputs, strict=True):
            if weight:
                loss = loss - weight * (si_sdr(own, target, GOOD_ENOUGH) * spoken).mean() / DECIBELS_PER_UNIT
        figures = {"error dB": error_db.item()}
        if self._embedder:
            named = functional.cross_entropy(self._classifier(speaker), self.tensor([x.speaker for x in drawn]))
            loss = loss + settings.speaker_weight * named / DECIBELS_PER_UNIT
        if keywords is not None:
            labels = np.array([np.roll(x.labels[:length], network.delay) for x in drawn])
            wanted = self.tensor(labels[:, network.frame // 2 :: network.frame].T).long()
            mistaken = functional.cross_entropy(keywords.flatten(0, 1), wanted.flatten())
            loss = loss + settings.peak_weight * peak_loss(keywords, wanted)
            loss = loss + settings.keyword_weight * mistaken
            figures["keywords"] = mistaken.item()
        figures |= {"detector": 0} if self._detector else {}
        if self._detector and step >= settings.steps * (1 - settings.detector_share):
            with self.autocast():
                divergence = self._detector(output, target)
            loss = loss + settings.detector_weight * divergence
            figures["detector"] = divergence.item()
        return Loss(loss, figures)


def train_front_end(data: FrontEndData, settings: FrontEndSettings, directory: Path) -> None:
    if settings.keep == "everything":
        return
    torch.manual_seed(settings.seed)
    group, held_out = map(SpeakerGroup, training_speakers(data.talkers))
    noise = group.noise(data.talkers, settings)
    kept = data.keywords if settings.keep == "keywords" else ()
    require(settings.keep != "keywords" or bool(kept), f"'{settings.name}' needs keywords to keep; give -k")

    units = Model.load(data.model).units

    def word_mixer(speakers: SpeakerGroup, said: tuple[str, ...]) -> WordMixer:
        utterances = [utterance for speaker in speakers.speakers for utterance in speaker.utterances]
        examples = [examples_of(keyword, utterances) for keyword in said]
        for keyword, own in zip(said, examples, strict=True):
            require(len(own) >= MIN_EXAMPLES, f"the training speech has '{keyword}' only {len(own)} times")
        free = without_keywords(utterances, data.keywords, units)
        near = near_misses(free, said, units) if settings.near_miss_share else []
        return WordMixer(examples, near, free, noise, settings)

    embedder = Embedder(data.voice_model) if settings.keep == "voice" else None
    mixer = VoiceMixer(group, noise, settings.augment) if embedder else word_mixer(group, data.keywords)
    task = FrontEndTask(mixer, embedder, len(group.speakers), len(kept), settings)
    start_from(task.front_end, settings.init, directory / FRONT_END_FILE)
    background = word_mixer(held_out, ()) if kept else None
    Trainer(task, settings).run(directory)
    if task.front_end.gate and background:
        task.front_end.gate.thresholds = _gate_thresholds(task.front_end, background, settings)
    if embedder:
        shutil.copyfile(data.voice_model, directory / VOICE_FILE)
    write_front_end(task.front_end, embedder, kept, directory / FRONT_END_FILE)


@torch.no_grad()
def _gate_thresholds(network: FrontEndNetwork, background: WordMixer, settings: FrontEndSettings) -> Tensor:
    """For each keyword, the score that mixtures without a keyword reach `gate_rate` times an hour."""
    rng = np.random.default_rng(0)
    length = background.length // network.frame * network.frame
    peaks = []
    for _ in range(1 + int(settings.gate_hours * 3600 * SAMPLE_RATE / (GATE_BATCH * length))):
        mixed = Task.tensor(np.array([background.make(rng).samples[:length] for _ in range(GATE_BATCH)]))
        with Task.autocast():
            logits = network.eval()(_as_frames(mixed, network.frame), None, Memory()).keywords
        peaks.append(keyword_scores(logits, Memory()).amax(0))
    by_keyword = (Trials("", np.zeros(0), alarms, settings.gate_hours) for alarms in torch.cat(peaks).T.cpu().numpy())
    return torch.tensor([float(trials.threshold(settings.gate_rate)) for trials in by_keyword])


def write_front_end(network: FrontEndNetwork, embedder: Embedder | None, keywords: tuple[str, ...], path: Path) -> None:
    inputs = {"samples": torch.zeros(8 * network.frame), "state": torch.zeros(AMPLE_STATE)}
    inputs |= {"voice": torch.zeros(embedder.size)} if embedder else {}
    facts = {
        "frame": network.frame,
        "delay": network.delay + (EARLY_FRAMES * network.frame if network.gate else 0),
        "keywords": keywords,
        "voice_model": embedder and embedder.file.digest,
    }
    axes = {"samples": ["length"], "output": ["length"]}
    write_model(network, inputs, ["output", "next_state"], axes, path, kind=FRONT_END, **facts)
