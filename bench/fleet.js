// Many threads on a few workers that keep dying. The model is scripted and takes 200 ms; all else is real.
//
//   node bench/fleet.js chaos [threads]    Three workers, one killed every 20 s, and one restart of the database.
//   node bench/fleet.js speed [threads]    Steps a second with one worker and with two, and where the time goes.
//
// LONGHAUL_DATABASE_URL names an empty database on a server. For `chaos`, RESTART_COMMAND restarts that server.
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { execa, execaNode } from "execa";
import { openDatabase } from "../dist/db/open.js";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { billingServer, readJournal } from "../test/support/billing-server.js";

const [mode = "chaos", count = mode === "chaos" ? "200" : "20"] = process.argv.slice(2);
const STEPS = 50;
const PLACES = "10";
const root = mkdtempSync(join(tmpdir(), "longhaul-fleet-"));
const journal = join(root, "journal");

// The target outlives the workers, as a real one would, and removes no duplicates.
const billing = createServer(async (request, response) => {
  if (request.method !== "POST") return void response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  await billingServer(journal).connect(transport);
  await transport.handleRequest(request, response);
});
await once(billing.listen(0, "127.0.0.1"), "listening");

let calls = 0;
const model = await scriptedModel({
  async executor({ body, text }) {
    model.requests.length = 0;
    calls++;
    await sleep(200);
    const step = body.messages.filter(({ role }) => role === "assistant").length + 1;
    if (step === 1) return { name: "write_file", args: { path: "notes", content: "line\n".repeat(STEPS) } };
    if (step === STEPS / 2) return { name: "billing__pay", args: { to: /^Pay (\S+)/m.exec(text)[1], amount: 1 } };
    if (step === STEPS) return { name: "finish_milestone" };
    return { name: "read_file", args: { path: "notes", offset: step } };
  },
});
const env = { ...process.env, ...model.env, LONGHAUL_HOME: join(root, "home") };
const db = openDatabase(env);
const longhaul = new Longhaul({ env });

async function queue(batch) {
  const pay = { approve: false, reconcile: { tool: "find_payment", args: { to: "{to}" } } };
  const mcp = { billing: { url: `http://127.0.0.1:${billing.address().port}/`, tools: { pay } } };
  for (let index = 0; index < Number(count); index++) {
    const milestones = [{ id: "all", checks: [{ file: "notes" }] }];
    await longhaul.run({ goal: `Pay ${batch}-${index} once.`, mcp, milestones }, { detach: true });
  }
}

let started = 0;
/** Each has a disk of its own. */
function startWorker() {
  const options = { env: { ...env, LONGHAUL_HOME: join(root, `worker-${started++}`) }, reject: false, stdio: "ignore" };
  return execaNode(join(import.meta.dirname, "../dist/cli/main.js"), ["worker", "--workers", PLACES], options);
}
const stop = (workers) => Promise.all(workers.map((worker) => worker.kill("SIGTERM") && worker));
const one = async (sql, values) => (await db.query(sql, values))[0];
const unfinished = async () =>
  (await one("select count(*)::int from longhaul.runs where status in ('pending', 'running')")).count;

async function chaos() {
  await queue("chaos");
  const workers = [1, 2, 3].map(startWorker);
  const began = performance.now();
  const orphans = new Map();
  const takeovers = [];
  let kills = 0;
  let restart;
  while ((await unfinished()) > 0) {
    const now = performance.now();
    if (now - began > (kills + 1) * 20_000) {
      const victim = workers.shift();
      victim.kill("SIGKILL");
      await victim;
      kills++;
      const held = await db.query("select id, lease from longhaul.threads where owner->>'pid' = $1", [
        String(victim.pid),
      ]);
      for (const { id, lease } of held) orphans.set(id, { lease, at: now });
      // As if it had been on another machine, where nobody can see that it is dead until its lease runs out.
      await db.query(`update longhaul.threads set owner = owner || '{"machine": "far"}' where owner->>'pid' = $1`, [
        String(victim.pid),
      ]);
      workers.push(startWorker());
    }
    if (kills === 2) restart ??= execa("sh", ["-c", process.env.RESTART_COMMAND], { stdio: "ignore" });
    for (const { id, lease } of await db.query("select id, lease from longhaul.threads where id = any($1)", [
      [...orphans.keys()],
    ])) {
      if (lease === orphans.get(id).lease) continue;
      takeovers.push((performance.now() - orphans.get(id).at) / 1000);
      orphans.delete(id);
    }
    await sleep(250);
  }
  await stop(workers);
  const paid = readJournal(journal).map(({ to }) => to);
  const statuses = await longhaul.list({ limit: Number(count) });
  takeovers.sort((a, b) => a - b);
  const result = {
    complete: statuses.filter(({ status }) => status === "complete").length,
    payments: paid.length,
    repeatedPayments: paid.length - new Set(paid).size,
    kills,
    databaseRestarts: Number((await restart) !== undefined),
    takeovers: takeovers.length,
    medianTakeoverSeconds: Number(takeovers[takeovers.length >> 1]?.toFixed(1)),
    longestTakeoverSeconds: Number(takeovers.at(-1)?.toFixed(1)),
    repeatedModelCalls: calls - STEPS * count,
    seconds: Math.round((performance.now() - began) / 1000),
  };
  console.log(`${count} threads of ${STEPS} steps, scripted model:`, result);
  process.exitCode = Number(result.complete < count || result.repeatedPayments > 0);
}

const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.sys + times.irq, 0);
const cpuMs = (pid) =>
  readFileSync(`/proc/${pid}/stat`, "latin1")
    .split(" ")
    .slice(13, 15)
    .reduce((sum, ticks) => sum + ticks * 10, 0);

async function speed() {
  const rows = {};
  for (const size of [1, 2]) {
    await queue(`speed${size}`);
    const workers = Array.from({ length: size }, startWorker);
    const sample = () => ({
      at: performance.now(),
      calls,
      busy: busyMs(),
      own: workers.reduce((sum, { pid }) => sum + cpuMs(pid), 0),
    });
    const from = calls;
    while (calls === from) await sleep(50);
    const before = sample();
    while ((await unfinished()) > 0) await sleep(250);
    const spent = Object.fromEntries(Object.entries(sample()).map(([key, value]) => [key, value - before[key]]));
    await stop(workers);
    rows[`${size} of ${PLACES} places`] = {
      "steps a second": Math.round((spent.calls / spent.at) * 1000),
      "workers' CPU ms a step": Number((spent.own / spent.calls).toFixed(1)),
      "other CPU ms a step": Number(((spent.busy - spent.own) / spent.calls).toFixed(1)),
      [`share of ${cpus().length} cores busy`]: Number((spent.busy / spent.at / cpus().length).toFixed(2)),
    };
  }
  console.log(`${count} threads of ${STEPS} steps each time, scripted model:`);
  console.table(rows);
}

await (mode === "chaos" ? chaos() : speed());
billing.close();
await Promise.all([longhaul.close(), db.close(), model.close()]);
