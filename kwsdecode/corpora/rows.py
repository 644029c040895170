"""Utterances as a corpus lists them, checked against their audio and turned into Lhotse cuts."""

import logging
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import soundfile
from lhotse import AudioSource, MonoCut, Recording, SupervisionSegment

from kwsdecode.audio.readers import decode
from kwsdecode.audio.source import Source
from kwsdecode.errors import InputError, require
from kwsdecode.lang.text import without_tags

PLACE_FIELD = "kwsdecode_place"  # of a supervision: what CTM should say of it, where the cut alone does not tell
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    id: str
    audio: Path | Source
    text: str
    speaker: str
    start: float = 0.0
    end: float | None = None
    language: str | None = None


def cuts_of(rows: Iterable[Row], skipped: Counter[str]) -> Iterator[MonoCut]:
    """A cut for each usable row. The others are counted in `skipped`, by reason."""
    recordings: dict[Source, Recording | None] = {}
    for row in rows:
        source = Source.of(row.audio)
        text = without_tags(row.text)
        if not text.strip():
            skipped["with no transcript"] += 1
            continue
        if source.kind != "command" and not Path(source.location).is_file():
            skipped["whose audio file is missing"] += 1
            continue
        whole = replace(source, channels=None, numbers=None)
        if whole not in recordings:
            recordings[whole] = _recording(whole, source.listed_as or row.id)
        recording = recordings[whole]
        if recording is None:
            skipped["whose audio is unreadable"] += 1
            continue
        channel = source.picked_channels(recording.num_channels)[0]
        end = recording.duration if row.end is None else min(row.end, recording.duration)
        duration = round(end - row.start, 6)
        if duration <= 0 or row.start < 0 or channel >= recording.num_channels:
            skipped["that are empty or lie outside their recording"] += 1
            continue
        supervision = SupervisionSegment(
            row.id, recording.id, 0, duration, channel, text=text, speaker=row.speaker, language=row.language
        )
        if source.numbers:
            supervision.custom = {
                PLACE_FIELD: {"recording": source.listed_file or recording.id, "channel": source.numbers[0]}
            }
        yield MonoCut(row.id, row.start, duration, channel, supervisions=[supervision], recording=recording)


def _recording(source: Source, name: str) -> Recording | None:
    """None, after a warning, if the audio cannot be read."""
    try:
        rate, channels, samples = _measure(source)
    except (InputError, OSError) as error:
        log.warning("%s: %s", source.name, error)
        return None
    path = str(Path(source.location).resolve())
    if source.kind == "command":
        stored = AudioSource("command", list(range(channels)), source.location)
    elif source.is_mono and channels > 1:  # a manifest can ask for a mix of channels only by a command
        stored = AudioSource("command", [0], f"sox {shlex.quote(path)} -t wav -c 1 -")
    else:
        offset = "" if source.archive_offset is None else f":{source.archive_offset}"
        stored = AudioSource("file", list(range(channels)), path + offset)
    return Recording(name, [stored], rate, samples, samples / rate)


def _measure(source: Source) -> tuple[int, int, int]:
    """The sample rate, channels and length. Audio whose header libsndfile cannot read is decoded to find them."""
    if source.kind == "file" and source.archive_offset is None and (audio := sound_info(source.location)):
        return audio.samplerate, audio.channels, audio.frames
    rate = channels = 0
    seconds = 0.0
    for rate, block in decode(source):
        channels = block.shape[1]
        seconds += len(block) / rate
    require(seconds > 0, "it holds no audio")
    return rate, channels, round(seconds * rate)


def sound_info(path: str) -> "soundfile._SoundFileInfo | None":
    """What libsndfile, and so Lhotse, knows of a file, or None if it cannot read it."""
    try:
        return soundfile.info(path)
    except (soundfile.LibsndfileError, TypeError):  # the second for a headerless .raw file
        return None
