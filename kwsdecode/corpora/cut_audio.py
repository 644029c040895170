"""The samples of Lhotse cuts, without running a manifest's shell commands unless that is allowed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from lhotse import Recording
from lhotse.cut import MixedCut

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.decoder_commands import plain_decoding
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.manifests import entry_sources
from kwsdecode.audio.source import Source
from kwsdecode.corpora.rows import sound_info
from kwsdecode.errors import require


def refuse_shell_commands(cuts: Iterable[Any]) -> None:
    """Raises an error if reading any of these cuts would need a shell."""
    for cut in cuts:
        for stored in (stored for recording in _recordings(cut) for stored in recording.sources):
            if stored.type == "command":
                needs_shell = _has_transforms(cut) or not plain_decoding(stored.source)
            else:
                needs_shell = isinstance(stored.source, str) and stored.source.startswith("pipe:")
            require(not needs_shell, f"'{cut.id}' is a shell command; if you trust its list, give --allow-commands")


class CutReader:
    """Lhotse reads plain files and applies transforms. Our own readers do commands, archives and other formats."""

    def __init__(self, manifest: Path) -> None:
        self._manifest = manifest
        self._decoded: dict[Source, np.ndarray] = {}  # the last recording, since its segments come in a row

    def read(self, cut: Any) -> np.ndarray:
        """The cut's first channel, as floats at SAMPLE_RATE."""
        if _has_transforms(cut) or all(map(_lhotse_reads, _recordings(cut))):
            samples = cut.load_audio()[0]
            is_ready = cut.sampling_rate == SAMPLE_RATE
            return samples if is_ready else soxr.resample(samples, cut.sampling_rate, SAMPLE_RATE, "MQ")
        source = next(entry_sources(cut.to_dict(), self._manifest))
        if source.tracks:
            return read_audio(source)
        whole = replace(source, listed_as=cut.recording_id, start=0.0, duration=None)
        if whole not in self._decoded:
            self._decoded = {whole: read_audio(whole)}
        return self._decoded[whole][round(cut.start * SAMPLE_RATE) : round(cut.end * SAMPLE_RATE)]


def _recordings(cut: Any) -> Iterator[Recording]:
    if isinstance(cut, MixedCut):
        for track in cut.tracks:
            yield from _recordings(track.cut)
    elif recording := getattr(cut, "recording", None):
        yield recording


def _has_transforms(cut: Any) -> bool:
    """Apart from resampling, which is done to everything."""
    transforms = [each for recording in _recordings(cut) for each in recording.to_dict().get("transforms") or ()]
    return any(each["name"] != "Resample" for each in transforms) or (
        isinstance(cut, MixedCut) and bool(cut.transforms)
    )


def _lhotse_reads(recording: Recording) -> bool:
    """Whether it can do so with no other program. For SPHERE it would run sph2pipe."""
    for stored in recording.sources:
        if stored.type == "command":
            return False
        if stored.type == "file" and (not (audio := sound_info(stored.source)) or audio.format == "NIST"):
            return False
    return True
