#!/usr/bin/env bash
# Runs one fuzz target, seeded from the recordings. A failing input is written to the working directory.
# Usage: run.sh PROGRAM TARGET CORPUS [LIBFUZZER_FLAG...]     The CORPUS `-` is a temporary one.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
program=$1 target=$2 corpus=$3
shift 3

if [[ $corpus == - ]]; then
  corpus=$(mktemp -d)
  trap 'rm -rf "$corpus"' EXIT
fi
mkdir -p "$corpus"
"$program" --target="$target" --captures="$here/../interop/captures" --corpus="$corpus" \
  -artifact_prefix="$target-" -max_len=4096 -len_control=10 -timeout=60 -malloc_limit_mb=16 -reload=0 \
  -print_funcs=0 -print_final_stats=1 "$@" "$corpus"
