// What a command costs in the run's sandbox, against a fresh sandbox for each command, as checks get.
//
//   node bench/commands.js [OTHER_BUILD]
//
// With the folder of another built checkout, it also compares whole steps with that build. The model is scripted.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseJob } from "../dist/job/parse.js";
import { openShell } from "../dist/sandbox/shell.js";
import { scriptedModel } from "../dist/testing/index.js";
import { median, round } from "./harness.js";

const COMMANDS = 300;
const STEPS = 100;
const ROUNDS = 3;
const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-commands-")));
const scratch = () => mkdtempSync(join(root, "folder-"));
const env = { PATH: process.env.PATH, HOME: process.env.HOME };
const { signal } = new AbortController();

async function time(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const shellWith = (network) =>
  openShell(
    parseJob({ goal: "-", tools: { shell: { sandbox: "required", network } } }).tools.shell,
    scratch(),
    scratch(),
    env,
  );
const [offline, listed] = [await shellWith(false), await shellWith(["example.com"])];
if (!offline.sandbox) throw new Error(offline.problem);
const ways = {
  "a fresh sandbox": () => offline.run("true"),
  "the run's sandbox": () => offline.session.run("true", 60_000, signal),
  "the same, with a list of hosts": () => listed.session.run("true", 60_000, signal),
};
// Taken in turns, so that a busy moment falls on all of them alike.
const samples = [];
for (let count = 0; count < COMMANDS; count++) {
  samples.push([]);
  for (const way of Object.values(ways)) samples.at(-1).push(await time(way));
}
await Promise.all([offline.session.close(), listed.session.close()]);
const rows = Object.keys(ways).map((way, column) => ({
  way,
  "first, ms": round(samples[0][column]),
  "median, ms": round(median(samples.map((row) => row[column]))),
}));
console.table(rows.map((row) => ({ ...row, ratio: round(row["median, ms"] / rows[0]["median, ms"], 2) })));

/** The median time from one request to the next, in a job of one command a step. */
async function stepTime(build) {
  const { Longhaul } = await import(resolve(build, "dist/index.js"));
  const times = [];
  const executor = ({ index }) =>
    times.push(performance.now()) && { name: "shell", args: { command: `echo ${index}` } };
  const model = await scriptedModel({ executor });
  const longhaul = new Longhaul({ env: { ...env, ...model.env, LONGHAUL_HOME: scratch() } });
  const budget = { steps: STEPS, milestone_steps: STEPS + 1 };
  await longhaul.run({ goal: "-", milestones: [{ id: "m", checks: [{ file: "never" }] }], budget });
  await Promise.all([longhaul.close(), model.close()]);
  return median(times.slice(1).map((at, index) => at - times[index]));
}

if (process.argv[2]) {
  const pairs = [];
  for (let count = 0; count < ROUNDS; count++)
    pairs.push([await stepTime(process.argv[2]), await stepTime(join(import.meta.dirname, ".."))]);
  const [other, own] = [0, 1].map((column) => median(pairs.map((pair) => pair[column])));
  console.table([{ "a step there, ms": round(other), "a step here, ms": round(own), ratio: round(own / other, 2) }]);
}
rmSync(root, { recursive: true, force: true });
