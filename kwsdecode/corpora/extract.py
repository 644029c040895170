"""Decode a manifest's audio once, into shards that training maps into memory."""

import logging
from pathlib import Path

import numpy as np
import soxr
from lhotse import CutSet
from lhotse.audio import AudioLoadingError, DurationMismatchError

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import speech_span
from kwsdecode.corpora.store import CLIPS_PER_SHARD, write_shard
from kwsdecode.errors import InputError
from kwsdecode.parallel import Pool
from kwsdecode.storage import read_jsonl

MARGIN_SECONDS = 0.25
log = logging.getLogger(__name__)


def extract_speech(manifest: Path, directory: Path, pool: Pool) -> None:
    """Shards that a killed run finished are kept."""
    cuts = list(CutSet.from_file(manifest))
    shards = {
        f"{first // CLIPS_PER_SHARD:05d}": cuts[first : first + CLIPS_PER_SHARD]
        for first in range(0, len(cuts), CLIPS_PER_SHARD)
    }
    pending = [(name, shard) for name, shard in shards.items() if not (directory / f"{name}.jsonl").exists()]
    list(pool.map(_write_shard, directory, pending))
    kept = sum(len(read_jsonl(directory / f"{name}.jsonl")) for name in shards)
    if not kept:
        raise InputError(f"{manifest}: no usable utterance: all are silent or unreadable")
    log.info("%s: stored %d of %d utterances", manifest, kept, len(cuts))


def _write_shard(directory: Path, shard: tuple[str, list]) -> None:
    name, cuts = shard
    clips = []
    for cut in cuts:
        try:
            samples = cut.load_audio()[0]
        except (AudioLoadingError, DurationMismatchError, ValueError, OSError) as error:
            log.warning("skipped %s: %s", cut.id, str(error).splitlines()[0])
            continue
        if cut.sampling_rate != SAMPLE_RATE:
            samples = soxr.resample(samples, cut.sampling_rate, SAMPLE_RATE, "MQ")
        samples = samples[kept := speech_span(samples, MARGIN_SECONDS)]  # training adds pauses of its own
        peak = np.abs(samples).max(initial=0)
        if not 0 < peak < np.inf:
            log.warning("skipped %s: its audio is silent or not finite", cut.id)
            continue
        supervision = cut.supervisions[0]
        speaker = supervision.speaker or cut.id
        place = {
            "recording": cut.recording_id,
            "at": cut.start + kept.start / SAMPLE_RATE,
            "of": cut.recording.duration,
        }
        about = {"id": cut.id, "speaker": speaker, "language": supervision.language, "text": supervision.text}
        clips.append((about | {"place": place}, np.rint(samples * (32767 / peak)).astype(np.int16)))
    write_shard(clips, directory / name)
