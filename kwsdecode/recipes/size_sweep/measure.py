"""Export each trained point, and measure its size, accuracy and speed."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.decode.spotter import Spotter
from kwsdecode.graph.phone_lm import FILLER_FILE, PhoneLm
from kwsdecode.lang.units import Units
from kwsdecode.parallel import Pool
from kwsdecode.recipes.compare import METRICS_FILE, read_metrics
from kwsdecode.recipes.size_sweep.grid import Point
from kwsdecode.runtime.bundle import NETWORK_FILE, Model
from kwsdecode.runtime.onnx_network import ONNX_FILE
from kwsdecode.scoring.det import measure
from kwsdecode.scoring.phone_errors import phone_error_percent
from kwsdecode.scoring.test_set import TestSet, decode_test_set, read_trials
from kwsdecode.settings import from_dict
from kwsdecode.stage import run_stage
from kwsdecode.storage import write_json
from kwsdecode.tuning.timing import times_real_time

MAX_PHONE_UTTERANCES = 300
TIMED_KEYWORDS = 4
TIMED_SECONDS = 60
TIMED_ROUNDS = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepData:
    points: Path  # the folder that `sweep` filled
    lang: Path
    lm: Path
    test_set: Path
    speech: Sequence[Path]  # held out, for the phone error rate


def measure_points(points: Sequence[Point], data: SweepData, pool: Pool) -> dict[tuple[str, str], dict[str, Any]]:
    """Metrics by point and precision. Speed is timed here, one model at a time, so that no other task disturbs it."""
    precisions = {True: ("int8", "float"), False: ("float",)}  # only a TDNN has an int8 form
    models = [(point, precision) for point in points for precision in precisions[point.training.network.is_tdnn]]
    measured = {}
    for (point, precision), folder in zip(models, pool.map(_measure_accuracy, data, models), strict=True):
        measured[point.name, precision] = folder
        log.info("measured %d of %d: %s, %s", len(measured), len(models), point.name, precision)
    speeds = _speeds([folder / "model" for folder in measured.values()], TestSet.read(data.test_set))
    return {
        names: read_metrics(folder / "test") | {"audio s per CPU s": speed}
        for (names, folder), speed in zip(measured.items(), speeds, strict=True)
    }


def _measure_accuracy(data: SweepData, which: tuple[Point, str]) -> Path:
    point, precision = which
    weights = data.points / point.folder / "train"
    folder = data.points / point.folder / precision
    decoding = asdict(from_dict(DecodeSettings, point.decoding, "decoding."))

    def export(directory: Path) -> None:
        from kwsdecode.train.bundle.export import float_network, int8_network
        from kwsdecode.train.checkpoint import TrainedModel

        units = Units.load(data.lang)
        trained = TrainedModel.load(weights, units.names)
        network = int8_network(trained) if precision == "int8" else float_network(trained)
        Model(units, trained.topology, network, PhoneLm.load(data.lm / FILLER_FILE), decoding).save(directory)

    def test(directory: Path) -> None:
        from kwsdecode.audio.levels import at_level
        from kwsdecode.corpora.align import ALIGNMENT_RMS
        from kwsdecode.corpora.store import load_utterances

        model = Model.load(folder / "model")
        decode_test_set(model, {}, data.test_set, point.name, Pool(), directory)
        (trials,) = read_trials(directory, by_style=False).values()
        utterances = load_utterances(data.speech, model.units)
        some = utterances[:: -(-len(utterances) // MAX_PHONE_UTTERANCES)]
        phone_errors = phone_error_percent(model, ((at_level(u.samples, ALIGNMENT_RMS), u.spellings) for u in some))
        stored = folder / "model" / (NETWORK_FILE if precision == "int8" else ONNX_FILE)
        metrics = {
            "parameters": model.network.parameters,
            "pdfs": model.topology.num_pdfs,
            "MB": round(stored.stat().st_size / 1e6, 3),
            "phone errors %": round(phone_errors, 2),
        }
        write_json(directory / METRICS_FILE, metrics | measure(trials, [1]))

    run_stage(folder / "model", decoding, [weights, data.lang, data.lm], export)
    run_stage(folder / "test", {}, [folder / "model", data.test_set, *data.speech], test)
    return folder


def _speeds(models: Sequence[Path], test_set: TestSet) -> list[int]:
    """Each model's best speed in a few rounds. The models take turns, so that a busy moment spoils none."""
    spotters = [Spotter(test_set.keywords[:TIMED_KEYWORDS], model=model) for model in models]
    samples = read_audio(test_set.recordings[0])[: TIMED_SECONDS * SAMPLE_RATE]
    rounds = [[times_real_time(spotter, samples) for spotter in spotters] for _ in range(TIMED_ROUNDS)]
    return [round(max(speeds)) for speeds in zip(*rounds, strict=True)]
