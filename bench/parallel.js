// Parallel items through the built CLI: the speed-up, and what grows with the items. The model is scripted.
//
//   node bench/parallel.js speed | flat [ITEMS ...]      Set LONGHAUL_DATABASE_URL to measure a server. Needs Linux.
//
// Each item takes two calls: one reads a file, and the other writes one and finishes. Its check is a command.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, execaNode } from "execa";
import { scriptedModel } from "../dist/testing/index.js";
import { makeFiles, round } from "./harness.js";

const CLI = join(import.meta.dirname, "../dist/cli/main.js");
const SOURCE_FILES = 1000;
const [mode = "speed", ...sizes] = process.argv.slice(2);
const root = mkdtempSync(join(tmpdir(), "longhaul-parallel-"));
const LONGHAUL_HOME = join(root, "home");

async function measure({ items, parallel, callMs }) {
  const folder = mkdtempSync(join(root, "work-"));
  makeFiles(join(folder, "src"), SOURCE_FILES);
  makeFiles(join(folder, "node_modules/package"), 2000);
  mkdirSync(join(folder, "out"));
  let callsMs = 0;
  const model = await scriptedModel({
    async executor({ milestone, body }) {
      const began = performance.now();
      await sleep(callMs);
      callsMs += performance.now() - began;
      model.requests.length = 0;
      const number = milestone.split(".")[1];
      if (!body.messages.some(({ role }) => role === "assistant"))
        return { name: "read_file", args: { path: `src/f${number % SOURCE_FILES}` } };
      return [{ name: "write_file", args: { path: `out/${number}`, content: "done" } }, { name: "finish_milestone" }];
    },
  });
  const checks = [{ run: "test -s out/{item} -a -s node_modules/package/f0" }];
  const job = {
    goal: "Do each item.",
    workspace: { path: folder },
    milestones: [{ id: "all", for_each: items, parallel, checks }],
    budget: { steps: 10 * items, tokens: "1B" },
  };
  writeFileSync(`${folder}.json`, JSON.stringify(job));

  const env = { ...model.env, LONGHAUL_HOME };
  const run = execaNode(CLI, ["run", `${folder}.json`, "--json"], { env, stderr: "ignore", reject: false });
  const peak = { memory: 0, copies: 0 };
  const sample = async () => {
    const { stdout } = await execa("du", ["-sk", join(LONGHAUL_HOME, "items")], { reject: false });
    peak.copies = Math.max(peak.copies, Number.parseInt(stdout, 10) || 0);
    peak.memory = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${run.pid}/status`, "utf8"))[1]);
  };
  const timer = mode === "flat" && setInterval(() => sample().catch(() => {}), 3000);
  const { stdout, durationMs } = await run;
  clearInterval(timer);
  await model.close();
  const { steps, status, reason } = JSON.parse(stdout);
  if (status !== "complete" || steps !== 2 * items) throw new Error(`${status} after ${steps} steps. ${reason}`);
  const times = { items, parallel, seconds: round(durationMs / 1000) };
  if (mode === "speed")
    return { ...times, "the calls in a row": round(callsMs / 1000), "times as fast": round(callsMs / durationMs) };
  const memory = { "peak memory, MB": Math.round(peak.memory / 1024), "copies, MB": Math.round(peak.copies / 1024) };
  return { ...times, "ms for each item": Math.round(durationMs / items), ...memory };
}

const CASES = {
  speed: [
    { items: 48, parallel: 16, callMs: 3000 },
    { items: 320, parallel: 32, callMs: 10_000 },
  ],
  flat: [
    { items: 100, parallel: 8, callMs: 0 },
    { items: 1000, parallel: 8, callMs: 0 },
    { items: 100, parallel: 16, callMs: 0 },
  ],
};

// The embedded database is made first, as that happens once for a user.
await execaNode(CLI, ["ls"], { env: { LONGHAUL_HOME } });
const rows = [];
for (const each of CASES[mode].filter(({ items }) => sizes.length === 0 || sizes.includes(String(items))))
  rows.push(await measure(each));
console.log(`${process.env.LONGHAUL_DATABASE_URL ? "Server" : "Embedded"} database, scripted model:`);
console.table(rows);
for (const path of ["items", "snapshots"]) rmSync(join(LONGHAUL_HOME, path), { recursive: true, force: true });
