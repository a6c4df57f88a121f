// Jobs of parallel items with payments, run by the built CLI and its workers, which are killed at seeded random moments.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, execaNode } from "execa";
import fc from "fast-check";
import { scriptedModel } from "../../dist/testing/index.js";
import { readJournal } from "./billing-server.js";

const CLI = join(import.meta.dirname, "../../dist/cli/main.js");
const SERVER = join(import.meta.dirname, "billing-server.js");
/** Every so many items append to one file as well, and so clash. */
const SHARING = 5;

/** Appends a line to the item's own file and pays it, on a server that removes no duplicates. */
function executor({ milestone, body }) {
  const item = Number(milestone.split(".")[1]);
  if (body.messages.some(({ role }) => role === "assistant")) return { name: "finish_milestone" };
  const files = item % SHARING === 0 ? `log/${item} shared` : `log/${item}`;
  return [
    { name: "shell", args: { command: `echo ${item} | tee -a ${files}; sleep 0.02` } },
    { name: "billing__pay", args: { to: String(item), amount: 1 } },
  ];
}

function writeJob(folder, items) {
  mkdirSync(join(folder, "log"), { recursive: true });
  writeFileSync(join(folder, "log/none"), "");
  const pay = { approve: false, reconcile: { tool: "find_payment", args: { to: "{to}" } } };
  const job = {
    goal: "Log and pay.",
    workspace: { path: folder },
    tools: { shell: { sandbox: "required" } },
    mcp: { billing: { command: [process.execPath, SERVER, `${folder}.journal`], tools: { pay } } },
    milestones: [{ id: "all", for_each: items, parallel: 6, checks: [{ file: "log/{item}" }] }],
    budget: { steps: 1e6, tokens: "1B" },
  };
  writeFileSync(`${folder}.json`, JSON.stringify(job));
}

/** How many entries are there too often, and how many are missing. */
function tally(totals, found, expected, twice, missing) {
  totals[twice] += found.length - new Set(found).size;
  totals[missing] += expected.filter((item) => !found.includes(item)).length;
}

/**
 * A kill of the parent's process is also one of the children that it runs, and so is a kill of a worker.
 * @param env Names a database that nothing else uses.
 */
export async function killFamilies({ root, env: given, kills, items, seed, onJob = () => {} }) {
  const model = await scriptedModel({
    executor: (request) => sleep(30).then(() => model.requests.splice(0) && executor(request)),
  });
  const env = { ...given, ...model.env };
  const start = (...args) => execaNode(CLI, args, { env, reject: false, stdin: "ignore" });
  const moments = fc.sample(fc.noBias(fc.record({ target: fc.nat(2), ms: fc.nat(600) })), { seed, numRuns: 3 * kills });
  const totals = { parentKills: 0, workerKills: 0, jobs: 0, items: 0, redone: 0 };
  const faults = { paidTwice: 0, unpaid: 0, mergedTwice: 0, lost: 0, strayProcesses: 0, strayCopies: 0 };
  const wantsMore = () => totals.parentKills + totals.workerKills < kills;

  /** Runs a worker, and kills and restarts it a random moment after it has begun to work. */
  async function keepWorker(isOver) {
    while (!isOver()) {
      const worker = start("worker", "--workers", "3");
      let hasWorked = false;
      worker.stderr.on("data", (text) => {
        hasWorked ||= / (complete|paused)/.test(text);
      });
      while (!isOver() && !(hasWorked && wantsMore())) await sleep(20);
      if (!isOver()) await sleep(moments.pop().ms);
      const isKill = !isOver();
      worker.kill(isKill ? "SIGKILL" : "SIGTERM");
      totals.workerKills += Number((await worker).signal === "SIGKILL");
    }
  }

  async function runParent(folder) {
    for (let stops = 0; ; ) {
      const parent = start("run", `${folder}.json`, "--name", folder, "--json");
      const moment = wantsMore() && moments.pop();
      // Most kills come a moment after the run's first merge, as its start-up would otherwise take nearly all of them.
      const sign = moment?.target === 0 ? /^Thread/ : /^(Verified|step)/;
      for await (const line of parent.iterable({ from: "stderr" }))
        if (moment && sign.test(line)) void sleep(moment.ms).then(() => parent.kill("SIGKILL"));
      const { signal, exitCode, stdout } = await parent;
      if (signal === "SIGKILL") totals.parentKills++;
      else if (exitCode === 0) return;
      // A worker may have taken the parent over.
      else if (JSON.parse(stdout).status !== "running" || ++stops > 600)
        throw new Error(`A run ended with exit code ${exitCode}:\n${stdout}`);
      else await sleep(300);
    }
  }

  let isOver = false;
  const worker = keepWorker(() => isOver);
  try {
    while (wantsMore()) {
      const folder = join(root, `job-${totals.jobs++}`);
      writeJob(folder, items);
      await runParent(folder);

      const all = Array.from({ length: items }, (_, index) => String(index + 1));
      const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []);
      const logged = all.flatMap((item) => linesOf(join(folder, "log", item)));
      tally(faults, logged, all, "mergedTwice", "lost");
      tally(
        faults,
        linesOf(join(folder, "shared")),
        all.filter((item) => item % SHARING === 0),
        "mergedTwice",
        "lost",
      );
      tally(
        faults,
        readJournal(`${folder}.journal`).map(({ to }) => to),
        all,
        "paidTwice",
        "unpaid",
      );
      totals.redone += (await start("logs", folder, "--grep", "redone")).stdout.split("clash:").length - 1;
      totals.items += items;
      onJob({ ...totals, ...faults });
    }
  } finally {
    isOver = true;
    await worker;
    await model.close();
  }
  const copies = join(env.LONGHAUL_HOME, "items");
  faults.strayCopies = existsSync(copies) ? readdirSync(copies).length : 0;
  const { stdout } = await execa("ps", ["-A", "-ww", "-o", "args="]);
  const isOurs = (line) => (line.includes(root) || line.includes(copies)) && !line.includes("helper.js");
  faults.strayProcesses = stdout.split("\n").filter(isOurs).length;
  return { totals, faults };
}
