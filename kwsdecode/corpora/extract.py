"""Decode a manifest's audio once, into shards that training maps into memory."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from lhotse import CutSet
from lhotse.audio import AudioLoadingError, DurationMismatchError

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import speech_span
from kwsdecode.corpora.cut_audio import CutReader, refuse_shell_commands
from kwsdecode.corpora.rows import PLACE_FIELD
from kwsdecode.corpora.store import CLIPS_PER_SHARD, write_shard
from kwsdecode.errors import InputError
from kwsdecode.parallel import Pool
from kwsdecode.storage import read_jsonl

MARGIN_SECONDS = 0.25
log = logging.getLogger(__name__)


def extract_speech(manifest: Path, directory: Path, pool: Pool, allow_commands: bool = False) -> None:
    """Shards that a killed run finished are kept."""
    cuts = list(CutSet.from_file(manifest))
    if not allow_commands:
        refuse_shell_commands(cuts)
    shards = {
        f"{first // CLIPS_PER_SHARD:05d}": cuts[first : first + CLIPS_PER_SHARD]
        for first in range(0, len(cuts), CLIPS_PER_SHARD)
    }
    pending = [(name, shard) for name, shard in shards.items() if not (directory / f"{name}.jsonl").exists()]
    list(pool.map(partial(_write_shard, manifest.absolute()), directory, pending))
    kept = sum(len(read_jsonl(directory / f"{name}.jsonl")) for name in shards)
    if not kept:
        raise InputError(f"{manifest}: no usable utterance: all are silent or unreadable")
    log.info("%s: stored %d of %d utterances", manifest, kept, len(cuts))


def _write_shard(manifest: Path, directory: Path, shard: tuple[str, list]) -> None:
    name, cuts = shard
    reader = CutReader(manifest)
    clips = []
    for cut in cuts:
        try:
            samples = reader.read(cut)
        except (AudioLoadingError, DurationMismatchError, ValueError, OSError) as error:
            log.warning("skipped %s: %s", cut.id, str(error).splitlines()[0])
            continue
        kept = speech_span(samples, MARGIN_SECONDS)  # training adds pauses of its own
        samples = samples[kept]
        peak = np.abs(samples).max(initial=0)
        if not 0 < peak < np.inf:
            log.warning("skipped %s: its audio is silent or not finite", cut.id)
            continue
        supervision = cut.supervisions[0]
        speaker = supervision.speaker or cut.id
        place = _place(cut, kept.start / SAMPLE_RATE)
        about = {"id": cut.id, "speaker": speaker, "language": supervision.language, "text": supervision.text}
        clips.append((about | {"place": place}, np.rint(samples * (32767 / peak)).astype(np.int16)))
    write_shard(clips, directory / name)


def _place(cut: Any, trimmed_seconds: float) -> dict[str, Any]:
    """Where the stored samples were: the recording, their time `at` in it, its length `of`, and any channel but 1."""
    if getattr(cut, "recording", None):
        channel = min(cut.channel) if isinstance(cut.channel, list) else cut.channel
        place = {"recording": cut.recording_id, "at": cut.start, "of": cut.recording.duration, "channel": channel + 1}
    else:
        place = {"recording": cut.id, "at": 0.0, "of": cut.duration, "channel": 1}
    place |= (cut.supervisions[0].custom or {}).get(PLACE_FIELD, {})
    place["at"] += trimmed_seconds
    if place["channel"] == 1:
        del place["channel"]
    return place
