"""Training the second pass's encoder as a stage: files in, weights out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from kwsdecode.corpora.store import load_utterances
from kwsdecode.lang.units import Units
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.storage import write_json
from kwsdecode.train import workers
from kwsdecode.train.second_pass.network import WindowEncoder
from kwsdecode.train.second_pass.task import SecondPassSettings, SecondPassTask, read_timed_labels
from kwsdecode.train.trainer import Trainer

SHAPE_FILE = "shape.json"


def train_encoder(
    speech: Sequence[Path],
    alignments: Sequence[Path],
    noise: Sequence[Path],
    impulses: Sequence[Path],
    units: Units,
    settings: SecondPassSettings,
    directory: Path,
) -> None:
    torch.manual_seed(settings.seed)
    network = WindowEncoder(settings.network, 2 * len(units.names) - 1, settings.dropout)
    if settings.pretrained:
        network.start_from_whisper(settings.pretrained)
    utterances = load_utterances(speech, units, alignments)
    labels = read_timed_labels(alignments, units.names)
    seed = [settings.seed, workers.rank()]
    bank = NoiseBank(noise, [u.samples for u in utterances], settings.augment.noise_clips, seed, impulses)
    with workers.joined():
        Trainer(SecondPassTask(network, utterances, labels, bank, settings.augment), settings).run(directory)
    if workers.rank() == 0:
        write_json(directory / SHAPE_FILE, asdict(settings.network))
