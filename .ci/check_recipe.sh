#!/usr/bin/env bash
# After `make demo`: the smoke recipe learnt something, reuses finished work, refuses stale work, and runs its variants.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

learnt() { # EXP MOST_PERCENT_MISSED [SYSTEM]
  python - "$@" <<'PYTHON'
import json, sys
rows = json.load(open(f"{sys.argv[1]}/results.json"))["rows"]
system = sys.argv[3] if sys.argv[3:] else "kwsdecode"
(missed,) = (row["metrics"]["miss@1"] for row in rows if (row["system"], row["test_set"]) == (system, "clean, running"))
sys.exit(f"{sys.argv[1]} misses {missed}%" if missed > float(sys.argv[2]) else 0)
PYTHON
}

learnt exp/smoke 30
again=$(recipes/librispeech/run.sh --smoke --stage 5 --stop-stage 5 2>&1)
grep -q "train1 is up to date" <<<"$again"
stale=$(recipes/librispeech/run.sh --smoke --stage 10 --set steps=7 2>&1) && { echo "stale output was reused" >&2; exit 1; }
grep -q "other settings" <<<"$stale"

recipes/librispeech/run.sh --smoke --stage 12 --second-pass conf/smoke/second_pass.yaml
learnt exp/smoke 30 "with the second pass"
# The first pass alone would pass that too, so check that the encoder has learnt.
python - <<'PYTHON'
import json
loss = json.loads(open("exp/smoke/second_pass/train/progress.jsonl").readlines()[-1])["loss"]
assert loss < 2.5, f"the second pass's encoder ended with a loss of {loss} for each label"
PYTHON

recipes/librispeech/run.sh --smoke --exp exp/smoke_variants --corpus exp/smoke/corpus --bpe 60 --set objective.kind=ctc --workers 2
learnt exp/smoke_variants 50
