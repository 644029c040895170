"""An aligner for a language with no model and no lexicon, learnt from the very speech that it is to align."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from kwsdecode.corpora.store import stored_rows
from kwsdecode.decode.settings import DecodeSettings
from kwsdecode.graph.phone_lm import FILLER_FILE, PhoneLm
from kwsdecode.lang.build import build_letter_units
from kwsdecode.lang.units import Units
from kwsdecode.runtime.bundle import Model
from kwsdecode.stage import run_stage
from kwsdecode.train.bundle.export import export_model
from kwsdecode.train.bundle.phone_lms import write_phone_lms
from kwsdecode.train.checkpoint import TrainedModel
from kwsdecode.train.job import TrainingData, train_stage
from kwsdecode.train.settings import TrainSettings


def train_aligner(speech: Sequence[Path], settings: TrainSettings, directory: Path) -> Model:
    """Each step is a stage inside `directory`, so a killed run resumes. The bundle is left in `model`."""
    lang, lm, weights, bundle = (directory / name for name in ("lang", "lm", "train", "model"))
    texts = (row["text"] for folder in speech for _, row, _ in stored_rows(folder))
    run_stage(lang, {}, speech, lambda folder: build_letter_units(texts, folder))
    run_stage(lm, {}, [lang], lambda folder: write_phone_lms(speech, lang, 2, folder))
    train_stage(TrainingData(lang, lm, speech, [], []), settings, weights)
    units, filler = Units.load(lang), PhoneLm.load(lm / FILLER_FILE)
    model = export_model(TrainedModel.load(weights, units.names), units, filler, asdict(DecodeSettings()))
    run_stage(bundle, {}, [weights], model.save)
    return model
