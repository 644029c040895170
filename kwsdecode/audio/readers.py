"""A source's samples as they are stored: its rate and blocks [samples, channels], from `source.start` on.

libsndfile reads what it can, since it starts quickly and seeks. PyAV reads other formats, and whatever lies beyond
the point at which libsndfile gives up.
"""

import logging
import math
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import soundfile

from kwsdecode.audio import media
from kwsdecode.audio.blocks import (
    TAG_BYTES,
    Blocks,
    Damage,
    Sequential,
    TimedBlocks,
    after,
    declared_blocks,
    plain_form,
    raw_blocks,
)
from kwsdecode.audio.joins import joined_parts
from kwsdecode.audio.losses import DAMAGE_WARNING
from kwsdecode.audio.ogg import has_damaged_page
from kwsdecode.audio.parts import Part, archive_member, declared_wav_bytes, read_at
from kwsdecode.audio.pcm import RAW_SUFFIXES, TELEPHONE_FORMS, Pcm
from kwsdecode.audio.pipes import command_blocks, pipe_blocks
from kwsdecode.audio.source import Source
from kwsdecode.audio.urls import URL
from kwsdecode.errors import InputError, require

SHORT_TAG_BYTES = 512  # an ID3v1 tag and some padding
UNKNOWN_FRAMES = 1 << 60  # libsndfile reports more than this when a header gives no length
TOLERATED_LOSS_SECONDS = 0.1
log = logging.getLogger(__name__)


def decode(source: Source) -> Blocks:
    if source.kind == "file":
        return _from_file(source)
    if source.kind == "url":
        return after(source.start, _from_network(source.location))
    if source.kind == "command":
        return after(source.start, command_blocks(source.location))
    require(not os.isatty(0), "standard input is a terminal; pipe audio into it")
    return pipe_blocks(0, source.raw)


def _from_network(location: str) -> Blocks:
    """`location` is a URL, or a playlist file that the user named."""
    from kwsdecode.audio import network  # here, as importing ssl would slow every start

    if URL.match(location):
        return network.url_blocks(location)
    return network.playlist_blocks(Path(location).read_text(encoding="utf-8-sig", errors="replace"))


def _from_file(source: Source) -> Blocks:
    path = Path(source.location)
    require(path.exists(), "no such file")
    raw = source.raw or TELEPHONE_FORMS.get(path.suffix.lower())
    needs_form = not raw and path.suffix.lower() in RAW_SUFFIXES
    require(not needs_form, "bare samples need --raw, with --sample-rate and --channels")
    with path.open("rb", buffering=0) as file:
        if raw:
            yield from _from_raw_file(file, raw, source.start)
        elif source.sound_track:
            yield from _in_turn([(file, None)], source)
        elif not file.seekable():
            yield from after(source.start, pipe_blocks(file.fileno()))
        elif source.archive_offset is not None:
            member = archive_member(file, source.archive_offset)
            yield from _in_turn([(member, _open(member))], source)
        else:
            yield from _in_turn(_recordings(file), source)


def _recordings(file: Any) -> Iterable[tuple[Any, soundfile.SoundFile | None]]:
    """The file, or each of the recordings that were joined to make it, with libsndfile's view of it."""
    return ((part, _open(part)) for part in joined_parts(file) or [file])


def _from_raw_file(file: Any, form: Pcm, start: float) -> Blocks:
    if not file.seekable():
        return after(start, raw_blocks(file, form))
    file.seek(round(start * form.rate) * form.frame_bytes)
    return raw_blocks(file, form)


def _in_turn(recordings: Iterable[tuple[Any, soundfile.SoundFile | None]], source: Source) -> Blocks:
    """A file's recordings, end to end. One that breaks off is reported only once the others have been read."""
    passed = 0.0
    failures = []  # as text, since an exception kept here would keep the whole reader alive until the program ends
    for file, audio in recordings:
        try:
            passed += yield from _from_recording(file, audio, max(0, source.start - passed), source)
        except Damage as damage:
            passed += damage.seconds
            failures.append(f"cannot be read as audio after {passed:.0f} s ({damage})")
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(failures[0])


def _open(file: Any) -> soundfile.SoundFile | None:
    """None if libsndfile does not know the format."""
    try:
        return Sequential(file if isinstance(file, Part) else os.dup(file.fileno()))
    except soundfile.LibsndfileError:
        return None


def _from_recording(file: Any, audio: soundfile.SoundFile | None, start: float, source: Source) -> TimedBlocks:
    """One of the source's recordings, from `start` seconds on."""
    if audio is None:
        require(media.is_installed(), f"cannot be read as audio (M4A, video or an unknown format {media.NEEDS_EXTRA})")
        return (yield from after(start, media.file_blocks(file, track=source.sound_track, name=source.name)))
    with audio:
        # The check reads the whole file, which would cost too much for each of a recording's many short cuts.
        is_later_cut = start > 0 and source.duration is not None
        if audio.format == "OGG" and not is_later_cut and has_damaged_page(file):
            require(media.is_installed(), f"it is damaged, and reading it {media.NEEDS_EXTRA}")
            log.warning(DAMAGE_WARNING, source.name)
            return (yield from after(start, media.file_blocks(file)))
        try:
            seconds = yield from declared_blocks(audio, start)
        except Damage as damage:
            return (yield from _past_damage(file, audio, start, damage, source.name))
        return (yield from _past_header(file, audio, start, seconds))


def _past_header(file: Any, audio: soundfile.SoundFile, start: float, seconds: float) -> TimedBlocks:
    """What follows the `seconds` that the header declares: a recorder may have crashed, or MP3 files were joined."""
    unread = _size(file) - file.tell()
    if audio.format in ("WAV", "WAVEX") and audio.endian != "BIG":
        outgrew_header = _size(file) - declared_wav_bytes(file) > TAG_BYTES
        goes_on = outgrew_header or (unread > TAG_BYTES and bool(plain_form(audio)) and not _chunk_follows(file))
    elif audio.format == "MP3":
        goes_on = unread > TAG_BYTES or (unread > SHORT_TAG_BYTES and media.is_installed())
    else:
        goes_on = False
    if not goes_on:
        return seconds
    if form := plain_form(audio):
        return seconds + (yield from after(start - seconds, raw_blocks(file, form)))
    require(media.is_installed(), f"it goes on past its header's {seconds:.0f} s, and the rest {media.NEEDS_EXTRA}")
    return (yield from after(max(start, seconds), media.file_blocks(file, ignore_length=True)))


def _chunk_follows(file: Any) -> bool:
    """Whether a WAV's next bytes, after any padding, are the name of a chunk, such as one with a cover picture."""
    return re.match(rb"\0?[\w ]{3}", read_at(file, file.tell(), 4)) is not None


def _past_damage(file: Any, audio: soundfile.SoundFile, start: float, damage: Damage, name: str) -> TimedBlocks:
    """PyAV reads on where libsndfile stopped. The damage is an error only if the recording's end is not reached."""
    seconds = damage.seconds
    is_cut_off = file.tell() >= _size(file) and seconds >= start
    if not is_cut_off:
        if not media.is_installed():
            raise Damage(f"{damage}; reading on {media.NEEDS_EXTRA}", seconds)
        seconds = max(seconds, (yield from after(max(start, seconds), _until_error(media.file_blocks(file)))))
    length_is_exact = audio.format != "MP3"
    if seconds == damage.seconds or (length_is_exact and _seconds_missing(audio, seconds) > TOLERATED_LOSS_SECONDS):
        raise Damage(str(damage), seconds)
    log.warning(DAMAGE_WARNING, name)
    return seconds


def _until_error(blocks: Blocks) -> Blocks:
    with suppress(InputError):
        yield from blocks


def _seconds_missing(audio: soundfile.SoundFile, seconds_read: float) -> float:
    """Infinite if the header gives no length."""
    return audio.frames / audio.samplerate - seconds_read if audio.frames < UNKNOWN_FRAMES else math.inf


def _size(file: Any) -> int:
    return file.size if isinstance(file, Part) else os.fstat(file.fileno()).st_size
