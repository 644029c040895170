#!/usr/bin/env bash
# After `make demo`: in each other recipe's smoke run the trained methods learn something, and the bundles find their words.
# Each limit lies between what the method reaches and what it gives with a learning rate near zero.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

expect() { # EXP TEST_SET METRIC at-most|at-least LIMIT SYSTEM...: each system has a row that reaches the limit
  python - "$@" <<'PYTHON'
import json, re, sys
exp, test_set, metric, side, limit, *systems = sys.argv[1:]
with open(f"{exp}/results.json") as file:
    rows = [row for row in json.load(file)["rows"] if re.fullmatch(test_set, row["test_set"])]
sign = {"at-most": -1, "at-least": 1}[side]
for system in systems:
    values = [row["metrics"][metric] for row in rows if row["system"] == system]
    if not any(sign * value >= sign * float(limit) for value in values):
        sys.exit(f"{exp}: '{system}' should have {metric} {side} {limit} on '{test_set}', but has {values or 'no row'}")
PYTHON
}

finds() { # EXP METHOD WORD: once in most of that word's clips
  local clips=("$1/words/$3"/*) found
  found=$(kwsdecode spot --model "$1/$2/model" "${clips[@]}" | grep -c " $3 ")
  ((4 * found >= 3 * ${#clips[@]} && found <= ${#clips[@]})) || { echo "$1/$2: $found hits in ${#clips[@]} clips" >&2; exit 1; }
}

recipes/size_sweep/run.sh --smoke --data exp/smoke
expect exp/smoke_sweep clean miss@1 at-most 40 \
  "1: width=48" "2: kind=crnn bottleneck=8 layers=1" "3: width=96" "4: objective.pdfs=120"

recipes/word_embeddings/run.sh --smoke --data exp/smoke
expect exp/smoke_embeddings "held-out.*" AP at-least 0.45 \
  "classifier, multilingual" triplet "triplet and phonetic cross-entropy" "triplet and edit distance" "multi-view, obj0 + obj2"
expect exp/smoke_embeddings "held-out.*" AP at-least 0.7 "trained frames, DTW"

recipes/query_by_example/run.sh --smoke
expect exp/smoke_qbe ".*" AUC at-least 0.6 "CNN-DTW, MFCC" "CNN, multilingual bottleneck"

# At any one distance, a single false alarm sets the threshold in so short a test.
recipes/wake_word/run.sh --smoke
expect exp/smoke_wake_word ".* m" miss@1 at-most 30 "LF-MMI, all" "CNN, all" "CNN, EMB2" "CNN, CORAL5"
finds exp/smoke_wake_word trained/b6_cnn_012 bolaki

recipes/speech_commands/run.sh --smoke
expect exp/smoke_commands "8 classes" "int8 accuracy %" at-least 90 "tiny CNN, spectrogram" "tiny CNN, MFCC" "tiny CNN, mel"
expect exp/smoke_commands "8 classes" "int8 accuracy %" at-least 30 "DS-CNN, mel" "BC-ResNet, mel"
finds exp/smoke_commands tested/3_cnn_mel tumeno

recipes/target_speaker/run.sh --smoke --data exp/smoke --recogniser facebook/wav2vec2-base-960h
expect exp/smoke_target_speaker ".*other words" "EER %" at-most 12 "voice model"
expect exp/smoke_target_speaker "two sentences" "SI-SDR gain, dB" at-least 0.5 SpEx
expect exp/smoke_target_speaker "clean, given keywords" miss@1 at-most 60 "text-dependent mask"
expect exp/smoke_target_speaker conversations "DER %" at-most 33 "SEND, sigma-dot" "SEND with text"
expect exp/smoke_target_speaker "true text" "% wrong" at-most 40 "SEND with text"

recipes/benchmark/run.sh --smoke
expect exp/smoke_benchmark "wake words" miss@1 at-most 40 "bundled model"
expect exp/smoke_benchmark "search, read speech" "miss, asked for 0.5" at-most 90 "bundled model"
