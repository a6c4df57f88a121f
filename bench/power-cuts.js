// Power cuts at seeded random moments, against the built CLI. The model is scripted; all else is real.
//
//   unshare --mount node bench/power-cuts.js [cuts] [seed] [CLI]      Needs root, for a disk of its own, and a sandbox.
//
// Longhaul's home, with the embedded database, and the workspace are on a disk that loses what was not synced. Each step
// of each job writes a file, appends a line by shell, and makes a payment on an MCP server that removes no duplicates.
// `unshare` keeps that disk out of the sight of other programs, and lets go of it however this script ends.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import fc from "fast-check";
import { processLives } from "../dist/db/lease.js";
import { scriptedModel } from "../dist/testing/index.js";
import { readJournal } from "../test/support/billing-server.js";
import { Disk } from "../test/support/disk.js";

const [wanted = 100, seed = 1] = process.argv.slice(2, 4).map(Number);
const CLI = process.argv[4] ?? join(import.meta.dirname, "../dist/cli/main.js");
const SERVER = join(import.meta.dirname, "../test/support/billing-server.js");
const STEPS = Array.from({ length: Math.min(25, 2 * wanted) }, (_, step) => String(step));
const KEY = "an ignored file, of which only a safety copy is left\n";

const root = mkdtempSync(join(tmpdir(), "longhaul-cuts-"));
const disk = new Disk(root);
const home = join(disk.folder, "home");
const moments = fc.sample(fc.noBias(fc.record({ kind: fc.nat(9), ms: fc.nat(400) })), { seed, numRuns: wanted * 10 });
const totals = { cuts: 0, jobs: 0, payments: 0, repeatedModelCalls: 0 };
const faults = { failedRuns: 0, repeatedPayments: 0, forgottenPayments: 0, uncountedCalls: 0, damagedFiles: 0 };

const longhaul = (args, env) =>
  execa(process.execPath, [CLI, ...args], {
    env: { ...env, LONGHAUL_HOME: home, LONGHAUL_DATABASE_URL: undefined },
    reject: false,
    all: true,
  });

function executor({ body }) {
  const step = body.messages.filter(({ role }) => role === "assistant").length;
  if (step === STEPS.length) return { name: "finish_milestone" };
  return [
    { name: "write_file", args: { path: `invoices/${step}`, content: `invoice ${step}\n` } },
    { name: "shell", args: { command: `echo ${step} >> log; rm -f key` } },
    { name: "billing__pay", args: { to: String(step), amount: 1 } },
  ];
}

async function killHelper() {
  const file = join(home, "db/helper.pid");
  const pid = existsSync(file) && Number(readFileSync(file, "utf8"));
  // The file may be from before a cut, and its number may be another process's by now.
  if (!pid || !processLives(pid) || !readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(home)) return;
  process.kill(pid, "SIGKILL");
  while (processLives(pid)) await sleep(5);
}

async function cutPower() {
  await killHelper();
  disk.cutPower();
  console.error(`${++totals.cuts} cuts so far`);
}

/** Counts a command that failed, and starts again with a new database. */
async function fail({ exitCode, all }) {
  faults.failedRuns++;
  console.error(`A command ended with exit code ${exitCode}:\n${all}`);
  await killHelper();
  rmSync(home, { recursive: true, force: true });
  await longhaul(["ls"]);
}

/** A cut comes during start-up, as a payment arrives, as a model call arrives, or a moment after such a call. */
async function untilMoment(child, { payments, calls }) {
  const { kind, ms } = moments.pop();
  if (kind === 0) return Promise.race([child, sleep(4 * ms)]);
  const count = kind <= 3 ? payments : calls;
  for (const before = count(); count() === before && child.exitCode === null; ) await sleep(1);
  if (kind > 4) await sleep(ms);
}

function writeJob(name, folder, journal) {
  mkdirSync(folder);
  writeFileSync(join(folder, ".gitignore"), "key\n");
  writeFileSync(join(folder, "key"), KEY);
  disk.sync();
  const pay = { approve: false, reconcile: { tool: "find_payment", args: { to: "{to}" } } };
  const job = {
    goal: "Write the invoices, and pay them.",
    workspace: { path: folder },
    tools: { shell: { sandbox: "required" } },
    mcp: { billing: { command: [process.execPath, SERVER, journal], tools: { pay } } },
    milestones: [{ id: "all", checks: [{ file: "log" }] }],
    budget: { tokens: "1B" },
  };
  writeFileSync(join(root, `${name}.json`), JSON.stringify(job));
  return join(root, `${name}.json`);
}

async function runJob(name) {
  const [folder, journal] = [join(disk.folder, name), join(root, `${name}.journal`)];
  const jobFile = writeJob(name, folder, journal);
  const model = await scriptedModel({ executor });
  const arrived = { payments: () => readJournal(journal).length, calls: () => model.requests.length };
  let result;
  do {
    const child = longhaul(["run", jobFile, "--name", name], model.env);
    if (totals.cuts < wanted) await untilMoment(child, arrived).then(() => child.kill("SIGKILL"));
    result = await child;
    if (result.signal) await cutPower();
  } while (result.signal);
  await model.close();

  const paid = readJournal(journal).map(({ to }) => to);
  totals.payments += paid.length;
  faults.repeatedPayments += paid.length - new Set(paid).size;
  if (result.exitCode !== 0) return fail(result);
  const { report } = JSON.parse((await longhaul(["report", name, "--json"])).stdout);
  const isOnRecord = (to) => paid.includes(to) && report.includes(`done: billing__pay {"amount":1,"to":"${to}"}`);
  faults.forgottenPayments += STEPS.filter((to) => !isOnRecord(to)).length;
  faults.uncountedCalls += Math.max(0, arrived.calls() - Number(/executor, scripted: (\d+) calls/.exec(report)[1]));
  faults.damagedFiles += countDamaged(folder);
  totals.repeatedModelCalls += arrived.calls() - (STEPS.length + 1);
}

function countDamaged(folder) {
  const expected = [
    [join(folder, "log"), `${STEPS.join("\n")}\n`],
    ...STEPS.map((step) => [join(folder, "invoices", step), `invoice ${step}\n`]),
    [join(folder, "key"), KEY],
  ];
  return expected.filter(([file, text]) => !existsSync(file) || readFileSync(file, "utf8") !== text).length;
}

try {
  // The first cut comes just after the database has been made.
  await longhaul(["ls"]);
  await cutPower();
  const opened = await longhaul(["ls"]);
  if (opened.failed) await fail(opened);
  while (totals.cuts < wanted) await runJob(`job-${totals.jobs++}`);
} finally {
  await killHelper();
  disk.unmount();
  rmSync(root, { recursive: true });
}
console.log(JSON.stringify({ model: "scripted", seed, ...totals, faults }));
process.exitCode = Number(Object.values(faults).some((count) => count > 0));
