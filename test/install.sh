#!/usr/bin/env bash
# Installs the package outside the checkout, from a tarball and from a git URL, and runs the demo and the library.
# It packs dist/ as it is, so build first. The git URL gives the last commit.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
export LONGHAUL_HOME=$work/home
unset LONGHAUL_DATABASE_URL
trap 'kill "$(cat "$LONGHAUL_HOME/db/helper.pid")" 2> /dev/null && sleep 2; rm -rf "$work"' EXIT

tarball=$(cd "$repository" && npm pack --silent --ignore-scripts --pack-destination "$work")
for source in "$work/$tarball" "git+file://$repository"; do
  cd "$(mktemp -d "$work/user-XXXX")"
  echo '{ "private": true, "type": "module" }' > package.json
  npm install --silent --prefer-offline "$source"
  TMPDIR=$PWD node_modules/.bin/longhaul demo > report.md 2> demo.log || { cat demo.log; exit 1; }
  grep -q '^# complete' report.md
  grep -q 'kill -9' demo.log

  cp "$repository/examples/library.ts" .
  "$repository/node_modules/.bin/tsc" library.ts --strict --module nodenext --target es2023 --skipLibCheck
  node library.js | grep -qx complete
  echo "Node $(node --version), from $source: the demo and the library pass"
done
