// Real `kill -9`s at seeded random moments, against the built CLI. The model is scripted; all else is real.
//
//   node bench/kills.js [kills] [seed]      Set LONGHAUL_DATABASE_URL to measure a server. Needs a sandbox.
//
// Each step of each job appends a line by shell and makes a payment on an MCP server that removes no duplicates.
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import fc from "fast-check";
import { scriptedModel } from "../dist/testing/index.js";
import { readJournal } from "../test/support/billing-server.js";

const [wanted = 500, seed = 1] = process.argv.slice(2).map(Number);
const STEPS = 25;
const CLI = join(import.meta.dirname, "../dist/cli/main.js");
const SERVER = join(import.meta.dirname, "../test/support/billing-server.js");
const root = mkdtempSync(join(tmpdir(), "longhaul-kills-"));

// Most kills come a moment after the run's first step, as its start-up would otherwise take nearly all of them.
const moments = fc.sample(fc.noBias(fc.record({ early: fc.nat(9), ms: fc.nat(250) })), { seed, numRuns: wanted * 2 });
const totals = { kills: 0, jobs: 0, duplicates: 0, lostSteps: 0, strayProcesses: 0, repeatedModelCalls: 0 };

function executor({ body }) {
  const step = body.messages.filter(({ role }) => role === "assistant").length;
  if (step === STEPS) return { name: "finish_milestone" };
  return [
    { name: "shell", args: { command: `echo ${step} >> log; sleep 0.02 # ${root}` } },
    { name: "billing__pay", args: { to: String(step), amount: 1 } },
  ];
}

async function strays() {
  const find = async () =>
    (await execa("ps", ["-A", "-ww", "-o", "args="])).stdout
      .split("\n")
      .filter((line) => line.includes(root) && !line.includes("helper.js"));
  for (let tries = 0; tries < 20 && (await find()).length > 0; tries++) await sleep(25);
  return (await find()).length;
}

while (totals.kills < wanted) {
  const folder = join(root, `job-${totals.jobs++}`);
  const journal = `${folder}.journal`;
  mkdirSync(folder);
  const pay = { approve: false, reconcile: { tool: "find_payment", args: { to: "{to}" } } };
  const job = {
    goal: "Log and pay.",
    workspace: { path: folder },
    tools: { shell: { sandbox: "required" } },
    mcp: { billing: { command: [process.execPath, SERVER, journal], tools: { pay } } },
    milestones: [{ id: "all", checks: [{ file: "log" }] }],
    budget: { tokens: "1B" },
  };
  writeFileSync(`${folder}.json`, JSON.stringify(job));
  const model = await scriptedModel({ executor });

  for (let killed = true; killed; ) {
    const env = { ...model.env, LONGHAUL_HOME: join(root, "home") };
    const child = execa(process.execPath, [CLI, "run", `${folder}.json`, "--name", folder], { env, reject: false });
    const moment = totals.kills < wanted && moments.pop();
    for await (const line of child.iterable({ from: "stderr" })) {
      if (!moment || !(moment.early === 0 ? /^Thread/ : /^(step|Done)/).test(line)) continue;
      void sleep(moment.ms).then(() => child.kill("SIGKILL"));
    }
    const { signal, exitCode, stdout } = await child;
    killed = signal === "SIGKILL";
    if (!killed && exitCode !== 0) throw new Error(`A run ended with exit code ${exitCode}:\n${stdout}`);
    totals.kills += Number(killed);
    totals.strayProcesses += await strays();
  }

  const lines = readFileSync(join(folder, "log"), "utf8").trimEnd().split("\n");
  for (const done of [lines, readJournal(journal).map(({ to }) => to)]) {
    totals.duplicates += done.length - new Set(done).size;
    totals.lostSteps += STEPS - new Set(done).size;
  }
  totals.repeatedModelCalls += model.requests.length - (STEPS + 1);
  await model.close();
  console.error(`${totals.kills} kills so far`);
}

console.log(
  `${process.env.LONGHAUL_DATABASE_URL ? "Server" : "Embedded"} database, scripted model, seed ${seed}:`,
  totals,
);
process.exitCode = Number(totals.duplicates + totals.lostSteps + totals.strayProcesses > 0);
