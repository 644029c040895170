"""Corpora in their publishers' layouts to Lhotse cuts, with one transcribed utterance in each cut."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import soundfile
from lhotse import (
    AudioSource,
    CutSet,
    MonoCut,
    Recording,
    RecordingSet,
    SupervisionSegment,
    SupervisionSet,
    load_manifest,
)

from kwsdecode.audio.files import audio_files_in
from kwsdecode.audio.kaldi import read_wav_scp
from kwsdecode.errors import InputError
from kwsdecode.storage import read_jsonl, read_table, read_text

LABELS_FILE = "labels.jsonl"
LEAST_LABEL_CONFIDENCE = 0.6
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    """An utterance as a corpus lists it, before its audio is checked."""

    id: str
    audio: Path
    text: str
    speaker: str
    start: float = 0.0
    end: float | None = None
    language: str | None = None
    recording: str | None = None  # its id, if the corpus has utterances inside longer recordings


def read_corpus(source: Path) -> CutSet:
    """LibriSpeech, Common Voice, a Kaldi data directory, Lhotse manifests, audio beside texts, or `label`'s output."""
    skipped: Counter[str] = Counter()
    if not source.exists():
        raise InputError(f"{source}: no such corpus")
    if (source / LABELS_FILE).exists():
        cuts = list(_to_cuts(_label_rows(source / LABELS_FILE, skipped), skipped))
    elif source.is_file() or any(source.glob("*supervisions*.json*")) or any(source.glob("*cuts*.json*")):
        cuts = list(_lhotse_cuts(source, skipped))
    elif (source / "wav.scp").exists():
        cuts = list(_to_cuts(_kaldi_rows(source, skipped), skipped))
    elif (source / "validated.tsv").exists():
        cuts = list(_to_cuts(_common_voice_rows(source), skipped))
    elif any(source.rglob("*.trans.txt")):
        cuts = list(_to_cuts(_librispeech_rows(source), skipped))
    elif any(row.text for row in _paired_rows(source)):
        cuts = list(_to_cuts(_paired_rows(source), skipped))
    else:
        layouts = "wav.scp, validated.tsv, *.trans.txt, Lhotse manifest, or audio file with a .txt or .lab of its name"
        raise InputError(f"{source}: not a corpus: found no {layouts}")
    reasons = "; ".join(f"{count} {reason}" for reason, count in skipped.items())
    if not cuts:
        raise InputError(f"{source}: no usable utterance" + (f" ({reasons})" if reasons else ""))
    hours = sum(cut.duration for cut in cuts) / 3600
    log.info("%s: %d utterances, %.2f hours%s", source, len(cuts), hours, f"; skipped {reasons}" if reasons else "")
    return CutSet.from_cuts(cuts)


def _librispeech_rows(folder: Path) -> Iterator[Row]:
    for transcript in sorted(folder.rglob("[!.]*.trans.txt")):  # not the ._ files that macOS leaves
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
        yield Row(name, audio, " ".join(next(texts, "").split()), name if audio.parent == folder else audio.parent.name)


def _label_rows(path: Path, skipped: Counter[str]) -> Iterator[Row]:
    for label in read_jsonl(path):
        audio = Path(label["audio"])
        if label["confidence"] < LEAST_LABEL_CONFIDENCE:
            skipped["with an unsure label"] += 1
        elif any(character.isdigit() for character in label["text"]):
            skipped["with digits, which do not say how they were read"] += 1
        else:
            yield Row(audio.stem, audio, label["text"], audio.stem.partition("-")[0])  # as LibriSpeech names speakers


def _kaldi_rows(folder: Path, skipped: Counter[str]) -> Iterator[Row]:
    """Lhotse's own reader wants one sample rate, paths relative to the working directory, and runs pipe commands."""
    recordings, texts = read_wav_scp(folder / "wav.scp"), read_table(folder / "text")
    speakers = read_table(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    segments = (
        read_table(folder / "segments") if (folder / "segments").exists() else {n: f"{n} 0 -1" for n in recordings}
    )
    for name in segments | texts:
        try:
            recording, start, end = segments[name].split()
            source, times = recordings[recording], (float(start), None if float(end) < 0 else float(end))
        except KeyError:
            skipped["with no audio listed"] += 1
            continue
        except ValueError as error:
            raise InputError(
                f"{folder / 'segments'}: '{name}' must be followed by a recording, a start and an end"
            ) from error
        if source.kind == "command":
            raise InputError(
                f"{folder / 'wav.scp'}: '{recording}' is a shell command, which is not run; list audio files"
            )
        yield Row(
            name, Path(source.location), texts.get(name, ""), speakers.get(name, name), *times, recording=recording
        )


def _to_cuts(rows: Iterable[Row], skipped: Counter[str]) -> Iterator[MonoCut]:
    recordings: dict[Path, Recording] = {}
    for row in rows:
        if not row.text.strip() or not row.audio.is_file():
            skipped["whose audio file is missing" if row.text.strip() else "with no transcript"] += 1
            continue
        try:
            recording = recordings[row.audio] = recordings.get(row.audio) or _describe(
                row.audio.resolve(), row.recording or row.id
            )
        except InputError as error:
            log.warning("%s", error)
            skipped["whose audio is unreadable"] += 1
            continue
        duration = round(min(recording.duration, recording.duration if row.end is None else row.end) - row.start, 6)
        if duration <= 0 or row.start < 0:
            skipped["that are empty or lie outside their recording"] += 1
            continue
        supervision = SupervisionSegment(
            row.id, recording.id, 0, duration, text=row.text, speaker=row.speaker, language=row.language
        )
        yield MonoCut(row.id, row.start, duration, channel=0, supervisions=[supervision], recording=recording)


def _describe(path: Path, name: str) -> Recording:
    try:
        audio = soundfile.info(path)
    except (soundfile.LibsndfileError, TypeError) as error:  # the second for a headerless .raw file
        raise InputError(f"{path}: cannot be read as audio") from error
    source = AudioSource("file", list(range(audio.channels)), str(path))
    return Recording(name, [source], audio.samplerate, audio.frames, audio.frames / audio.samplerate)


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
        for cut in manifest.trim_to_supervisions(keep_overlapping=False):
            if (cut.supervisions[0].text or "").strip():
                yield cut
            else:
                skipped["with no transcript"] += 1


def _load_manifest(path: Path) -> object:
    try:
        return load_manifest(path)
    except Exception as error:  # Lhotse raises assertion, key, value and OS errors alike
        raise InputError(f"{path}: not a readable Lhotse manifest ({type(error).__name__})") from error
