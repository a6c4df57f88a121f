// What working aside costs, beside another build such as a release that worked in place. The model is scripted.
//
//   node bench/aside.js [the dist/cli/main.js of another build] [a word of the cases to run]
//
// It needs `npm ci --prefix bench/runners`, `fallocate` and 21 GB of disk.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, execaNode } from "execa";
import { scriptedModel } from "../dist/testing/index.js";
import { makeFiles, median, round } from "./harness.js";

const BUILDS = { this: join(import.meta.dirname, "../dist/cli/main.js"), other: process.argv[2] };
const builds = Object.entries(BUILDS).filter(([, cli]) => cli);
const [ROUNDS, STEPS] = [3, 30];
const PACKAGES = join(import.meta.dirname, "runners/node_modules");
const root = mkdtempSync(join(tmpdir(), "longhaul-aside-"));

const write = (path, content) => ({ name: "write_file", args: { path, content } });
const finishing = (path) => [write(path, "done"), { name: "finish_milestone" }];
const once = { milestones: [{ id: "m", checks: [{ file: "out/done" }] }] };

const toFirstCall = { job: once, reply: () => finishing("out/done"), measure: ({ began, calls }) => calls[0] - began };
const writingStep = {
  job: once,
  reply: ({ index }) => (index < STEPS ? write("out/file", String(index)) : finishing("out/done")),
  measure: ({ calls }) => median(calls.slice(1).map((at, index) => at - calls[index])),
};
const parallelItems = {
  job: { milestones: [{ id: "m", for_each: { count: 16 }, parallel: 8, checks: [{ file: "out/{item}" }] }] },
  reply: ({ milestone }) => sleep(3000).then(() => finishing(`out/${milestone.split(".")[1]}`)),
  measure: ({ began, ended }) => ended - began,
};

const CASES = {
  "A writing step, among 200 files": { files: 200, ...writingStep },
  "A writing step, among 20,000 files": { files: 20_000, ...writingStep },
  "16 items of 3 s, 8 at once, among 3,000 files": { files: 3000, ...parallelItems },
  "To the first call, with 200 MB of packages": {
    files: 200,
    more: `cp -a ${PACKAGES} node_modules && cp -a ${PACKAGES} d0/node_modules`,
    ...toFirstCall,
  },
  "To the first call, with 20 GB of ignored data": {
    files: 200,
    more: "mkdir data && for part in $(seq 20); do fallocate -l 1G data/$part; done",
    ...toFirstCall,
  },
};

async function makeProject({ files, more = "true" }) {
  const folder = mkdtempSync(join(root, "work-"));
  for (let part = 0; part < files / 100; part++) makeFiles(join(folder, `d${part}`), 100);
  writeFileSync(join(folder, ".gitignore"), "node_modules\ndata\n");
  const commit =
    "git init -q && git add . && git -c gc.auto=0 -c user.name=a -c user.email=a@localhost commit -qm start";
  await execa("sh", ["-c", `${more} && ${commit} && sync`], { cwd: folder });
  return folder;
}

async function run(build, cli, folder, { job, reply, measure }) {
  const calls = [];
  const model = await scriptedModel({ executor: (request) => calls.push(performance.now()) && reply(request) });
  writeFileSync(
    `${folder}.json`,
    JSON.stringify({ goal: `Write, at ${Date.now()}.`, workspace: { path: folder }, ...job }),
  );
  const began = performance.now();
  await execaNode(cli, ["run", `${folder}.json`], { env: { ...model.env, LONGHAUL_HOME: join(root, build) } });
  const ended = performance.now();
  await model.close();
  rmSync(join(folder, "out"), { recursive: true });
  return measure({ began, calls, ended });
}

// The embedded database is made first, as that happens once for a user.
for (const [build, cli] of builds) await execaNode(cli, ["ls"], { env: { LONGHAUL_HOME: join(root, build) } });

const rows = {};
for (const [name, each] of Object.entries(CASES).filter(([title]) => title.includes(process.argv[3] ?? ""))) {
  const folder = await makeProject(each);
  const times = { this: [], other: [] };
  for (let turn = 0; turn < ROUNDS; turn++) {
    for (const [build, cli] of builds) times[build].push(await run(build, cli, folder, each));
  }
  const [ours, theirs = Number.NaN] = [median(times.this), median(times.other)];
  rows[name] = { "ms, this": round(ours, 0), "ms, other": round(theirs, 0), ratio: round(ours / theirs, 2) };
  rmSync(folder, { recursive: true });
}
console.table(rows);
console.log((await execa("sh", ["-c", "du -sm */*"], { cwd: root })).stdout);
rmSync(root, { recursive: true, maxRetries: 5 });
