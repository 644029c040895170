"""Everything that a training run can be told. The default network is that of the bundled model."""

from dataclasses import dataclass, field
from typing import Literal

from kwsdecode.errors import require
from kwsdecode.simulate.scenes import AugmentSettings


@dataclass(frozen=True)
class NetworkSettings:
    kind: Literal["tdnnf", "tdnn", "cnn", "crnn", "conformer"] = "tdnnf"
    layers: int = 12
    width: int = 384
    bottleneck: int = 96
    lookahead_layers: int = 6  # each looks one 30 ms frame ahead
    output_width: int = 192

    def __post_init__(self) -> None:
        require(min(self.layers, self.width, self.bottleneck, self.output_width) > 0, "network sizes must be positive")
        fits = 0 <= self.lookahead_layers <= (self.layers if self.is_tdnn else self.lookahead_layers)
        require(fits, "network.lookahead_layers must be from 0 to network.layers")
        require(self.kind != "conformer" or not self.width % 4, "a Conformer's network.width must be a multiple of 4")

    @property
    def is_tdnn(self) -> bool:
        return self.kind in ("tdnnf", "tdnn")


@dataclass(frozen=True)
class ObjectiveSettings:
    kind: Literal["lfmmi", "ctc"] = "lfmmi"
    backend: Literal["numba", "k2"] = "numba"
    leaky_hmm: float = 0.1
    output_l2: float = 5e-5
    cross_entropy: float = 0.2
    pdfs: int | None = None  # tie left biphones to this many; by default, monophones

    def __post_init__(self) -> None:
        require(min(self.leaky_hmm, self.output_l2, self.cross_entropy) >= 0, "objective weights cannot be negative")
        require(self.pdfs is None or self.kind == "lfmmi", "objective.pdfs needs objective.kind=lfmmi")
        leaks = self.kind == "lfmmi" and self.leaky_hmm > 0
        require(self.backend != "k2" or not leaks, "k2's intersection has no leaky HMM; set objective.leaky_hmm=0")

    @property
    def topology(self) -> Literal["chain", "ctc"]:
        return "chain" if self.kind == "lfmmi" else "ctc"


@dataclass(frozen=True)
class Schedule:
    """For any task."""

    steps: int = 2000
    batch_seconds: float = 140.0
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    warmup_steps: int = 50
    decay_share: float = 0.6  # the rate falls in a straight line over this last part of the run
    average_share: float = 0.03  # the final weights are the mean over this last part
    seed: int = 0
    loaders: int = 0  # processes that make batches ahead, for a GPU; they do not change the result

    def __post_init__(self) -> None:
        for name in ("steps", "batch_seconds", "learning_rate", "warmup_steps", "decay_share"):
            require(getattr(self, name) > 0, f"setting '{name}' must be positive")
        for name in ("weight_decay", "average_share", "seed", "loaders"):
            require(getattr(self, name) >= 0, f"setting '{name}' cannot be negative")


@dataclass(frozen=True)
class TrainSettings(Schedule):
    network: NetworkSettings = field(default_factory=NetworkSettings)
    objective: ObjectiveSettings = field(default_factory=ObjectiveSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    hours: float | None = None  # train on only this much of the speech
    # A flat start in noise never finds the alignment. These first steps get clean, short speech, and the
    # augmentation comes in over twice as many more.
    easy_steps: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hours is None or self.hours > 0, "setting 'hours' must be positive")
        require(self.easy_steps >= 0, "setting 'easy_steps' cannot be negative")
