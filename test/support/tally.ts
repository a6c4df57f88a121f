import { finish, write } from "./calls.js";
import { ownersWorld } from "./owner.js";

/* A project whose check passes as many of its 12 tests as the file `level` says. */

export const TALLY = {
  level: "3\n",
  "test/run.sh":
    'n=$(cat level); echo "wanted 12, got $n"; echo "$n passed, $((12 - n)) failed"; [ "$n" = 12 ] || exit 1\n',
};
export const WORK = { id: "work", checks: [{ run: "sh test/run.sh" }] };
export const reaching = (level, ...more) => [write("level", `${level}\n`), ...more, finish(`Reached ${level}.`)];

export async function tally(script, files = {}) {
  const w = await ownersWorld(script, { ...TALLY, ...files });
  const keys = (more) => ({ milestones: [WORK], workspace: { protect: ["test/**"] }, ...more });
  return { ...w, keys, start: (more, options) => w.run(keys(more), options) };
}

/* A project whose benchmark prints the size of `code`, and whose test wants a word kept in it. */

export const SIZES = {
  code: `keep${"-".repeat(96)}`,
  "measure.sh": 'echo "size: $(wc -c < code) bytes"\n',
  "test/keep.sh": "grep -q keep code\n",
};
export const shrinking = (size, word = "keep") => [write("code", word.padEnd(size, "-")), finish(`Made it ${size}.`)];
export const minimizing = (metric, more) => ({
  milestones: [{ id: "shrink", minimize: { run: "sh measure.sh", ...metric } }],
  invariants: [{ run: "sh test/keep.sh" }],
  ...more,
});
