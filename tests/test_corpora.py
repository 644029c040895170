import logging

import numpy as np
import pytest
import soundfile
import soxr
from lhotse import CutSet

from kwsdecode import InputError
from kwsdecode.corpora.readers import read_corpus
from kwsdecode.corpora.store import load_utterances


def summary(cuts):
    return [(cut.supervisions[0].text, cut.supervisions[0].speaker, round(cut.duration, 1)) for cut in cuts]


@pytest.fixture
def kaldi(tmp_path, speech):
    folder = tmp_path / "kaldi"
    folder.mkdir()
    soundfile.write(folder / "my talk.wav", np.tile(soxr.resample(speech, 16000, 22050)[:, None], 2), 22050)
    (folder / "wav.scp").write_text("talk my talk.wav\n")
    (folder / "segments").write_text("a talk 0 3.2\nb talk 3.2 7.0\n")
    (folder / "text").write_bytes(
        "\ufeffa Please enter your password\r\n\r\nb\tplease enter your conference number\r\n".encode()
    )
    (folder / "utt2spk").write_text("a one\nb two\n")
    return folder


KALDI = [("Please enter your password", "one", 3.2), ("please enter your conference number", "two", 3.8)]


def test_kaldi_directory_and_lhotse_manifests(kaldi, tmp_path):
    cuts = read_corpus(kaldi)
    assert summary(cuts) == KALDI
    cuts.to_file(tmp_path / "cuts.jsonl.gz")
    assert summary(read_corpus(tmp_path / "cuts.jsonl.gz")) == KALDI
    (tmp_path / "parts").mkdir()
    cuts.decompose(tmp_path / "parts")
    assert summary(read_corpus(tmp_path / "parts")) == KALDI


def test_librispeech_and_what_it_skips(tmp_path, speech, caplog):
    chapter = tmp_path / "train/19/198"
    chapter.mkdir(parents=True)
    (chapter / "19-198.trans.txt").write_text("19-198-0 HELLO\n19-198-1 GONE\n19-198-2 BROKEN\n19-198-3\n")
    (chapter / "._19-198.trans.txt").write_bytes(b"\0\xb0")
    soundfile.write(chapter / "19-198-0.flac", speech[:16000], 16000)
    (chapter / "19-198-2.flac").write_text("not audio")
    with caplog.at_level(logging.INFO, "kwsdecode"):
        assert summary(read_corpus(tmp_path)) == [("HELLO", "19", 1.0)]
    assert "1 whose audio file is missing; 1 whose audio is unreadable; 1 with no transcript" in caplog.text


def test_common_voice(tmp_path, speech):
    (tmp_path / "clips").mkdir()
    soundfile.write(tmp_path / "clips/one.mp3", speech[:32000], 16000)
    (tmp_path / "validated.tsv").write_text('client_id\tpath\tsentence\nabc\tone.mp3\t"Quoted, he said\n')
    assert summary(read_corpus(tmp_path)) == [('"Quoted, he said', "abc", 2.0)]


@pytest.mark.parametrize(
    ("table", "content", "cause"),
    [
        ("wav.scp", "talk touch pwned |", "shell command"),
        ("wav.scp", "talk gone.wav", "no usable utterance .2 whose audio file is missing"),
        ("segments", "a talk zero 1", "start and an end"),
        ("text", "a one\na two", "line 2"),
    ],
)
def test_broken_kaldi_directories(kaldi, table, content, cause):
    (kaldi / table).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_corpus(kaldi)


def test_prepare_and_features_keep_speakers_apart_and_audio_whole(kaldi, tmp_path, run, model, speech):
    assert run("prepare", kaldi, "-o", tmp_path / "data")[0] == 0
    parts = [summary(CutSet.from_file(tmp_path / f"data/{part}.jsonl.gz")) for part in ("train", "dev")]
    assert sorted(parts) == [KALDI[:1], KALDI[1:]]
    assert (
        run(
            "features", tmp_path / f"data/{'train' if parts[0] == KALDI[:1] else 'dev'}.jsonl.gz", "-o", tmp_path / "f"
        )[0]
        == 0
    )
    (utterance,) = load_utterances([tmp_path / "f"], model.units)
    assert utterance.words == ["please", "enter", "your", "password"]
    assert np.corrcoef(utterance.samples[:40000], speech[:40000])[0, 1] > 0.99


def test_mini_librispeech(shared):
    cuts = read_corpus(shared / "corpora/mini")
    assert len({cut.supervisions[0].speaker for cut in cuts}) == 28
    assert sum(cut.duration for cut in cuts) / 3600 == pytest.approx(5.3, abs=0.05)
