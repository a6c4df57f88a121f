#!/usr/bin/env bash
# Installs the package outside the checkout, from a tarball or from a git URL, and runs the demo, the library, the server,
# and the README's command over each model protocol.
# It packs dist/ as it is, so build first. The git URL gives the last commit.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
export LONGHAUL_HOME=$work/home
unset LONGHAUL_DATABASE_URL
trap 'kill "$(cat "$LONGHAUL_HOME/db/helper.pid")" 2> /dev/null && sleep 2; rm -rf "$work"' EXIT

case "${1:-}" in
  tarball) source=$work/$(cd "$repository" && npm pack --silent --ignore-scripts --pack-destination "$work") ;;
  git) source=git+file://$repository ;;
  *) echo "Usage: test/install.sh tarball|git" >&2 && exit 2 ;;
esac
mkdir "$work/user" && cd "$work/user"
echo '{ "private": true, "type": "module" }' > package.json
npm install --silent --prefer-offline "$source"
megabytes=$(du -sm node_modules | cut -f1)
[ "$megabytes" -le 250 ] || { echo "The install takes $megabytes MB, and may take 250." >&2; exit 1; }
TMPDIR=$PWD node_modules/.bin/longhaul demo > report.md 2> demo.log || { cat demo.log; exit 1; }
grep -q '^# complete' report.md
grep -q 'kill -9' demo.log

cp "$repository/examples/library.ts" .
"$repository/node_modules/.bin/tsc" library.ts --strict --module nodenext --target es2023 --skipLibCheck
node library.js | grep -qx complete

coproc node_modules/.bin/longhaul serve --port 0 --json 2> serve.log
server=$COPROC_PID
read -r address <&"${COPROC[0]}" || { cat serve.log; exit 1; }
count=$(node -e 'fetch(`${JSON.parse(process.argv[1]).url}/threads/count`, { method: "POST", body: "{}" }).then((r) => r.text()).then(console.log)' "$address")
node -e 'fetch(JSON.parse(process.argv[1]).url).then((r) => r.text()).then((page) => process.exit(Number(!page.includes("Start a job"))))' "$address"
kill "$server" && wait "$server"
[ "$count" = 2 ]

node "$repository/test/install-protocols.js" "$PWD/node_modules/.bin/longhaul"
echo "Node $(node --version), from a $1, in $megabytes MB: the demo, the library, the server and the five protocols pass"
