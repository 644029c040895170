#!/usr/bin/env bash
# Put the networks from `local/run_recipe.sh target_speaker` into the package.
set -euo pipefail
exp=${1:?usage: install_speaker_models.sh EXP} root=$(cd "$(dirname "$0")/.." && pwd)
cp "$exp"/{voice/trained/voice/voice,front_ends/trained/5_spex_detector/front_end,diarisers/trained/5_text/diariser}.onnx \
  "$root/kwsdecode/voices/pretrained"
