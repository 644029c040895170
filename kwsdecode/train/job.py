"""Training an acoustic model as a stage: files in, weights out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kwsdecode.errors import require
from kwsdecode.graph.phone_lm import LM_FILE, PhoneLm
from kwsdecode.lang.units import Units
from kwsdecode.stage import run_stage
from kwsdecode.train.settings import TrainSettings


@dataclass(frozen=True)
class TrainingData:
    lang: Path
    lm: Path
    speech: Sequence[Path]
    noise: Sequence[Path]
    alignments: Sequence[Path]
    impulses: Sequence[Path] = ()


def train_stage(data: TrainingData, settings: TrainSettings, output: Path, init: Path | None = None) -> None:
    def build(directory: Path) -> None:
        import torch  # only now, so that a finished stage is passed over quickly

        from kwsdecode.corpora.store import load_utterances, some_hours
        from kwsdecode.train import workers
        from kwsdecode.train.acoustic_task import AcousticTask
        from kwsdecode.train.checkpoint import TrainedModel
        from kwsdecode.train.objectives import topology_for
        from kwsdecode.train.trainer import Trainer

        units, lm = Units.load(data.lang), PhoneLm.load(data.lm / LM_FILE)
        require(lm.next_state.shape[1] == len(units.names), f"{data.lm} was made for other units than {data.lang}")
        torch.manual_seed(settings.seed)
        topology = topology_for(settings.objective, lm)
        model = TrainedModel.new(settings.network, settings.objective, units.names, topology.tying)
        if init:
            earlier = TrainedModel.load(init, units.names)
            same = (earlier.shape, earlier.topology) == (model.shape, model.topology)
            require(same, f"{init} has another network or objective than these settings")
            model.network = earlier.network
        utterances = load_utterances(data.speech, units, data.alignments)
        if settings.hours:
            utterances = some_hours(utterances, settings.hours)
        with workers.joined():
            Trainer(AcousticTask(model, lm, utterances, data.noise, settings, data.impulses), settings).run(directory)

    inputs = [data.lang, data.lm, *data.speech, *data.noise, *filter(None, [init]), *data.alignments, *data.impulses]
    run_stage(output, asdict(settings), inputs, build)
