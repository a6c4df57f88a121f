// What copies cost on a project with real packages: eight items, each checked by jest. The model is scripted and instant.
//
//   node bench/jest.js [the dist/cli/main.js of another build]      Needs `npm ci --prefix bench/runners`.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa, execaNode } from "execa";
import { scriptedModel } from "../dist/testing/index.js";
import { median, round } from "./harness.js";

const BUILDS = { this: join(import.meta.dirname, "../dist/cli/main.js"), other: process.argv[2] };
const CASES = {
  protect: { workspace: { protect: ["test/**"] } },
  hide: { workspace: { hide: ["test/**"] } },
  "protect, parallel: 4": { workspace: { protect: ["test/**"] }, parallel: 4 },
};
const ROUNDS = 3;
const ITEMS = ["1", "2", "3", "4", "5", "6", "7", "8"];
const JEST = "node_modules/.bin/jest";
const root = mkdtempSync(join(tmpdir(), "longhaul-jest-"));

async function makeProject() {
  const folder = mkdtempSync(join(root, "work-"));
  const files = [
    ["package.json", "{}"],
    [".gitignore", "node_modules\n"],
    ...ITEMS.flatMap((item) => [
      [`src/${item}.js`, "module.exports = 0;\n"],
      [`test/${item}.test.js`, `test("${item}", () => expect(require("../src/${item}.js")).toBe(${item}));\n`],
    ]),
  ];
  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  await execa("cp", ["-a", join(import.meta.dirname, "runners/node_modules"), folder]);
  const commit = "git init -q && git add . && git -c user.name=a -c user.email=a@localhost commit -qm start && sync";
  await execa("sh", ["-c", commit], { cwd: folder });
  return folder;
}

async function measure(cli, LONGHAUL_HOME, { workspace, parallel }) {
  const folder = await makeProject();
  let firstCall;
  const model = await scriptedModel({
    executor({ milestone }) {
      firstCall ??= performance.now();
      const item = milestone.split(".")[1];
      const args = { path: `src/${item}.js`, content: `module.exports = ${item};\n` };
      return [{ name: "write_file", args }, { name: "finish_milestone" }];
    },
  });
  const job = {
    goal: "Make each test pass.",
    workspace: { path: folder, ...workspace },
    milestones: [{ id: "all", for_each: ITEMS, parallel, checks: [{ run: `${JEST} test/{item}.test.js` }] }],
    done_when: [{ run: JEST }],
  };
  writeFileSync(`${folder}.json`, JSON.stringify(job));
  const began = performance.now();
  const { durationMs } = await execaNode(cli, ["run", `${folder}.json`], { env: { ...model.env, LONGHAUL_HOME } });
  await model.close();
  rmSync(folder, { recursive: true });
  return { toFirstCall: firstCall - began, inAll: durationMs };
}

const builds = Object.entries(BUILDS).filter(([, cli]) => cli);
// The embedded database is made first, as that happens once for a user.
for (const [build, cli] of builds) await execaNode(cli, ["ls"], { env: { LONGHAUL_HOME: join(root, build) } });

// The cases take turns, so that a change in the machine's speed falls on them all.
const rows = Object.keys(CASES).flatMap((name) => builds.map(([build, cli]) => ({ name, build, cli, runs: [] })));
for (let turn = 0; turn < ROUNDS; turn++) {
  for (const { name, build, cli, runs } of rows) runs.push(await measure(cli, join(root, build), CASES[name]));
}
const seconds = (runs, key) => round(median(runs.map((run) => run[key])) / 1000);
console.table(
  rows.map(({ name, build, runs }) => ({
    case: name,
    build,
    "s to the first call": seconds(runs, "toFirstCall"),
    "s in all": seconds(runs, "inAll"),
  })),
);
