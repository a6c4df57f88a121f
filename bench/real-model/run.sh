#!/usr/bin/env bash
# Runs two small jobs through the CLI on a real model, and compares each exit code with a check made from outside.
# The model may fail a job. Longhaul may not crash, hang or claim a success that is false.
# Start serve.sh first, or point OPENAI_BASE_URL and LONGHAUL_MODEL at any other endpoint.
set -u
here=$(cd "$(dirname "$0")" && pwd)
export LONGHAUL_MODEL=${LONGHAUL_MODEL:-smollm2} OPENAI_BASE_URL=${OPENAI_BASE_URL:-http://127.0.0.1:8089/v1}
work=$(mktemp -d)
export LONGHAUL_HOME=$work/home
faults=0

[ $# -gt 0 ] || set -- milestone planned
for name in "$@"; do
  mkdir "$work/$name" && cd "$work/$name" || exit 2
  printf 'host = localhost\nport = 4312\n' > settings.ini
  cp "$here/$name.yaml" "$work/$name.yaml"
  node "$here/../../dist/cli/main.js" run "$work/$name.yaml" --name "$name" --yes < /dev/null
  code=$?
  if grep -qx 4312 port.txt 2> /dev/null; then truth=right; else truth=wrong; fi
  echo "$name: exit $code, and the result is $truth"
  case "$code $truth" in "0 right" | 3\ * | 4\ *) ;; *) faults=$((faults + 1)) ;; esac
done

echo "Transcripts: LONGHAUL_HOME=$LONGHAUL_HOME longhaul logs NAME --json"
exit "$faults"
