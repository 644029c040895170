#!/usr/bin/env bash
# Decode an exported graph and log-likelihood archive with Kaldi's own decoder, and with pykaldi.
#
#   kwsdecode graph -k "conference" -o graph
#   kwsdecode log-likelihoods talk.wav -o talk.ark
#   local/decode_with_kaldi.sh kaldi graph talk.ark                        # Kaldi's programs on PATH
#   PYTHON=python3.7 local/decode_with_kaldi.sh pykaldi graph talk.ark
#
# Each prints a line for each recording: its key, then the keywords on its best path.
set -euo pipefail
(($# == 3)) && [[ $1 == kaldi || $1 == pykaldi ]] || { echo "usage: $0 kaldi|pykaldi GRAPH_DIR ARCHIVE" >&2; exit 2; }
graph=$2 archive=$3

if [[ $1 == pykaldi ]]; then
  exec "${PYTHON:-python}" "$(dirname "$0")/decode_with_pykaldi.py" "$graph" "$archive"
fi
# Input labels are pdfs plus one, not transition ids, so this is decode-faster and not its -mapped sibling.
decode-faster --acoustic-scale=1 --beam=40 --print-args=false "$graph/HLG.fst" "ark:$archive" ark,t:- |
  awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' "$graph/words.txt" -
