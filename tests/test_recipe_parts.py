"""What the research recipes share: the driver, the audio store, and carrying on from stored weights."""

import json
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from kwsdecode import InputError
from kwsdecode.corpora import store
from kwsdecode.recipes.compare import Comparison
from kwsdecode.recipes.weights import start_from
from kwsdecode.scoring.report import result_row, write_results
from kwsdecode.train.task import STATE_FILE, save_state


@dataclass(frozen=True)
class Settings:
    name: str = ""
    steps: int = 0
    init: str | None = None


def test_a_method_is_trained_after_its_init_and_again_only_when_that_changes(tmp_path):
    (tmp_path / "conf").mkdir()
    for name, text in {"common": "steps: 1", "a": "init: b", "b": "steps: 10", "c": ""}.items():
        (tmp_path / f"conf/{name}.yaml").write_text(text)
    args = Namespace(methods=[tmp_path / "conf"], set=[], command="x", jobs=1, scheduler=None, output=tmp_path / "exp")

    def steps_of(_data, _settings, trained):
        return int((trained / "steps").read_text())

    def report(measured, command, directory):
        write_results([result_row(name, "", {"steps": steps}, command) for name, steps in measured.items()], directory)

    def compare():
        order = []

        def train(_, settings, directory):
            order.append(settings.name)
            earlier = steps_of(None, None, directory.with_name(settings.init)) if settings.init else 0
            (directory / "steps").write_text(str(earlier + settings.steps))

        comparison = Comparison(args, Settings, None)
        comparison.train(train, [])
        comparison.test(steps_of, [])
        comparison.report(report)
        rows = json.loads((tmp_path / "exp/report/results.json").read_text())["rows"]
        return order, [row["metrics"]["steps"] for row in rows]

    assert compare() == (["b", "c", "a"], [11, 10, 1])
    (tmp_path / "conf/b.yaml").write_text("steps: 20")
    assert compare() == (["b", "a"], [21, 20, 1])


def test_a_store_gives_back_each_clip_with_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "CLIPS_PER_SHARD", 2)
    clips = [({"label": str(length)}, np.arange(length, dtype=np.int16)) for length in (3, 0, 5, 1, 2)]
    store.write_store(iter(clips), tmp_path)
    found = [(row["label"], samples.tolist()) for _, row, samples in store.stored_rows(tmp_path)]
    assert found == [(row["label"], samples.tolist()) for row, samples in clips]
    assert len(store.shard_indexes(tmp_path)) == 3


@pytest.mark.parametrize("by_path", [False, True])
def test_init_names_a_method_or_a_file(tmp_path, by_path):
    earlier, network = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    save_state(earlier, tmp_path / "first")
    init = str(tmp_path / "first" / STATE_FILE) if by_path else "first"
    start_from(network, init, tmp_path / "second.partial" / STATE_FILE, skip=("bias",))
    assert network.weight.equal(earlier.weight) and not network.bias.equal(earlier.bias)
    with pytest.raises(InputError, match="another network"):
        start_from(torch.nn.Linear(4, 2), init, tmp_path / "second.partial" / STATE_FILE)
