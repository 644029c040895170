#!/usr/bin/env bash
# From a transcribed corpus to a calibrated keyword spotter and its DET curve.
usage="usage: run.sh [--stage N] [--stop-stage M] [--exp DIR] [--smoke] [OPTION...]

  --corpus PATH       train on this, holding out a tenth of its speakers (default: download Mini LibriSpeech)
  --train-only PATH   train on all of this
  --labelled PATH     the same, but only in the last training pass: for the output of 'kwsdecode label'
  --dev-only PATH     test on all of this
  --alone PATH        a corpus of keywords said alone, to test on
  --noise DIR         noise recordings for training; --test-noise DIR for testing
  --impulses DIR      measured rooms and loudspeakers for training; --test-impulses DIR for testing
  --lexicon FILE      another lexicon than the bundled English one; or --bpe SIZE for a language without one
  --config YAML       a training pass; each later one carries on from the one before (default: conf/tdnnf.yaml)
  --augment YAML      settings that every training pass and the second pass share, such as conf/real_speech.yaml
  --init WEIGHTS      carry on from these float weights, and align with them, instead of making a flat start
  --second-pass YAML  also make a second pass with these settings, such as conf/second_pass.yaml
  --word-counts FILE  lines of a word and its count, for the second pass's filler of ordinary words
  --foreign DIR       from 'kwsdecode align --flat-start': other languages, so that keywords can be enrolled in them
  --set NAME=VALUE    override a training setting in every pass
  --workers N         train the last pass in N processes, with torchrun
  --backend NAME      compose graphs with kaldifst (default) or k2
  --scheduler ADDRESS extract features and decode on this Dask cluster

A PATH is LibriSpeech, Common Voice, a Kaldi data directory or Lhotse manifests; join several with commas.
Options that take a path or a setting can be repeated.

Stages: 0 data, 1 lang, 2 features, 3 phone LM and denominator, 4 alignment, 5 train, 6 export,
7 verifier, 8 calibration, 9 test sets and keyword graph, 10 decode, 11 score and plot.
With --second-pass: 12 train its encoder, 13 join the passes and calibrate, 14 decode and score with both."

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/recipes/stages.sh"

command=$(printf '%q ' recipes/librispeech/run.sh "$@")
exp='' workers=1 backend=kaldifst scheduler='' lexicon='' bpe='' augment='' init='' second_pass='' word_counts='' foreign=''
corpus=() train_only=() labelled=() dev_only=() alone=() noise=() test_noise=() impulses=() test_impulses=() config=() set=()
paths="lexicon corpus train-only labelled dev-only alone noise test-noise impulses test-impulses word-counts foreign"
parse_options "backend scheduler config augment init second-pass set $paths" "workers bpe" "$@"

conf=$root/conf keywords=300 dev_share=0.1 conditions=(clean noisy telephone rooms talker fast)
if $smoke; then conf=$root/conf/smoke keywords=20 dev_share=0.3 conditions=(clean noisy telephone) exp=${exp:-$root/exp/smoke}; fi
exp=${exp:-$root/exp/librispeech}
((${#config[@]})) || config=("$conf/tdnnf.yaml")

settings() { if [[ -e $conf/$1.yaml ]]; then echo "$conf/$1.yaml"; else echo /dev/null; fi; } # without a file, the defaults

stage 0 "prepare data"
if ((${#corpus[@]} + ${#train_only[@]} == 0)); then
  corpus=("$exp/corpus")
  if $smoke; then run kwsdecode synthesise "$conf/words.txt" -o "$exp/corpus"; else run kwsdecode download -o "$exp/corpus"; fi
fi
((${#corpus[@]} + ${#dev_only[@]})) || fail "there is nothing to test on; give --corpus or --dev-only"
parts=() # each is NAME/train or NAME/dev, and has a manifest and features
prepare() { # KIND SHARE PATH...
  local number=0 paths
  for joined in "${@:3}"; do
    number=$((number + 1))
    if [[ -e $joined ]]; then paths=("$joined"); else IFS=, read -ra paths <<<"$joined"; fi
    run kwsdecode prepare "${paths[@]}" --dev-share "$2" -o "$exp/data/$1$number"
    parts+=("$1$number/train")
    [[ $1 != corpus ]] || parts+=("$1$number/dev")
  done
}
prepare corpus "$dev_share" ${corpus[@]+"${corpus[@]}"}
prepare train_only 0 ${train_only[@]+"${train_only[@]}"}
prepare labelled "$dev_share" ${labelled[@]+"${labelled[@]}"} # without the held-out speakers, who may be in both
prepare dev_only 0 ${dev_only[@]+"${dev_only[@]}"}
prepare alone 0 ${alone[@]+"${alone[@]}"}
train=() late=() dev=() said_alone=() transcripts=()
for part in "${parts[@]}"; do
  features=$exp/features/${part/\//-}
  case $part in
    */dev | dev_only*) dev+=("$features") ;;
    labelled*) late+=("$features") ;;
    alone*) said_alone+=("$features") ;;
    *) train+=("$features") transcripts+=("$exp/data/$part.jsonl.gz") ;;
  esac
done
set +u # bash before 4.4 takes an empty array for an unset variable

stage 1 "lang"
run kwsdecode lang ${lexicon:+--lexicon "$lexicon"} ${bpe:+--bpe "$bpe" --text "${transcripts[@]}"} -o "$exp/lang"
lang=(--lang "$exp/lang" --lm "$exp/lm")

stage 2 "features"
for part in "${parts[@]}"; do
  run kwsdecode features "$exp/data/$part.jsonl.gz" ${scheduler:+--scheduler "$scheduler"} -o "$exp/features/${part/\//-}"
done

stage 3 "phone LM and denominator"
run kwsdecode phone-lm "${train[@]}" --lang "$exp/lang" ${bpe:+--order 2} -o "$exp/lm" # a piece spans several phones

stage 4 "alignment, by a small flat-start model or the initial weights"
[[ -n $init ]] || run kwsdecode train "${train[@]}" "${lang[@]}" --config "$conf/aligner.yaml" -o "$exp/aligner/train"
run kwsdecode export "${init:-$exp/aligner/train}" "${lang[@]}" -o "$exp/aligner/model"
run kwsdecode align "${train[@]}" "${late[@]}" "${dev[@]}" --model "$exp/aligner/model" --format ctm -o "$exp/alignments"
aligned=(--alignments "$exp/alignments")
surroundings=(--noise "${noise[@]}" --impulses "${impulses[@]}")
test_surroundings=(--noise "${test_noise[@]}" --impulses "${test_impulses[@]}")

stage 5 "train"
pass=0 weights=$init
for yaml in "${config[@]}"; do
  pass=$((pass + 1)) speech=("${train[@]}") launcher=(kwsdecode)
  if ((pass == ${#config[@]})); then
    speech+=("${late[@]}")
    ((workers < 2)) || launcher=(torchrun --nproc-per-node "$workers" --master-addr 127.0.0.1 -m kwsdecode)
  fi
  run "${launcher[@]}" train "${speech[@]}" "${lang[@]}" "${aligned[@]}" "${surroundings[@]}" \
    ${augment:+--config "$augment"} --config "$yaml" "${set[@]/#/--set=}" ${weights:+--init "$weights"} -o "$exp/train$pass"
  weights=$exp/train$pass
done

stage 6 "export"
run kwsdecode export "$weights" "${lang[@]}" --config "$root/conf/decoding.yaml" -o "$exp/acoustic_model"

stage 7 "verifier"
run kwsdecode train-verifier "${train[@]}" "${late[@]}" "${aligned[@]}" "${surroundings[@]}" \
  --model "$exp/acoustic_model" --config "$(settings verifier)" -o "$exp/verified_model"

stage 8 "calibration, for typed and for enrolled keywords"
calibrate=(kwsdecode fit-calibration "${dev[@]}" "${aligned[@]}" "${test_surroundings[@]}" --config "$conf/calibration.yaml")
run "${calibrate[@]}" --model "$exp/verified_model" -o "$exp/calibrated_model"
run kwsdecode add-encoder "${train[@]}" --held-out "${dev[@]}" "${aligned[@]}" --noise "${noise[@]}" \
  ${foreign:+--foreign "$foreign"} --model "$exp/calibrated_model" --config "$(settings encoder)" -o "$exp/model"

stage 9 "test sets and keyword graph"
for name in "${conditions[@]}"; do
  run kwsdecode test-set "${dev[@]}" "${aligned[@]}" --lang "$exp/lang" --alone "${said_alone[@]}" --keywords "$keywords" \
    --condition "$name" "${test_surroundings[@]}" -o "$exp/test/$name"
done
run kwsdecode graph --keywords "$exp/test/clean/keywords.txt" --model "$exp/model" --set backend="$backend" -o "$exp/graph"

decoded=()
decode() { # MODEL SYSTEM FOLDER
  for name in "${conditions[@]}"; do
    run kwsdecode decode "$exp/test/$name" --model "$1" --system "$2" --set backend="$backend" \
      ${scheduler:+--scheduler "$scheduler"} -o "$3/$name"
    decoded+=("$3/$name")
  done
}
score() { # FOLDER MODEL
  running || return 0 # no later stage reads it, and it records the command, which --stage changes
  run kwsdecode det "${decoded[@]}" --by-style --rates 1 0.5 0.1 --command "${command% }" -o "$1"
  publish "$1/results.json"
  echo "The model is $2, and its DET plot is $1/det.png."
}

stage 10 "decode"
decode "$exp/model" kwsdecode "$exp/decode"

stage 11 "score and plot"
score "$exp/score" "$exp/model"
[[ -n $second_pass ]] || exit 0

stage 12 "the second pass's encoder"
run kwsdecode train-second-pass "${train[@]}" "${late[@]}" "${aligned[@]}" "${surroundings[@]}" --model "$exp/lang" \
  ${augment:+--config "$augment"} --config "$second_pass" -o "$exp/second_pass/train"

stage 13 "join the passes, and calibrate them together"
run kwsdecode add-second-pass "${train[@]}" "${late[@]}" --held-out "${dev[@]}" "${aligned[@]}" "${surroundings[@]}" \
  --encoder "$exp/second_pass/train/second_pass.onnx" ${word_counts:+--word-counts "$word_counts"} \
  --model "$exp/model" --config "$(settings fusion)" -o "$exp/second_pass/joined_model"
run "${calibrate[@]}" --model "$exp/second_pass/joined_model" -o "$exp/second_pass/model"

stage 14 "decode and score with both passes"
decode "$exp/second_pass/model" "with the second pass" "$exp/second_pass/decode"
score "$exp/second_pass/score" "$exp/second_pass/model"
