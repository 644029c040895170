"""Data directories as Kaldi's recipes write them, and mixtures as Lhotse writes them."""

import kaldiio
import numpy as np
import pytest
import soundfile
from conftest import DEMO
from lhotse import AudioSource, CutSet, Recording, SupervisionSegment
from praatio import textgrid

from kwsdecode import InputError
from kwsdecode.audio.decoder_commands import Decoding, plain_decoding
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.lists import find_sources

TEXT = "please enter your password followed by the pound key"
SAMPLES = 52800  # in which that is said


@pytest.mark.parametrize(
    ("command", "decoding"),
    [
        ("flac -c -d -s /data/a.flac ", Decoding("/data/a.flac")),
        ("flac -cds 'my (1)|talk.flac' 2>/dev/null", Decoding("my (1)|talk.flac")),
        ("/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 a.sph", Decoding("a.sph", channel=1)),
        ("sph2pipe -f wav -p -c 1 a.sph | sox -t wav - -r 16000 -c 1 -t wav -", Decoding("a.sph", channel=0)),
        ("sox a.mp3 -t wav -r 16k -b 16 -e signed -c 1 -", Decoding("a.mp3", is_mono=True)),
        ('sox -G "a b.wav" -c 1 -t wav - remix 2', Decoding("a b.wav", channel=1)),
        ("ffmpeg -v 8 -i a.m4a -f wav -ar 16000 -acodec pcm_s16le -ac 1 -", Decoding("a.m4a", is_mono=True)),
        ("cat a.wav", Decoding("a.wav")),
        ("sox a.wav -t wav - speed 0.9", None),
        ("sox -r 8000 a.wav -t wav -", None),
        ("sox -m a.wav b.wav -t wav -", None),
        ("sph2pipe -f wav -t 1:2 a.sph", None),
        ("ffmpeg -ss 3 -i a.m4a -f wav -", None),
        ("flac -cds $HOME/a.flac", None),
        ('flac -cds "$HOME/a.flac"', None),
        ("flac -cds *.flac", None),
        ("flac -cds a.flac; true", None),
        ("flac -cds a.flac || true", None),
        ("flac -cds a.flac | wav-reverberate - -", None),
        ("cat a.wav b.wav", None),
        ("cat", None),
    ],
)
def test_only_commands_that_merely_decode_are_read_without_a_shell(command, decoding):
    assert plain_decoding(command) == decoding


@pytest.mark.parametrize("options", [{}, {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}])
def test_recordings_in_an_archive(speech, tmp_path, options):
    clips = {"one": speech[:20000], "two": speech[20000:50000], "three": speech[50000:60000]}
    arrays = {name: (16000, samples) for name, samples in clips.items()}
    kaldiio.save_ark(str(tmp_path / "wav.ark"), arrays, str(tmp_path / "wav.scp"), **options)
    sources = find_sources([str(tmp_path)])
    assert [source.name for source in sources] == list(clips)
    for source in sources:
        assert np.array_equal(read_audio(source) * 32768, clips[source.name])


@pytest.fixture
def call(speech, tmp_path):
    """A directory for a call in which side A says the text at once, and side B two seconds later."""
    said = speech[:SAMPLES]
    soundfile.write(
        tmp_path / "a.sph", np.stack([np.pad(said, (0, 32000)), np.pad(said, (32000, 0))], 1), 16000, format="NIST"
    )
    (folder := tmp_path / "data").mkdir()
    (folder / "text").write_text(f"a [noise] {TEXT} <unk>\nb !SIL {TEXT} {{breath}}\n")
    return folder


SIDES = {"segments": "a c-A 0 3.3\nb c-B 2 5.3\n", "reco2file_and_channel": "c-A call A\nc-B call B\n"}
PIPES = "c-A sph2pipe -f wav -p -c 1 a.sph |\nc-B sph2pipe -f wav -p -c 2 a.sph |\n"


@pytest.mark.parametrize(
    "tables",
    [
        SIDES | {"wav.scp": PIPES},
        SIDES | {"wav.scp": "c-A a.sph\nc-B a.sph\n"},
        {"wav.scp": "call a.sph\n", "segments": "a call 0 3.3 0\nb call 2 5.3 1\n"},
    ],
)
def test_each_side_of_a_call_is_aligned_on_its_own_channel_and_without_tags(run, call, tmp_path, tables):
    for name, content in tables.items():
        (call / name).write_text(content)
    assert run("align", call, "--jobs=1", "-o", tmp_path / "out")[0] == 0
    lines = [line.split() for line in (tmp_path / "out/words.ctm").read_text().splitlines()]
    assert [(line[0], line[1], line[4]) for line in lines] == [("call", c, word) for c in "12" for word in TEXT.split()]
    assert [float(line[2]) + 2 for line in lines[:9]] == pytest.approx([float(line[2]) for line in lines[9:]])
    grid = textgrid.openTextgrid(str(tmp_path / "out/textgrids/call.TextGrid"), False, "error")
    assert [len(tier.entries) for tier in grid.tiers] == [9, 9]


def test_spot_names_the_sides_of_a_call_in_ctm(run, call):
    (call / "wav.scp").write_text(PIPES)
    (call / "reco2file_and_channel").write_text(SIDES["reco2file_and_channel"])
    first, second = map(str.split, run("spot", "-k", "password", "--format=ctm", call)[1].splitlines())
    assert (first[:2], second[:2]) == (["call", "1"], ["call", "2"])
    assert float(second[2]) - float(first[2]) == pytest.approx(2, abs=0.1)


def test_other_commands_run_only_when_allowed_and_once_for_all_segments(run, call, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, 16000)
    (call / "wav.scp").write_text(f"c echo >> {tmp_path}/runs; cat {tmp_path}/a.wav |\n")
    (call / "segments").write_text("a c 0 3.3\nb c 3.3 6\n")
    prepare = "prepare", call, "--dev-share=0", "-o", tmp_path / "cuts"
    features = "features", tmp_path / "cuts/train.jsonl.gz", "--jobs=1", "-o", tmp_path / "features"
    (tmp_path / "runs").touch()
    for runs, command in enumerate([prepare, features]):
        assert "--allow-commands" in run(*command)[2]
        assert len((tmp_path / "runs").read_text()) == runs
        assert run(*command, "--allow-commands")[0] == 0
    assert len((tmp_path / "runs").read_text()) == 2


def test_a_mixed_cut_sounds_as_lhotse_mixes_it(tmp_path):
    talk = Recording.from_file(DEMO).to_cut()
    first = talk.truncate(duration=9)
    second = talk.truncate(offset=10, duration=3)
    cuts = [first.mix(second, offset_other_by=7.5, snr=10), second.pad(5, direction="left").append(first).pad(15)]
    CutSet.from_cuts(cuts).to_file(path := tmp_path / "cuts.jsonl")
    for source, cut in zip(find_sources([str(path)]), cuts, strict=True):
        np.testing.assert_allclose(read_audio(source), cut.load_audio()[0], atol=1e-4)


def test_a_command_inside_a_mixed_cut_is_refused(tmp_path):
    piped = Recording("a", [AudioSource("command", [0], "true")], 16000, 16000, 1.0).to_cut()
    CutSet.from_cuts([piped.pad(2)]).to_file(tmp_path / "cuts.jsonl")
    with pytest.raises(InputError, match="--allow-commands"):
        find_sources([str(tmp_path / "cuts.jsonl")])


def test_a_mixed_cut_is_aligned_in_its_own_time(run, tmp_path):
    talk = Recording.from_file(DEMO).to_cut().truncate(duration=3.3)
    talk.supervisions = [SupervisionSegment("said", talk.recording_id, 0, 3.3, text=f"[cough] {TEXT}")]
    mixed = talk.pad(5.3, direction="left").mix(talk.drop_supervisions(), offset_other_by=1, snr=30).with_id("mixed")
    CutSet.from_cuts([mixed]).to_file(tmp_path / "cuts.jsonl")
    assert run("align", tmp_path / "cuts.jsonl", "--jobs=1", "-o", tmp_path / "out")[0] == 0
    lines = [line.split() for line in (tmp_path / "out/words.ctm").read_text().splitlines()]
    assert [(line[0], line[4]) for line in lines] == [("mixed", word) for word in TEXT.split()]
    assert 2 <= float(lines[0][2]) < 2.3
