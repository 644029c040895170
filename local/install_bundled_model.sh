#!/usr/bin/env bash
# Put the output of local/train_bundled_model.sh into the package, with what `adapt` and further training need.
set -euo pipefail
exp=${1:?usage: install_bundled_model.sh EXP} root=$(cd "$(dirname "$0")/.." && pwd)
model=$exp/second_pass/model
cp "$model"/{model.json,network.npz,encoder.npz,filler_lm.npz,second_pass.npz,second_pass.onnx} "$root/kwsdecode/pretrained"
cp "$model"/{common_words.txt,units.txt,lexicon.txt.gz,g2p.npz} "$root/kwsdecode/pretrained"
cp "$exp/train1/weights.npz" "$root/kwsdecode/weights/english.npz"
cp "$exp"/lm/{phone_lm,filler_lm}.npz "$root/kwsdecode/weights"
cp "$model/calibration_keywords.txt" "$root/exp/results"
cp "$exp/results.json" "$root/exp/results/development.json"
