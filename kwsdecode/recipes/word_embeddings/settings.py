"""A method of word embedding: an objective, and what it is trained on."""

from dataclasses import dataclass, field
from typing import Literal

from kwsdecode.errors import require
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.train.settings import Schedule

ObjectiveName = Literal["downsample", "autoencoder", "classifier", "triplet", "multiview", "frames", "components"]


@dataclass(frozen=True)
class EmbeddingSettings(Schedule):
    name: str = ""
    objective: ObjectiveName = "triplet"
    input: Literal["filterbank", "model"] = "filterbank"  # the second is the acoustic model's outputs, frozen
    languages: tuple[str, ...] = ()  # by default, all that are not held out
    padding: Literal["silence", "context", "both"] = "silence"
    width: int = 128
    dimensions: int = 128
    margin: float = 0.4  # triplet, multiview
    phonetic_weight: float = 0.0  # triplet: of frame-level cross-entropy on a lower layer
    positives: Literal["word", "stem"] = "word"  # triplet
    edit_distance_weight: float = 0.0  # triplet
    terms: tuple[int, ...] = (0, 2)  # multiview: which of obj0 to obj3
    vocabulary: int = 1000  # classifier
    temperature: float = 0.1  # frames
    augment: AugmentSettings = field(default_factory=AugmentSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(min(self.width, self.dimensions, self.vocabulary, self.temperature) > 0, "sizes must be positive")
        require(bool(self.terms) and set(self.terms) <= {0, 1, 2, 3}, "setting 'terms' lists some of 0, 1, 2 and 3")
        require(self.batch_seconds >= 4, "a batch needs at least two pairs of one-second clips")
        require(self.objective != "components" or self.input == "model", "objective 'components' needs input 'model'")

    @property
    def is_framewise(self) -> bool:
        """Whether it embeds each frame, for DTW, and not each second."""
        return self.objective in ("frames", "components")
