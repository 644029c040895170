#!/usr/bin/env bash
# Build the wake-word and search benchmarks from their publishers' downloads, and run the detector on them.
usage="usage: run.sh [--stage N] [--stop-stage M] [--exp DIR] [--smoke] [OPTION...]

  --wake-words DIR    the audio folder of Picovoice's wake-word-benchmark, or any with a subfolder for each wake word
  --keyword NAME      test only these wake words (default: all)
  --speech DIR        LibriSpeech test-clean, or another transcribed corpus
  --noise DIR         noise recordings
  --model DIR         a model bundle (default: the bundled English model)
  --jobs N            recordings at once (default: one for each core)

--keyword and --noise can be repeated.

Stages: 0 build the test sets, 1 run the detector and score it."

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/recipes/stages.sh"

command=$(printf '%q ' recipes/benchmark/run.sh "$@")
exp='' wake_words='' speech='' model='' jobs='' keyword=() noise=()
parse_options "wake-words keyword speech noise model" "jobs" "$@"
set +u # bash before 4.4 takes an empty array for an unset variable
if $smoke; then exp=${exp:-$root/exp/smoke_benchmark}; fi
exp=${exp:-$root/exp/benchmark}
$smoke || [[ -n $wake_words && -n $speech && -n ${noise[0]} ]] || fail "give --wake-words, --speech and --noise, or --smoke"

stage 0 "build the test sets"
if $smoke; then
  wake_words=$exp/words speech=$exp/speech
  run kwsdecode synthesise "$root/conf/smoke/wake_words.txt" --alone --utterances 48 -o "$wake_words"
  run kwsdecode synthesise "$root/conf/smoke/words.txt" --utterances 100 -o "$speech"
fi
run kwsdecode prepare-benchmark --wake-words "$wake_words" "${keyword[@]/#/--keyword=}" --speech "$speech" \
  --noise "${noise[@]}" -o "$exp/tests"

stage 1 "run the detector and score it"
run kwsdecode run-benchmark "$exp/tests" ${model:+--model "$model"} ${jobs:+--jobs "$jobs"} \
  --command "${command% }" -o "$exp/report"
publish "$exp/report/results.json"
if running; then echo "The table is $exp/report/table.md, and the plot is $exp/report/det.png."; fi
