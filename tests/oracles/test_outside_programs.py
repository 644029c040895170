"""Real k2, Kaldi and pykaldi, each in the environment that .ci/oracles.sh makes for it."""

import os
import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile
from conftest import DEMO, ROOT

from kwsdecode import Spotter
from kwsdecode.audio.fbank import fbank

KEYWORDS = ["password", "conference", "followed by", "try again", "umbrella"]


def output_of(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_k2(oracles, tmp_path):
    command = oracles / "k2/bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/oracles/inside_k2.py"
    summary = output_of(*command, NUMBA_CACHE_DIR=str(tmp_path)).splitlines()[-1]
    assert "passed" in summary and "skipped" not in summary


@pytest.mark.parametrize("decoder", ["kaldi", "pykaldi"])
def test_an_exported_graph_and_archive_decode_to_our_keywords(oracles, run, tmp_path, decoder):
    assert run("graph", *(f"-k{keyword}" for keyword in KEYWORDS), "-o", tmp_path / "graph")[0] == 0
    assert run("log-likelihoods", DEMO, "-o", tmp_path / "demo.ark")[0] == 0
    environment = {
        "PATH": f"{os.environ['PATH']}:{oracles / 'kaldi/bin'}",
        "PYTHON": str(oracles / "pykaldi/bin/python"),
    }
    theirs = output_of("local/decode_with_kaldi.sh", decoder, tmp_path / "graph", tmp_path / "demo.ark", **environment)
    ours = [detection.keyword.replace(" ", "_") for detection in Spotter(KEYWORDS).process_file(DEMO)]
    assert theirs.split() == ["prompts", *ours] and len(ours) == 7


def test_features_are_those_of_kaldi_itself(oracles, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, 16000)
    (tmp_path / "wav.scp").write_text(f"a {tmp_path}/a.wav\n")
    options = "--num-mel-bins=40", "--high-freq=-400", "--dither=0"
    output_of(oracles / "kaldi/bin/compute-fbank-feats", *options, f"scp:{tmp_path}/wav.scp", f"ark:{tmp_path}/a.ark")
    np.testing.assert_allclose(fbank(speech), dict(kaldiio.load_ark(f"{tmp_path}/a.ark"))["a"], atol=2e-3)
