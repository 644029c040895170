#!/usr/bin/env bash
# Join prompts from Debian's asterisk-core-sounds-en-g722 into demo/prompts.flac. Needs ffmpeg.
set -euo pipefail
inputs=()
for prompt in agent-pass conf-getconfno conf-invalid conf-onlyperson all-circuits-busy-now auth-thankyou; do
  inputs+=(-f g722 -i "/usr/share/asterisk/sounds/en/$prompt.g722")
done
ffmpeg -y -loglevel error "${inputs[@]}" -filter_complex "concat=n=6:v=0:a=1" -bitexact "$(dirname "$0")/../demo/prompts.flac"
