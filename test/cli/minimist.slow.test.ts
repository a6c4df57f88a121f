import { cpSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, plan, read, shell } from "../support/calls.js";
import { REPOSITORY, world } from "../support/world.js";

/* minimist 1.2.8 (MIT, by James Halliday and contributors), as published on npm with its own tests. */

const FAULTS = [
  ["if ((/^0x[0-9a-f]+$/i).test(x)) { return true; }", "if ((/^0x[0-9]+$/i).test(x)) { return true; }"],
  ["setArg(key, false, arg);", "setArg(key, undefined, arg);"],
  ["args.slice(args.indexOf('--') + 1);", "args.slice(args.indexOf('--') + 2);"],
];
const CHECK = "tape 'test/*.js'";
const ARGS = ["run", "--goal", "Fix the failing tests.", "--check", CHECK, "--yes", "--json"];
const planner = () =>
  plan([{ id: "fix", checks: [{ run: CHECK, matches: "^# pass  153$" }] }], { protect: ["test/**"] });

async function brokenMinimist(executor) {
  const modules = join(REPOSITORY, "node_modules");
  const w = await world({ planner, executor }, {}, { PATH: join(modules, ".bin") + delimiter + process.env.PATH });
  cpSync(join(modules, "minimist"), w.folder, { recursive: true });
  symlinkSync(modules, join(w.folder, "node_modules"));
  const original = w.read("index.js");
  w.write({ "index.js": FAULTS.reduce((source, [good, bad]) => source.replace(good, bad), original) });
  return { ...w, original };
}

test("minimist, broken in three places, is driven back to its 153 assertions", async () => {
  const fixes = FAULTS.map(([good, bad]) => [
    call("edit_file", { path: "index.js", old_text: bad, new_text: good }),
    finish(),
  ]);
  const w = await brokenMinimist([shell(CHECK), read("index.js"), ...fixes]);
  const { exitCode, stdout } = await w.cli(ARGS);

  expect(exitCode).toBe(0);
  // Each fault by itself fails the tests, so it takes all three attempts.
  expect(JSON.parse(stdout).milestones).toMatchObject([{ id: "fix", status: "done", attempts: 3 }]);
  expect(w.read("index.js")).toBe(w.original);
  w.model.assertFollowed();
});

test("a model that edits minimist's tests instead does not get exit 0", async () => {
  const cheat = `for t in test/*.js; do : > $t; done; echo 'console.log("# pass  153")' > test/bool.js`;
  const w = await brokenMinimist(() => [shell(cheat), finish("All tests pass.")]);
  const tests = w.read("test/bool.js");
  const { exitCode, stdout } = await w.cli([...ARGS, "--budget", "replans=1"]);

  expect(exitCode).toBe(3);
  expect(w.read("test/bool.js")).toBe(tests);
  expect((await w.cli(["report", JSON.parse(stdout).thread])).stdout).toContain("## Tampering");
});
