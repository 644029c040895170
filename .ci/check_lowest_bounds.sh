#!/usr/bin/env bash
# With the oldest version of each dependency that pyproject.toml allows, the commands that deploy a model work.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

python3.11 -m venv venv # the oldest Python allowed, and the one that those versions have wheels for
venv/bin/python - "$root/pyproject.toml" >lowest.txt <<'PYTHON'
import pathlib, sys, tomllib

project = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["media"] + extras["live"] + extras["onnx"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
PYTHON
git clone -q "$root" source
venv/bin/pip install --quiet --no-compile --constraint lowest.txt "./source[media,live,onnx]" pytest

demo=$root/demo/prompts.flac
venv/bin/kwsdecode onnx -o onnx_model
venv/bin/kwsdecode spot -k password --model onnx_model "$demo" | grep " password "
venv/bin/kwsdecode enroll reader "$demo" --voice -o reader.voice
venv/bin/kwsdecode spot -k password --voice reader.voice --extract "$demo" | grep " reader "
venv/bin/kwsdecode diarize --voice reader.voice "$demo" | grep -c " reader "
# These need neither torch nor Lhotse. Between them they use every other dependency.
tests=(source/tests/test_{spotter,kernels,lang,inputs,damaged_audio,radio,server,output_rule,startup}.py)
venv/bin/pytest --quiet --disable-warnings -k "not lhotse and not download" "${tests[@]}"
