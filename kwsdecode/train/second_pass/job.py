"""Training the second pass's encoder as a stage: files in, weights out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from kwsdecode.corpora.store import load_utterances
from kwsdecode.graph.word_graph import output_count
from kwsdecode.lang.units import Units
from kwsdecode.runtime.second_pass import ENCODER_FILE
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.storage import damage_reported
from kwsdecode.train import workers
from kwsdecode.train.second_pass.export import encoder_to_onnx, weights_from_onnx
from kwsdecode.train.second_pass.network import WindowEncoder
from kwsdecode.train.second_pass.task import SecondPassSettings, SecondPassTask, read_timed_labels
from kwsdecode.train.task import load_some
from kwsdecode.train.trainer import CHECKPOINT_FILE, Trainer

OUTPUT_RATE = 0.002


def train_encoder(
    speech: Sequence[Path],
    alignments: Sequence[Path],
    noise: Sequence[Path],
    impulses: Sequence[Path],
    units: Units,
    settings: SecondPassSettings,
    init: Path | None,
    directory: Path,
) -> None:
    """Write the encoder as int8 ONNX. `init` is such a file, to carry on from."""
    torch.manual_seed(settings.seed)
    network = WindowEncoder(settings.network, output_count(len(units.names)), settings.dropout)
    if init:
        with damage_reported(init, "a second pass's encoder"):
            load_some(network, weights_from_onnx(init.read_bytes()), init)
    elif settings.pretrained:
        network.start_from_whisper(settings.pretrained)
    utterances = load_utterances(speech, units, alignments)
    labels = read_timed_labels(alignments, units.names)
    seed = [settings.seed, workers.rank()]
    bank = NoiseBank(noise, [u.samples for u in utterances], settings.augment.noise_clips, seed, impulses)
    task = SecondPassTask(
        network, utterances, labels, bank, settings.augment, is_pretrained=bool(init or settings.pretrained)
    )
    with workers.joined():
        if settings.pretrained and settings.output_steps and not init and not (directory / CHECKPOINT_FILE).exists():
            _train_output_layer(task, network, settings)
        network.freeze(settings.frozen_layers)
        Trainer(task, settings).run(directory)
    if workers.rank() == 0:
        (directory / ENCODER_FILE).write_bytes(encoder_to_onnx(network.cpu()))


def _train_output_layer(task: SecondPassTask, network: WindowEncoder, settings: SecondPassSettings) -> None:
    schedule = replace(
        settings,
        steps=settings.output_steps,
        seed=settings.seed + 1,
        learning_rate=OUTPUT_RATE,
        warmup_steps=20,
        decay_share=0.5,
    )
    network.requires_grad_(False).output.requires_grad_(True)
    for _ in Trainer(task, schedule).remaining_steps():
        pass
    network.requires_grad_(True)
