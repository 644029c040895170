#!/usr/bin/env bash
# Train one model for each point of a grid, and draw accuracy against size and speed.
usage="usage: run.sh [--stage N] [--stop-stage M] [--exp DIR] [--smoke] [OPTION...]

  --data DIR          the folder of a run of recipes/librispeech that got past stage 4 (default: make one)
  --grid YAML         the points to train (default: conf/sweeps/size.yaml)
  --set NAME=VALUE    override a setting of the grid, such as training.steps=500
  --noise DIR         noise recordings for training
  --jobs N            train N points at once (default: one for each core)
  --scheduler ADDRESS train on this Dask cluster

Stages: 0 data and alignments, 1 test set, 2 train every point, 3 measure and plot."

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/recipes/stages.sh"

command=$(printf '%q ' recipes/size_sweep/run.sh "$@")
exp='' data='' grid='' jobs='' scheduler='' noise=() set=()
parse_options "data grid scheduler noise set" "jobs" "$@"
set +u # bash before 4.4 takes an empty array for an unset variable
export OMP_NUM_THREADS=1 # points run side by side, and speeds are for one core

keywords=300
if $smoke; then grid=${grid:-$root/conf/smoke/sweep.yaml} keywords=20 exp=${exp:-$root/exp/smoke_sweep}; fi
exp=${exp:-$root/exp/size_sweep} grid=${grid:-$root/conf/sweeps/size.yaml}

stage 0 "data and alignments"
aligned_english
lang=(--lang "$data/lang" --lm "$data/lm")
pool=(${jobs:+--jobs "$jobs"} ${scheduler:+--scheduler "$scheduler"})

stage 1 "test set"
run kwsdecode test-set "${dev[@]}" "${aligned[@]}" --lang "$data/lang" \
  --alone "$data"/features/alone*-train --keywords "$keywords" -o "$exp/clean"

stage 2 "train every point"
run kwsdecode sweep "$grid" "${train[@]}" "${lang[@]}" "${aligned[@]}" --noise "${noise[@]}" \
  "${set[@]/#/--set=}" "${pool[@]}" -o "$exp/points"

stage 3 "measure and plot"
run kwsdecode sweep-report "$grid" "${lang[@]}" --points "$exp/points" --test-set "$exp/clean" --speech "${dev[@]}" \
  "${set[@]/#/--set=}" --command "${command% }" -o "$exp/report"
publish "$exp/report/results.json"
if running; then echo "The table is $exp/report/table.md, and the plot is $exp/report/pareto.png."; fi
