import csv

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from conftest import spot
from praatio import textgrid

from kwsdecode import Spotter
from kwsdecode.audio.fbank import fbank
from kwsdecode.audio.mfcc import mfcc
from kwsdecode.corpora.word_clips import read_word_clips
from kwsdecode.lang.build import build_letter_units
from kwsdecode.lang.units import Units

SENTENCES = [
    (0, 3.3, "Please enter your password, followed by the pound key."),
    (3.3, 6.7, "Please enter your conference number followed by the pound key."),
]


@pytest.fixture
def aligned(run, speech, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    soundfile.write(corpus / "late.wav", np.pad(speech, (32000, 0)), 16000)
    (corpus / "wav.scp").write_text("talk late.wav\n")
    (corpus / "segments").write_text(
        "".join(f"u{n} talk {a and a + 2} {b + 2}\n" for n, (a, b, _) in enumerate(SENTENCES))
    )
    (corpus / "text").write_text("".join(f"u{n} {text}\n" for n, (*_, text) in enumerate(SENTENCES)))
    assert run("align", corpus, "--jobs=1", "-o", tmp_path / "aligned")[0] == 0
    return tmp_path / "aligned"


def test_ctm_and_textgrid_are_in_the_recordings_own_time(aligned, model, speech):
    lines = [line.split() for line in (aligned / "words.ctm").read_text().splitlines()]
    assert len(lines) == 19 and {line[0] for line in lines} == {"talk"}
    for d in spot(Spotter(["password", "conference"], model=model), speech[: 7 * 16000]):
        (line,) = (line for line in lines if line[4] == d.keyword)
        assert (float(line[2]), float(line[3])) == pytest.approx((d.start + 2, d.end - d.start), abs=0.15)
    words = textgrid.openTextgrid(str(aligned / "textgrids/talk.TextGrid"), False, "error").getTier("words").entries
    assert [(word.start, word.label) for word in words] == [(float(line[2]), line[4]) for line in lines]


def test_audio_beside_texts(run, speech, tmp_path):
    (tmp_path / "corpus/ann").mkdir(parents=True)
    soundfile.write(tmp_path / "corpus/ann/a b.mp3", speech[:52800], 16000)
    (tmp_path / "corpus/ann/a b.txt").write_bytes(SENTENCES[0][2].replace(", ", ",\r\n").encode("utf-8-sig"))
    assert run("align", tmp_path / "corpus", "-o", tmp_path / "out")[0] == 0
    assert (tmp_path / "out/words.ctm").read_text().count("ann_a_b 1 ") == 9


@pytest.mark.parametrize("padding", ["silence", "context"])
def test_word_clips_hold_their_word(run, aligned, model, tmp_path, padding):
    assert run("extract-words", aligned, "--padding", padding, "--set=least_clips=2", "-o", tmp_path / "words")[0] == 0
    header = next(csv.reader((tmp_path / "words/splits/en/en_splits.csv").read_text().splitlines()))
    assert header == ["SET", "LINK", "WORD", "VALID", "SPEAKER", "GENDER"]
    clips = [clip for clip in read_word_clips(tmp_path / "words") if clip.label == "followed"]
    assert [clip.path.parent for clip in clips] == [tmp_path / "words/audio/en/clips/followed"] * 2
    for clip in clips:
        samples = soundfile.read(clip.path)[0]
        assert len(samples) == 16000 and len(spot(Spotter(["followed"], 20, model=model), samples)) == 1
        assert (samples[-3000:].std() > 0.005) == (padding == "context")


def test_letters_of_any_script_are_units(tmp_path):
    build_letter_units(["Привет, мир!", "çok güzel 5"], tmp_path)
    units = Units.load(tmp_path)
    assert ["".join(units.names[u] for u in units.spell(word)[0]) for word in units.words("ПРИВЕТ güzel")] == [
        "privet",
        "guzel",
    ]


def test_mfccs_are_kaldis(speech):
    options = knf.MfccOptions()
    options.frame_opts.dither, options.use_energy, options.mel_opts.num_bins, options.mel_opts.high_freq = (
        0,
        False,
        40,
        -400,
    )
    (kaldi := knf.OnlineMfcc(options)).accept_waveform(16000, speech[:16000].tolist())
    np.testing.assert_allclose(mfcc(fbank(speech[:16000])), [kaldi.get_frame(n) for n in range(98)], atol=0.02)
