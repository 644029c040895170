#!/usr/bin/env bash
# Install the outside programs that tests/oracles checks against, each in an environment of its own under DIR.
set -euo pipefail
dir=${1:?usage: oracles.sh DIR}
mkdir -p "$dir"

once() { # NAME FUNCTION
  [[ -e $dir/$1/.complete ]] && return
  rm -rf "${dir:?}/$1"
  "$2" "$dir/$1"
  touch "$dir/$1/.complete"
}

# PyPI's last Linux wheel of k2 needs torch 1.13.1. Its Python 3.11 build is mis-tagged, so it is picked by hash,
# with the pip that comes with Python 3.11.
k2() {
  python3.11 -m venv "$1"
  "$1/bin/pip" install -q torch==1.13.1 "numpy<2" graphviz kaldifst numba onnxruntime scipy soundfile soxr pytest
  echo "k2==1.23.4 --hash=sha256:5b5f709b12b9cd092b583984d0b7d940c9f898101259c998d68d1f4adefa48d4" >"$1/k2.txt"
  "$1/bin/pip" install -q --no-deps -r "$1/k2.txt"
}

kaldi() { micromamba create -y -q -p "$1" -c conda-forge 'kaldi=5.5.1172=cpu*'; }

# pykaldi's only wheel is for Python 3.7.
pykaldi() {
  micromamba create -y -q -p "$1" -c conda-forge python=3.7 pip
  "$1/bin/python" -m pip install -q numpy pykaldi==0.2.1
}

once k2 k2
once kaldi kaldi
once pykaldi pykaldi
