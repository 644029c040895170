# Options and numbered stages for recipes. Source this with $root and $usage set.
LAST_STAGE=1000
stage=0 stop_stage=$LAST_STAGE smoke=false

[[ ! -x $root/.venv/bin/kwsdecode ]] || command -v kwsdecode >/dev/null || PATH=$root/.venv/bin:$PATH
# Keep freed memory, because faulting fresh pages in for each batch slows training.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000

fail() {
  echo "run.sh: $*" >&2
  exit 2
}

# --some-name VALUE sets $some_name, or adds to it if it is an array.
parse_options() { # "TEXT OPTIONS" "WHOLE-NUMBER OPTIONS" ARGUMENT...
  local texts=" exp $1 " numbers=" stage stop-stage $2 " name
  shift 2
  while (($#)); do
    name=${1#--}
    case $1 in
      -h | --help) printf '%s\n\n%s\n' "$usage" "--force replaces what something else made in the --exp folder."; exit ;;
      --force) export KWSDECODE_FORCE=1; shift; continue ;;
      --smoke) smoke=true; shift; continue ;;
    esac
    [[ $1 == --* && $texts$numbers == *" $name "* ]] || fail "unknown option '$1' (see --help)"
    [[ -n ${2-} ]] || fail "$1 needs a value"
    [[ $numbers != *" $name "* || $2 =~ ^(0|[1-9][0-9]*)$ ]] || fail "$1 needs a whole number"
    name=${name//-/_}
    if [[ $(declare -p "$name") == "declare -a"* ]]; then eval "$name+=(\"\$2\")"; else printf -v "$name" %s "$2"; fi
    shift 2
  done
}

# The rule of kwsdecode/outputs.py, for the few files that a recipe writes itself.
recipe=$(basename "$(cd "$(dirname "$0")" && pwd)")
receipt_of() { echo "$recipe $(cksum <"$exp/$1")"; }

require_replaceable() { # NAME of a file in $exp
  [[ -s $exp/$1 && ${KWSDECODE_FORCE-} != 1 ]] || return 0
  for original in "$exp"/{score,report}/"$1"; do # a mere copy of a stage's file needs no receipt
    if [[ ! -e $exp/.$1.receipt ]] && cmp -s "$original" "$exp/$1"; then return 0; fi
  done
  [[ -f $exp/.$1.receipt && $(<"$exp/.$1.receipt") == "$(receipt_of "$1")" ]] ||
    fail "$exp/$1 exists, and this recipe has no record of making it; choose another --exp, or add --force"
}

save() { # NAME COMMAND...: what the command prints becomes $exp/NAME, which is never half written
  running || return 0
  require_replaceable "$1"
  mkdir -p "$exp"
  "${@:2}" >"$exp/.partial-$1"
  mv "$exp/.partial-$1" "$exp/$1"
  receipt_of "$1" >"$exp/.$1.receipt"
}

publish() { # FILE: the recipe's last step
  save results.json cat "$1"
}

# For recipes that stand on stages 0 to 4 of recipes/librispeech. Sets $data, $train, $dev and $aligned.
aligned_english() {
  if [[ -z $data ]]; then
    data=$exp/data
    if running; then "$root/recipes/librispeech/run.sh" $($smoke && echo --smoke) --exp "$data" --stop-stage 4; fi
  fi
  [[ -d $data/alignments ]] || fail "$data has no alignments; run recipes/librispeech/run.sh --exp $data --stop-stage 4"
  shopt -s nullglob
  train=("$data"/features/{corpus,train_only}*-train) dev=("$data"/features/{corpus*-dev,dev_only*-train})
  aligned=(--alignments "$data/alignments")
}

# The last stage of a recipe that compares methods.
compare() { # COMMAND OUTPUT, then its options
  run kwsdecode "$1" "${methods[@]}" "${@:3}" "${set[@]/#/--set=}" ${jobs:+--jobs "$jobs"} --command "${command% }" -o "$2"
}

running() { ((current_stage >= stage)); }

stage() { # NUMBER TITLE
  current_stage=$1
  ((current_stage <= stop_stage)) || exit 0
  ((current_stage > 0 || stop_stage < LAST_STAGE)) || require_replaceable results.json # before hours of training
  if running; then echo "== stage $1: $2" >&2; fi
}

# In a stage that --stage skips, a command only checks that what it once made is not stale.
run() {
  if running; then "$@"; else KWSDECODE_CHECK_ONLY=1 "$@" >/dev/null; fi
}
