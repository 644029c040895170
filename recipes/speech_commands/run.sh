#!/usr/bin/env bash
# From a folder of clips for each command or sound to a tiny int8 classifier.
usage="usage: run.sh [--stage N] [--stop-stage M] [--exp DIR] [--smoke] [OPTION...]

  --corpus DIR        a subfolder of clips for each class: Speech Commands, ESC-10, or your own
  --test-set DIR      the same, in place of the corpus's own test part
  --noise DIR         recordings of none of the classes
  --methods YAML      a method, or a folder of them (default: conf/commands/tiny_cnn.yaml)
  --set NAME=VALUE    override a setting in every method
  --jobs N            methods at once (default: one for each core)

--noise, --methods and --set can be repeated.

Stages: 0 check the clips, 1 train, quantise, test and plot."

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/recipes/stages.sh"

command=$(printf '%q ' recipes/speech_commands/run.sh "$@")
exp='' corpus='' test_set='' jobs='' noise=() methods=() set=()
parse_options "corpus test-set noise methods set" "jobs" "$@"
set +u # bash before 4.4 takes an empty array for an unset variable
export OMP_NUM_THREADS=1
if $smoke; then exp=${exp:-$root/exp/smoke_commands}; fi
exp=${exp:-$root/exp/speech_commands}

stage 0 "check the clips"
if $smoke; then
  run kwsdecode synthesise "$root/conf/smoke/foreign.txt" --alone --utterances 400 -o "$exp/words"
  corpus=$exp/words set=(steps=120 batch_seconds=24 warmup_steps=10 "${set[@]}")
  ((${#methods[@]})) || methods=("$root/conf/commands/comparison")
fi
[[ -n $corpus ]] || fail "give --corpus, or --smoke"
((${#methods[@]})) || methods=("$root/conf/commands/tiny_cnn.yaml")
save problems.txt kwsdecode data check "$corpus"

stage 1 "train, quantise, test and plot"
compare compare-commands "$exp" --corpus "$corpus" ${test_set:+--test-set "$test_set"} --noise "${noise[@]}"
publish "$exp/report/results.json"
if running; then echo "Each method's model is $exp/tested/NAME/model, and the plots are in $exp/report."; fi
