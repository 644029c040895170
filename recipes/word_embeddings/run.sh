#!/usr/bin/env bash
# Compare acoustic word embeddings, at one training budget.
usage="usage: run.sh [--stage N] [--stop-stage M] [--exp DIR] [--smoke] [OPTION...]

  --data DIR          English: a run of recipes/librispeech that got past stage 4 (default: make one)
  --foreign PATH      a transcribed corpus in another language, to align from a flat start
  --mswc DIR          more word clips to train on, such as the Multilingual Spoken Words Corpus
  --held-out LANGUAGE never train on this one
  --unseen DIR        WORD/SPEAKER_*.wav in a language that nothing was trained on, to test on
  --noise DIR         noise recordings for training
  --methods YAML      a method, or a folder of them (default: conf/embeddings)
  --set NAME=VALUE    override a setting in every method
  --jobs N            methods at once (default: one for each core)

Options that take a path, a language or a setting can be repeated.

Stages: 0 English data, 1 align the other languages, 2 word clips, 3 train, test and plot."

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/recipes/stages.sh"

command=$(printf '%q ' recipes/word_embeddings/run.sh "$@")
exp='' data='' unseen='' jobs='' foreign=() mswc=() held_out=() noise=() methods=() set=()
parse_options "data foreign mswc held-out unseen noise methods set" "jobs" "$@"
set +u # bash before 4.4 takes an empty array for an unset variable
export OMP_NUM_THREADS=1
if $smoke; then exp=${exp:-$root/exp/smoke_embeddings} set=(steps=80 warmup_steps=5 batch_seconds=24 width=32 augment.noise_clips=1 "${set[@]}"); fi
exp=${exp:-$root/exp/word_embeddings}
((${#methods[@]})) || methods=("$root/conf/embeddings")

stage 0 "English data"
aligned_english
aligner=(--set steps=1500)
if $smoke; then
  run kwsdecode synthesise "$root/conf/smoke/foreign.txt" --utterances 150 -o "$exp/foreign"
  run kwsdecode synthesise "$root/conf/smoke/foreign.txt" --alone --utterances 64 -o "$exp/unseen"
  foreign=("$exp/foreign") unseen=$exp/unseen aligner=(--config "$root/conf/smoke/aligner.yaml") dev=("${train[0]}")
fi

stage 1 "align the other languages"
((${#foreign[@]} == 0)) || run kwsdecode align "${foreign[@]}" --flat-start --format ctm "${aligner[@]}" -o "$exp/multilingual"

stage 2 "word clips"
clips() { run kwsdecode extract-words "${@:2}" --set audio_format=wav -o "$exp/words/$1"; }
long=(--set least_letters=4 --set least_seconds=0.25 --set most_clips=12)
for padding in silence context; do
  clips "english_$padding" "$data/alignments" --speech "${train[@]}" --padding $padding "${long[@]}" --set least_clips=3
  ((${#foreign[@]} == 0)) ||
    clips "others_$padding" "$exp/multilingual" --padding $padding --language und "${long[@]}" --set least_clips=2
done
clips test "$data/alignments" --speech "${dev[@]}" --set least_letters=4 --set least_seconds=0.2 --set least_clips=7 --set most_clips=20
((${#foreign[@]} == 0)) || clips languages "$exp/multilingual" --language und --set least_clips=2 --set most_clips=12

stage 3 "train, test and plot"
compare compare-embeddings "$exp" --words "$exp"/words/*_silence "${mswc[@]}" --context-words "$exp"/words/*_context "${mswc[@]}" \
  --held-out "${held_out[@]}" --noise "${noise[@]}" --test-words "$exp/words/test" --test-speech "${dev[@]}" "${aligned[@]}" \
  ${foreign:+--languages "$exp/words/languages"} ${unseen:+--unseen "$unseen"}
publish "$exp/report/results.json"
if running; then echo "The table and the plots are in $exp/report."; fi
