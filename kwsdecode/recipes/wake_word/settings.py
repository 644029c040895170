"""A way to train a wake-word model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kwsdecode.errors import require
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.train.settings import NetworkSettings, Schedule

DomainMethod = Literal["none", "emb1", "emb2", "coral1", "coral2", "coral3", "coral4", "coral5", "mtl"]


@dataclass(frozen=True)
class WakeSettings(Schedule):
    name: str = ""
    system: Literal["lfmmi", "cnn"] = "lfmmi"
    network: NetworkSettings = field(default_factory=NetworkSettings)
    units: int = 4  # of each keyword, and in LF-MMI of the filler
    domains: tuple[int, ...] = (0, 1, 2)  # to train on, counting from the nearest
    domain_method: DomainMethod = "none"
    domain_weight: float = 1.0  # of CORAL's or MTL's loss
    frame_weight: float = 1.0  # of the system's own loss
    confidence_weight: float = 0.0  # of a loss on each word's confidence, which is what the cnn system is scored by
    teacher_weight: float = 0.0  # of a head that learns the bundled model's phone posteriors, and is then dropped
    word_weight: float = 0.0  # and of one that tells the corpus's other words apart, if they have labels
    init: str | None = None  # carry on from the method of this file name, or from a state.npz
    baseline: str | None = None  # the name of the method to compare with
    augment: AugmentSettings = field(default_factory=AugmentSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.network.is_tdnn or self.domain_method == "none", "a domain-aware method needs a tdnn or a tdnnf")
        require(self.system == "cnn" or not self.confidence_weight, "'confidence_weight' is for the cnn system")
        require(1 <= self.units <= 20, "setting 'units' must be from 1 to 20")
        require(bool(self.domains) and min(self.domains) >= 0, "setting 'domains' lists numbers from 0")
        require(self.domain_method == "none" or len(self.domains) == 3, "a domain-aware method needs three domains")


@dataclass(frozen=True)
class WakeData:
    task: Path
    rooms: Path
    noise: tuple[Path, ...]
    tests: Path
