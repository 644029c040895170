#!/usr/bin/env bash
# The run of recipes/librispeech that makes the bundled model. kwsdecode/pretrained/README.md lists the corpora.
#
#   local/train_bundled_model.sh CORPORA EXP [--stage N] [--stop-stage M]
#
# Needs the `label` extra, and Debian's asterisk-core-sounds-en and asterisk-core-sounds-en-wav to test on.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 CORPORA EXP [run.sh options]" >&2; exit 2; }
corpora=$1 exp=$2 root=$(cd "$(dirname "$0")/.." && pwd)
source "$root/recipes/stages.sh"

small() { python "$root/local/prepare_small_corpora.py" "$1" "$2" "$exp/local/$1"; }
small common-voice-1 "$corpora/common-voice-1"
small an4 "$corpora/an4"
small speech-commands "$corpora/speech-commands/mini"
small speech-commands-unknown "$corpora/speech-commands/test-set"
small asterisk /usr/share
kwsdecode label "$corpora/common-voice-13/en/clips" "$corpora/librispeech-untranscribed" \
  --except "$corpora"/common-voice-13/en/{validated,invalidated}.tsv -o "$exp/local/labels"

OMP_NUM_THREADS=1 "$root/recipes/librispeech/run.sh" --exp "$exp" \
  --corpus "$corpora/LibriSpeech" \
  --train-only "$exp/local/common-voice-1,$corpora/common-voice-13/en,$corpora/common-voice-6/en" \
  --train-only "$corpora/speechocean762/train,$corpora/speechocean762/test" \
  --train-only "$exp/local/an4,$exp/local/speech-commands" \
  --labelled "$exp/local/labels" \
  --dev-only "$corpora/common-voice-18/en" \
  --alone "$exp/local/speech-commands-unknown,$exp/local/asterisk" \
  --noise "$corpora/noise" --noise "$corpora/speech-commands/_background_noise_" \
  --test-noise "$corpora/arabic-speech-commands/background_noise" \
  --config "$root/conf/tdnnf_start.yaml" --config "$root/conf/tdnnf_finish.yaml" --workers 2 \
  "${@:3}"
