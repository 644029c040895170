"""Corpora in their publishers' layouts to Lhotse cuts, with one transcribed utterance in each cut."""

import csv
import io
import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lhotse import CutSet, MonoCut, RecordingSet, SupervisionSegment, SupervisionSet, load_manifest
from lhotse.cut import MixedCut

from kwsdecode.audio.files import audio_files_in
from kwsdecode.audio.kaldi import read_wav_scp
from kwsdecode.audio.lists import refuse_commands
from kwsdecode.audio.source import Source
from kwsdecode.corpora.rows import PLACE_FIELD, Row, cuts_of
from kwsdecode.errors import InputError
from kwsdecode.lang.text import without_tags
from kwsdecode.storage import files_below, read_jsonl, read_table, read_text

LABELS_FILE = "labels.jsonl"
LEAST_LABEL_CONFIDENCE = 0.6
SEGMENT_CHANNELS = {"A": "0", "B": "1"}  # Kaldi counts them from 0
log = logging.getLogger(__name__)


def read_corpus(source: Path, allow_commands: bool = False) -> CutSet:
    """LibriSpeech, Common Voice, a Kaldi data directory, Lhotse manifests, audio beside texts, or `label`'s output."""
    skipped: Counter[str] = Counter()
    if not source.exists():
        raise InputError(f"{source}: no such corpus")
    if (source / LABELS_FILE).exists():
        cuts = list(cuts_of(_label_rows(source / LABELS_FILE, skipped), skipped))
    elif source.is_file() or any(source.glob("*supervisions*.json*")) or any(source.glob("*cuts*.json*")):
        cuts = list(_lhotse_cuts(source, skipped))
    elif (source / "wav.scp").exists():
        cuts = list(cuts_of(_kaldi_rows(source, skipped, allow_commands), skipped))
    elif (source / "validated.tsv").exists():
        cuts = list(cuts_of(_common_voice_rows(source), skipped))
    elif any(map(_is_transcript, files_below(source, _is_transcript))):
        cuts = list(cuts_of(_librispeech_rows(source), skipped))
    elif any(row.text for row in _paired_rows(source)):
        cuts = list(cuts_of(_paired_rows(source), skipped))
    else:
        layouts = "wav.scp, validated.tsv, *.trans.txt, Lhotse manifest, or audio file with a .txt or .lab of its name"
        raise InputError(f"{source}: not a corpus: found no {layouts}")
    reasons = "; ".join(f"{count} {reason}" for reason, count in skipped.items())
    if not cuts:
        raise InputError(f"{source}: no usable utterance" + (f" ({reasons})" if reasons else ""))
    hours = sum(cut.duration for cut in cuts) / 3600
    log.info("%s: %d utterances, %.2f hours%s", source, len(cuts), hours, f"; skipped {reasons}" if reasons else "")
    return CutSet.from_cuts(cuts)


def _is_transcript(path: Path) -> bool:
    return path.match("[!.]*.trans.txt")  # not the ._ files that macOS leaves


def _librispeech_rows(folder: Path) -> Iterator[Row]:
    for transcript in files_below(folder, _is_transcript):
        for name, text in read_table(transcript).items():
            flac = transcript.with_name(f"{name}.flac")
            yield Row(name, flac if flac.exists() else flac.with_suffix(".wav"), text, name.split("-")[0])


def _common_voice_rows(folder: Path) -> Iterator[Row]:
    table = folder / "validated.tsv"
    reader = csv.DictReader(io.StringIO(read_text(table)), delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
    if missing := {"client_id", "path", "sentence"} - set(reader.fieldnames or ()):
        raise InputError(f"{table}: the first line lacks the tab-separated columns {', '.join(sorted(missing))}")
    for row in reader:
        audio = folder / "clips" / row["path"]
        yield Row(audio.stem, audio, row["sentence"], row["client_id"][:16], language=row.get("locale") or None)


def _paired_rows(folder: Path) -> Iterator[Row]:
    """As the Montreal Forced Aligner takes them: a subfolder is a speaker."""
    for audio in audio_files_in(folder):
        texts = (read_text(path) for path in map(audio.with_suffix, (".txt", ".lab")) if path.is_file())
        name = "_".join(audio.relative_to(folder).with_suffix("").parts)
        speaker = name if audio.parent == folder else audio.parent.name
        yield Row(name, Source(str(audio), is_mono=True), " ".join(next(texts, "").split()), speaker)


def _label_rows(path: Path, skipped: Counter[str]) -> Iterator[Row]:
    for label in read_jsonl(path):
        audio = Path(label["audio"])
        if label["confidence"] < LEAST_LABEL_CONFIDENCE:
            skipped["with an unsure label"] += 1
        elif any(character.isdigit() for character in label["text"]):
            skipped["with digits, which do not say how they were read"] += 1
        else:
            yield Row(audio.stem, audio, label["text"], audio.stem.partition("-")[0])  # as LibriSpeech names speakers


def _kaldi_rows(folder: Path, skipped: Counter[str], allow_commands: bool) -> Iterator[Row]:
    """Lhotse's own reader wants one sample rate, paths relative to the working directory, and runs pipe commands."""
    recordings = read_wav_scp(folder / "wav.scp")
    if not allow_commands:
        refuse_commands(recordings.values())
    texts = read_table(folder / "text")
    speakers = read_table(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    has_segments = (folder / "segments").exists()
    segments = read_table(folder / "segments") if has_segments else {name: f"{name} 0 -1" for name in recordings}
    for name in segments | texts:
        if name not in segments:
            skipped["with no audio listed"] += 1
            continue
        try:
            recording, start, end, channel = _segment(segments[name])
        except ValueError as error:
            expected = "a recording, a start and an end, and perhaps a channel"
            raise InputError(f"{folder / 'segments'}: '{name}' must be followed by {expected}") from error
        if recording not in recordings:
            skipped["with no audio listed"] += 1
            continue
        source = recordings[recording]
        if channel is not None and not (source.channels or source.is_mono):
            source = replace(source, channels=(channel,), numbers=source.numbers or (channel + 1,))
        yield Row(name, source, texts.get(name, ""), speakers.get(name, name), start, end)


def _segment(line: str) -> tuple[str, float, float | None, int | None]:
    """The recording, start, end and channel of a line of `segments`. An end of -1 is the recording's own."""
    recording, start, end, *rest = line.split()
    (channel,) = rest or ["-1"]
    number = int(SEGMENT_CHANNELS.get(channel.upper(), channel))
    if not math.isfinite(float(start) + float(end)):
        raise ValueError(line)
    return recording, float(start), None if float(end) < 0 else float(end), None if number < 0 else number


def _lhotse_cuts(source: Path, skipped: Counter[str]) -> Iterator[MonoCut]:
    """A file of cuts, or a folder of them, or a folder of recordings and supervisions."""
    paths = (
        [source]
        if source.is_file()
        else sorted(source.glob("*cuts*.json*")) or sorted(source.glob("*supervisions*.json*"))
    )
    for path in paths:
        manifest = _load_manifest(path)
        if isinstance(manifest, SupervisionSet):
            recordings = _load_manifest(path.with_name(path.name.replace("supervisions", "recordings")))
            if isinstance(recordings, RecordingSet):
                manifest = CutSet.from_manifests(recordings=recordings, supervisions=manifest)
        if not isinstance(manifest, CutSet):
            raise InputError(f"{path}: expected Lhotse cuts, or supervisions beside their recordings")
        skipped.update("with no transcript" for cut in manifest if not cut.supervisions)
        for cut in (utterance for whole in manifest for utterance in _utterances(whole)):
            if cut.supervisions and without_tags(cut.supervisions[0].text or "").strip():
                yield cut.map_supervisions(lambda each: each.transform_text(without_tags))
            else:
                skipped["with no transcript"] += 1


def _utterances(cut: Any) -> Iterator[Any]:
    """A cut for each supervision. A mixture is no recording, so its utterances remember where in it they were."""
    if not isinstance(cut, MixedCut):
        yield from cut.trim_to_supervisions(keep_overlapping=False)
        return
    for supervision in cut.supervisions:
        yield _trimmed_mixture(cut, supervision)


def _trimmed_mixture(cut: MixedCut, supervision: SupervisionSegment) -> Any:
    """Lhotse's own trimming loses the supervision if two tracks come from one cut."""
    start = max(0.0, supervision.start)
    place = {"recording": cut.id, "channel": 1, "at": start, "of": cut.duration}
    trimmed = cut.truncate(offset=start, duration=min(supervision.end, cut.duration) - start).with_id(supervision.id)
    trimmed = trimmed.filter_supervisions(lambda each: each.id == supervision.id)
    return trimmed.map_supervisions(lambda each: replace(each, custom={PLACE_FIELD: place}))


def _load_manifest(path: Path) -> object:
    try:
        return load_manifest(path)
    except Exception as error:  # Lhotse raises assertion, key, value and OS errors alike
        raise InputError(f"{path}: not a readable Lhotse manifest ({type(error).__name__})") from error
