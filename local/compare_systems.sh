#!/usr/bin/env bash
# The comparisons in recipes/librispeech/RESULTS.md. Run local/train_bundled_model.sh CORPORA EXP first.
#
#   local/compare_systems.sh CORPORA EXP [STAGE [STOP_STAGE]]      0: small systems; 1: decode them; 2: the bundled model
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 CORPORA EXP [STAGE [STOP_STAGE]]" >&2; exit 2; }
corpora=$1 exp=$2 root=$(cd "$(dirname "$0")/.." && pwd)
source "$root/recipes/stages.sh"
stage=${3:-0} stop_stage=${4:-2} out=$exp/compare
export OMP_NUM_THREADS=1

speech=("$exp"/features/{corpus1,train_only{1,2,3}}-train)
phones=(--lang "$exp/lang" --lm "$exp/lm") bpe=(--lang "$out/bpe/lang" --lm "$out/bpe/lm") phrases=(--alignments "$exp/alignments")

small() { # NAME, --lang DIR --lm DIR, then further options of `train`
  run kwsdecode train "${speech[@]}" "${@:2}" --config "$root/conf/comparison.yaml" -o "$out/$1/train" \
    --noise "$corpora/noise" "$corpora/speech-commands/_background_noise_"
  run kwsdecode export "$out/$1/train" "${@:2:4}" -o "$out/$1/model"
}

decoded=()
decode() { # NAME SYSTEM MODEL, then further options of `decode`
  for set in clean noisy; do
    run kwsdecode decode "$exp/test/$set" --system "$2" --model "${@:3}" -o "$out/$1/$set"
    decoded+=("$out/$1/$set")
  done
}

report() { # NAME, then further options of `det`
  run kwsdecode det "${decoded[@]}" --rates 1 --command "local/compare_systems.sh CORPORA EXP" "${@:2}" -o "$out/$1"
  ! running || cp "$out/$1/results.json" "$root/exp/results/$1.json"
  decoded=()
}

stage 0 "train small systems at one budget"
small lfmmi "${phones[@]}" "${phrases[@]}"
small ctc "${phones[@]}" "${phrases[@]}" --set objective.kind=ctc
run kwsdecode lang --bpe 200 --text "$exp"/data/{corpus1,train_only{1,2,3}}/train.jsonl.gz -o "$out/bpe/lang"
run kwsdecode phone-lm "${speech[@]}" --lang "$out/bpe/lang" --order 2 -o "$out/bpe/lm"
small bpe "${bpe[@]}" "${phrases[@]}"
small whole "${phones[@]}"
small tdnn "${phones[@]}" "${phrases[@]}" --set network.kind=tdnn --set network.width=152
small quiet "${phones[@]}" "${phrases[@]}" --set augment.noise_share=0 --set augment.reverb_share=0
speech+=("$exp/features/labelled1-train")
small labelled "${phones[@]}" "${phrases[@]}"

stage 1 "decode them"
# The gates were chosen for the chain model's posteriors, so they are opened for everyone.
judge() { decode "$1" "$2" "$out/$1/model" --config "$root/conf/open_gates.yaml"; }
judge lfmmi "LF-MMI, phones, TDNN-F"
judge ctc "CTC instead"
decode ctc_llr "CTC, scored by llr alone" "$out/ctc/model" --config "$root/conf/open_gates.yaml" --set score=llr --set least_sum=-30
judge bpe "200 BPE units instead"
judge tdnn "TDNN instead"
judge whole "whole utterances, not phrases"
judge quiet "no noise or rooms"
judge labelled "with the Whisper-labelled speech"
report systems

stage 2 "the bundled model's first-pass scores"
for score in confidence llr sum verifier; do
  decode "$score" "$score" "$exp/model" --set score="$score" --set sure_llr=null
done
report scores
