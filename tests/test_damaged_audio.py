"""Audio that is joined, damaged, miswired or hidden in folders is still all searched."""

import io
import os
import threading

import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, DEMO_HITS, DEMO_OPTIONS, encoded, rows_of

from kwsdecode import InputError
from kwsdecode.audio import media, ogg
from kwsdecode.audio.convert import Converter
from kwsdecode.audio.files import audio_files_in, read_audio, read_blocks
from kwsdecode.audio.lists import find_sources
from kwsdecode.audio.pcm import Pcm
from kwsdecode.audio.source import Source


def similarity(first, second):
    assert abs(len(first) - len(second)) <= 2
    return np.corrcoef(first[: len(second)], second[: len(first)])[0, 1]


def as_studio_wav(samples):
    """Its frames of six bytes do not divide a header's length, so a header taken for samples garbles the rest."""
    return encoded(np.tile(soxr.resample(samples, 16000, 48000)[:, None], 2), "WAV", 48000, subtype="PCM_24")


@pytest.fixture
def without_pyav(monkeypatch):
    monkeypatch.setattr(media, "is_installed", lambda: False)


def test_inverted_stereo_is_heard(run, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([speech, -speech], 1), 16000)
    _, out, _ = run("spot", *DEMO_OPTIONS, "--format=jsonl", tmp_path / "a.wav")
    assert [row["keyword"] for row in rows_of(out)] == DEMO_HITS


@pytest.mark.parametrize("block_samples", [160, 1 << 17])
def test_polarity_is_followed_as_it_changes(speech, block_samples):
    mono = speech / np.float32(32768)
    stereo = np.concatenate([np.stack([mono, sign * mono], 1) for sign in (1, -1, 1)]) + np.float32([0.1, 0.1])
    converter = Converter(16000, 2)
    blocks = np.split(stereo, range(block_samples, len(stereo), block_samples))
    mixed = np.concatenate([converter.convert(block) for block in blocks])[:, 0]
    for third in np.split(mixed, 3):
        assert abs(similarity(third[32000:-16000], mono[32000:-16000])) > 0.999


def test_the_sides_of_a_call_are_simply_averaged(speech):
    stereo = np.stack([speech, np.roll(speech, 40000)], 1) / np.float32(32768)
    assert np.allclose(Converter(16000, 2).convert(stereo)[:, 0], stereo.mean(axis=1))


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "AIFF", "AU", "W64", "RF64", "CAF", "NIST"])
def test_joined_files_of_different_forms_keep_their_times(speech, tmp_path, without_pyav, format):
    first, second = speech[:40000], speech[40000:80000]
    stereo = np.tile(soxr.resample(second, 16000, 32000)[:, None], 2)
    (path := tmp_path / "joined").write_bytes(encoded(first, format) + encoded(stereo, format, 32000))
    assert similarity(read_audio(path), speech[:80000]) > 0.98
    for start in (1, 3):
        assert similarity(read_audio(Source(str(path), start=start)), speech[start * 16000 : 80000]) > 0.98


def test_wav_and_flac_joined_to_each_other(speech, tmp_path):
    for formats in (("WAV", "FLAC", "WAV"), ("FLAC", "WAV", "FLAC")):
        (tmp_path / "joined").write_bytes(b"".join(map(encoded, np.split(speech[:48000], 3), formats)))
        assert np.array_equal(read_audio(tmp_path / "joined") * 32768, speech[:48000])


def test_samples_past_a_wavs_data_chunk_are_read_and_a_picture_there_is_not(speech, tmp_path):
    def with_tail(tail):
        data = encoded(speech[:16000], "WAV") + tail
        (tmp_path / "a.wav").write_bytes(b"RIFF" + (len(data) - 8).to_bytes(4, "little") + data[8:])
        return read_audio(tmp_path / "a.wav") * 32768

    assert np.array_equal(with_tail(speech[16000:].tobytes()), speech)
    assert np.array_equal(with_tail(b"pict" + (20000).to_bytes(4, "little") + bytes(20000)), speech[:16000])


def test_a_file_that_is_joined_to_while_it_is_followed(speech, tmp_path):
    one = encoded(speech[:16000], "FLAC")
    for count in (1, 2, 3, 1):
        (tmp_path / "a.flac").write_bytes(count * one)
        assert np.array_equal(read_audio(tmp_path / "a.flac") * 32768, np.tile(speech[:16000], count))


def test_joined_wavs_whose_headers_give_no_length(speech, tmp_path):
    header = encoded(speech[:0], "WAV")
    (tmp_path / "a.wav").write_bytes(header + speech[:40000].tobytes() + as_studio_wav(speech[40000:80000]))
    assert similarity(read_audio(tmp_path / "a.wav"), speech[:80000]) > 0.99


@pytest.mark.parametrize("write_bytes", [7, 1 << 20])
def test_joined_wavs_in_a_pipe(speech, tmp_path, write_bytes):
    data = encoded(speech[8000:12000], "WAV") + as_studio_wav(speech[12000:14000]) + encoded(speech[14000:16000], "WAV")
    os.mkfifo(path := tmp_path / "pipe")

    def write():
        with path.open("wb", buffering=0) as pipe:
            for first in range(0, len(data), write_bytes):
                pipe.write(data[first : first + write_bytes])

    threading.Thread(target=write, daemon=True).start()
    assert similarity(read_audio(path), speech[8000:16000]) > 0.99


@pytest.mark.parametrize(
    ("format", "subtype", "tolerance"),
    [("MP3", None, 0.15), ("FLAC", None, 0), ("OGG", "VORBIS", 0.05), ("OGG", "OPUS", 0.05)],
)
def test_audio_after_damage_is_read_and_keeps_its_time(speech, tmp_path, caplog, format, subtype, tolerance):
    data = bytearray(encoded(speech, format, subtype=subtype))
    data[len(data) // 3 : len(data) // 3 + 4096] = np.random.default_rng(0).bytes(4096)
    (tmp_path / "damaged").write_bytes(data)
    samples = read_audio(tmp_path / "damaged")
    assert len(samples) / 16000 == pytest.approx(len(speech) / 16000, abs=tolerance)
    ending = speech[-48000:-16000].astype(float)
    assert np.correlate(samples[-52000:-12000], ending).max() * 32768 > 0.9 * ending @ ending
    assert "damaged" in caplog.text


def test_a_long_ogg_file_is_damaged_only_if_a_page_is(speech, monkeypatch):
    monkeypatch.setattr(ogg, "READ_BYTES", 5000)
    data = encoded(speech, "OGG")
    assert not any(ogg.has_damaged_page(io.BytesIO(whole)) for whole in (data, data[:-999], data + b"TAG" + bytes(125)))
    assert ogg.has_damaged_page(io.BytesIO(data[:-999] + bytes([data[-999] ^ 1]) + data[-998:]))


def test_a_cut_off_flac_gives_all_that_it_holds(speech, tmp_path, without_pyav):
    kept = 100 * 1024
    (tmp_path / "cut.flac").write_bytes(encoded(speech, "FLAC")[: len(encoded(speech[:kept], "FLAC")) + 100])
    blocks = []
    with pytest.raises(InputError, match="after 6 s"):
        blocks.extend(read_blocks(tmp_path / "cut.flac"))
    assert np.array_equal(np.concatenate(blocks), speech[:kept])


def test_a_cut_off_part_does_not_hide_the_next(speech, tmp_path):
    whole = encoded(speech, "FLAC")
    (tmp_path / "a.flac").write_bytes(whole[:50000] + whole)
    blocks = []
    with pytest.raises(InputError, match="cannot be read as audio after"):
        blocks.extend(read_blocks(tmp_path / "a.flac"))
    assert np.array_equal(np.concatenate(blocks)[-len(speech) :], speech)


def test_reading_needs_no_posix_call(speech, tmp_path, monkeypatch):
    for name in ("pread", "killpg"):
        monkeypatch.delattr(os, name)
    soundfile.write(path := tmp_path / "a.wav", speech, 16000)
    assert np.array_equal(read_audio(path) * 32768, speech)
    assert len(read_audio(Source(f"exec cat '{path}'", "command", "a", duration=0.5))) == 8000


def test_linked_folders_are_searched_once(tmp_path):
    for name in ("top/real/a.wav", "elsewhere/b.wav", "beside/c.wav"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for link, target in {"alias": "real", "far": "../elsewhere", "real/loop": "..", "up": ".."}.items():
        (tmp_path / "top" / link).symlink_to(target)
    assert audio_files_in(tmp_path / "top") == [tmp_path / "top/far/b.wav", tmp_path / "top/real/a.wav"]


def test_a_folder_that_cannot_be_searched_is_named_and_the_rest_are_done(run, tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    (tmp_path / "unmounted").symlink_to("nowhere")
    (tmp_path / "z.flac").symlink_to(DEMO)
    scandir = os.scandir

    def refusing(path):  # as the tests may run as root, whom nothing is refused
        if str(path).endswith("locked"):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    status, out, error = run("spot", "-k", "conference", tmp_path)
    assert status == 1 and "z.flac" in out and "locked: " in error and "unmounted: " in error


def test_bare_samples_in_a_folder(speech, tmp_path):
    (tmp_path / "a.raw").write_bytes(speech.tobytes())
    (source,) = find_sources([str(tmp_path)], raw=Pcm(16000, 1, "PCM_16"))
    assert np.array_equal(read_audio(source) * 32768, speech)


def test_a_wav_scp_and_the_audio_beside_it_are_both_searched(tmp_path):
    (tmp_path / "wav.scp").write_text(f"far {DEMO}\nnear listed.wav\n")
    for name in ("listed.wav", "stray.wav"):
        (tmp_path / name).touch()
    assert [source.name for source in find_sources([str(tmp_path)])] == ["far", "near", str(tmp_path / "stray.wav")]
