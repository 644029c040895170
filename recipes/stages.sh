# Numbered stages for recipes. Source this with $root set, then set $stage and $stop_stage.
stage=0 stop_stage=1000

[[ ! -x $root/.venv/bin/kwsdecode ]] || command -v kwsdecode >/dev/null || PATH=$root/.venv/bin:$PATH
# Keep freed memory, because faulting fresh pages in for each batch slows training.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000

fail() {
  echo "run.sh: $*" >&2
  exit 2
}

running() { ((current_stage >= stage)); }

stage() { # NUMBER TITLE
  current_stage=$1
  ((current_stage <= stop_stage)) || exit 0
  if running; then echo "== stage $1: $2" >&2; fi
}

# In a stage that --stage skips, a command only checks that what it once made is not stale.
run() {
  if running; then "$@"; else KWSDECODE_CHECK_ONLY=1 "$@" >/dev/null; fi
}
