// How long commands take to start, as a multiple of a bare Node start in the same run. The model is scripted.
//
//   node bench/start.js [rounds]
import { spawnSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { median, round } from "./harness.js";

const rounds = Number(process.argv[2] ?? 21);
const cli = join(import.meta.dirname, "../dist/cli/main.js");
const finishing = [
  { name: "write_file", args: { path: "done", content: "" } },
  { name: "finish_milestone", args: { summary: "Done." } },
];
const model = await scriptedModel({ executor: [finishing] });
// Variables such as NODE_EXTRA_CA_CERTS slow a bare start, which would flatter every ratio.
const env = { PATH: process.env.PATH, ...model.env, LONGHAUL_HOME: mkdtempSync(join(tmpdir(), "longhaul-bench-")) };
const longhaul = new Longhaul({ env });
await longhaul.run({ goal: "Finish.", milestones: [{ id: "m", checks: [{ file: "done" }] }] }, { name: "one" });
await Promise.all([longhaul.close(), model.close()]);

function time(args) {
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env });
  if (status !== 0) throw new Error(`${args.join(" ")} failed: ${stderr}`);
  return performance.now() - began;
}

const commands = ["--help", "status one", "ls", "logs one", "report one", "history one", "resume one"];
const runs = {
  "node -e 0": ["-e", "0"],
  ...Object.fromEntries(commands.map((line) => [line, [cli, ...line.split(" ")]])),
};
// Taken in turns, so that a busy moment falls on all of them alike.
const samples = Array.from({ length: rounds }, () => Object.values(runs).map(time));
const medians = Object.keys(runs).map((name, column) => [name, median(samples.map((row) => row[column]))]);

const bare = medians[0][1];
console.table(
  Object.fromEntries(medians.map(([name, ms]) => [name, { ms: Math.round(ms), "times node": round(ms / bare) }])),
);
