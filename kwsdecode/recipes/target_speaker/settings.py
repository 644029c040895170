"""Ways to train a voice model, a front end and a diariser, and the data that all three use."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kwsdecode.errors import require
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.train.settings import Schedule


@dataclass(frozen=True)
class TalkerData:
    """Speech is in folders from `features`."""

    speech: tuple[Path, ...]
    test: tuple[Path, ...]
    alignments: tuple[Path, ...]
    noise: tuple[Path, ...]

    @property
    def inputs(self) -> list[Path]:
        return [*self.speech, *self.alignments, *self.noise]


@dataclass(frozen=True)
class DiariserData:
    talkers: TalkerData
    voice_model: Path


@dataclass(frozen=True)
class FrontEndData(DiariserData):
    keywords: tuple[str, ...]
    model: Path | None  # the detector's


@dataclass(frozen=True)
class TcnSettings:
    width: int = 224
    bottleneck: int = 64
    dilations: tuple[int, ...] = (1, 2, 4, 8, 16)  # a block for each

    def __post_init__(self) -> None:
        require(bool(self.dilations), "network.dilations needs a number for each block")
        require(min(self.width, self.bottleneck, *self.dilations) > 0, "network sizes must be positive")


@dataclass(frozen=True)
class TalkerSettings(Schedule):
    name: str = ""
    network: TcnSettings = field(default_factory=TcnSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    init: str | None = None  # carry on from the method of this file name, or from an .onnx file


@dataclass(frozen=True)
class VoiceSettings(TalkerSettings):
    size: int = 128  # of an embedding
    margin: float = 0.15  # taken from the right speaker's cosine
    crop_seconds: tuple[float, ...] = (0.48, 0.72, 0.72, 0.96, 1.44)  # each batch takes one

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size > 0 and min(self.crop_seconds, default=0) >= 0.1, "size and crop_seconds are too small")


@dataclass(frozen=True)
class FrontEndSettings(TalkerSettings):
    keep: Literal["voice", "keywords", "words", "everything"] = "voice"  # the last is no front end at all
    windows: tuple[int, ...] = (40, 160, 320)  # in samples, an encoder for each, which moves by half of it
    phonetic: bool = False  # begin with the bundled acoustic model's layers, and work at its 30 ms frames
    learnt_encoders: bool = True  # or else they stay Fourier transforms
    lookahead_blocks: int = 4  # the first ones, each by its dilation
    scale_weights: tuple[float, ...] = (0.05, 0.1, 0.3)  # of each encoder's own SI-SDR
    speaker_weight: float = 0.5  # of the speaker cross-entropy
    keyword_weight: float = 1.0  # of the cross-entropy of which keyword is being said, if it keeps keywords
    peak_weight: float = 0.0  # of a loss on each keyword's surest moment in an example, which is what the gate goes by
    near_miss_share: float = 0.0  # of both talkers' other speech, that is around a word which sounds like a keyword
    detector_weight: float = 0.0  # of the detector's posteriors on the output, against those on clean speech
    detector_share: float = 1.0  # of the steps, the last, that have that loss, which doubles their cost
    gate_rate: float = 1.0  # the times an hour that other speech may pass for each keyword, if it keeps keywords
    gate_hours: float = 4.0  # of held-out mixtures that this is set on

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = bool(self.windows) and all(w > 0 and not w % 2 and not self.windows[-1] % w for w in self.windows)
        require(fits, "each of 'windows' must be even, and divide the last")
        require(not self.phonetic or self.windows[-1] == 320, "'phonetic' needs 320 as the last of 'windows'")
        require(len(self.scale_weights) == len(self.windows), "'scale_weights' needs a number for each window")
        require(min(self.gate_rate, self.gate_hours) > 0, "settings 'gate_rate' and 'gate_hours' must be positive")
        require(self.lookahead_blocks >= 0, "setting 'lookahead_blocks' cannot be negative")


@dataclass(frozen=True)
class DiariserSettings(TalkerSettings):
    similarity: Literal["cosine", "dot", "sigma-dot", "threshold"] = "sigma-dot"  # the last is the untrained baseline
    text: bool = False  # also learn who says each word of a transcript
