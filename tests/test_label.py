import pytest
import soundfile

from kwsdecode.corpora.readers import read_corpus
from kwsdecode.lang.text import split_words
from kwsdecode.storage import read_jsonl

pytest.importorskip("transformers", reason="needs the label extra, and downloads a recogniser")
RECOGNISER = "facebook/wav2vec2-base-960h"


def test_clips_that_share_a_batch_get_their_own_words_and_a_killed_run_resumes(run, speech, tmp_path):
    from kwsdecode.corpora.label import label_clips

    (tmp_path / "clips").mkdir()
    for name, start, end in (("a", 0, 3.27), ("b", 6.75, 10.65), ("c", 10.7, 13.9)):
        soundfile.write(tmp_path / f"clips/{name}.wav", speech[int(start * 16000) : int(end * 16000)], 16000)
    assert run("label", tmp_path / "clips", "--recogniser", RECOGNISER, "-o", tmp_path / "out")[0] == 0
    labels = read_jsonl(output := tmp_path / "out/labels.jsonl")
    for label, word in zip(labels, ("password", "again", "person"), strict=True):
        letters = "".join(split_words(label["text"]))  # this small recogniser writes "pass word"
        assert [each for each in ("password", "again", "person") if each in letters] == [word]
    assert len(read_corpus(tmp_path / "out")) == 3

    output.write_bytes(output.read_bytes()[:-30])
    assert list(label_clips(sorted((tmp_path / "clips").iterdir()), output, RECOGNISER)) == [3]
    assert [label["audio"] for label in read_jsonl(output)] == [label["audio"] for label in labels]
