#!/usr/bin/env bash
# The run of recipes/librispeech that makes the bundled model. kwsdecode/pretrained/README.md lists the corpora.
#
#   local/train_bundled_model.sh CORPORA EXP [--stage N] [--stop-stage M] [--set loaders=N]
#
# It makes a flat start and then carries on from it. With INIT=FILE it carries on from those float weights instead.
# Needs the `label` extra, pocketsphinx, and Debian's asterisk-core-sounds-en and asterisk-core-sounds-en-wav.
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
python "$root/local/count_words.py" >"$exp/local/word_counts.txt"

# Not Arabic, which is the unseen language, nor the languages that are written without spaces.
languages=()
for language in "$corpora"/common-voice-6/*; do
  [[ ${language##*/} =~ ^(ar|en|ja|th|zh-..)$ ]] || languages+=("$language")
done
kwsdecode align "${languages[@]}" --flat-start --format ctm --set steps=1500 -o "$exp/local/multilingual"

data=(
  --corpus "$corpora/LibriSpeech"
  --train-only "$exp/local/common-voice-1,$corpora/common-voice-13/en,$corpora/common-voice-6/en,$corpora/common-voice-more/en"
  --train-only "$corpora/speechocean762/train,$corpora/speechocean762/test"
  --train-only "$exp/local/an4,$exp/local/speech-commands"
  --labelled "$exp/local/labels"
  --dev-only "$corpora/common-voice-18/en"
  --alone "$exp/local/speech-commands-unknown,$exp/local/asterisk"
  --noise "$corpora/noise" --noise "$corpora/speech-commands/_background_noise_"
  --test-noise "$corpora/arabic-speech-commands/background_noise"
)
recipe=$root/recipes/librispeech/run.sh
[[ -n ${INIT-} ]] || "$recipe" --exp "$exp/start" "${data[@]}" --stop-stage 5 \
  --config "$root/conf/tdnnf_start.yaml" --config "$root/conf/tdnnf_finish.yaml"
"$recipe" --exp "$exp" "${data[@]}" --init "${INIT:-$exp/start/train2}" \
  --impulses "$corpora/impulses" --test-impulses "$corpora/rooms" --foreign "$exp/local/multilingual" \
  --augment "$root/conf/real_speech.yaml" --config "$root/conf/tdnnf_long.yaml" \
  --second-pass "$root/conf/second_pass.yaml" --word-counts "$exp/local/word_counts.txt" "${@:3}"
