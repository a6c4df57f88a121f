// Races, rounds and agents, with a scripted model. Set LONGHAUL_DATABASE_URL to measure a server. Needs a sandbox.
//
//   node bench/strategies.js race                   A race of 8 beside its winner alone, at 3 s a call
//   node bench/strategies.js gateway                The time to a reply's first byte, through the gateway and direct
//   node bench/strategies.js kills [N] [SEED]       `kill -9` during races and rounds
//   node bench/strategies.js agent-kills [N] [SEED] `kill -9` of Longhaul and of an agent, in turns
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../dist/testing/index.js";
import { killAgents } from "../test/support/agent-kills.js";
import { agentProvider } from "../test/support/agent-provider.js";
import { startCli } from "../test/support/killing.js";
import { killStrategies } from "../test/support/strategy-kills.js";
import { median, round } from "./harness.js";

const [which, kills, seed = 1] = process.argv.slice(2);
const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const env = { LONGHAUL_HOME: join(root, "home") };

/** Runs a job in a new folder with these files, and returns that and the seconds that the command took. */
async function runJob(job, files, more) {
  const folder = mkdtempSync(join(root, "job-"));
  mkdirSync(join(folder, "test"));
  for (const [path, text] of Object.entries({ ...files, "job.json": JSON.stringify(job) }))
    writeFileSync(join(folder, path), text);
  const { exitCode, durationMs, stdout, stderr } = await startCli(["run", "job.json"], { ...env, ...more }, folder);
  if (exitCode !== 0) throw new Error(stdout + stderr);
  return { folder, seconds: durationMs / 1000 };
}

/** The winner reads, edits and finishes. The others go on editing. */
async function race() {
  const run = (command) => ({ name: "shell", args: { command } });
  const winning = [{ name: "read_file", args: { path: "sum" } }, run("echo 3 > sum"), { name: "finish_milestone" }];
  const executor = async ({ body }) => {
    await sleep(3000);
    const turn = body.messages.filter(({ role }) => role === "assistant").length;
    return body.model === "scripted" ? winning[turn] : run(`echo ${10 + turn} > sum`);
  };
  const model = await scriptedModel({ executor });
  const files = { sum: "0", "test/sum.sh": '[ "$(cat sum)" = 3 ] || exit 1\n' };
  const job = {
    goal: "Mend it.",
    workspace: { protect: ["test"] },
    milestones: [{ id: "m", checks: [{ run: "sh test/sum.sh" }] }],
  };
  const racers = [..."abcdefg"].toSpliced(4, 0, "scripted");
  const [alone, raced] = [[], []];
  for (let trial = 0; trial < 3; trial++) {
    alone.push((await runJob(job, files, model.env)).seconds);
    raced.push((await runJob({ ...job, race: racers }, files, model.env)).seconds);
  }
  await model.close();
  return {
    "alone, s": round(median(alone)),
    "race of 8, s": round(median(raced)),
    ratio: round(median(raced) / median(alone), 2),
  };
}

/** The agent's own command makes both kinds of request in turns, of 80 KB each. It has the machine's network, to reach the stand-in. */
async function gateway() {
  const provider = await agentProvider(({ index }) => (index === 0 ? { run: "node probe.mjs > times" } : "Done."));
  const probe = `
    const body = JSON.stringify({ model: "gpt-4.1", stream: true, messages: [{ role: "user", content: "word ".repeat(16000) }] });
    async function firstByte(url, key) {
      const began = performance.now();
      const reply = await fetch(url + "/chat/completions", { method: "POST", body, headers: { authorization: "Bearer " + key } });
      let ms;
      for await (const _ of reply.body) ms ??= performance.now() - began;
      return ms;
    }
    const times = { direct: [], gateway: [] };
    for (let pair = 0; pair < 101; pair++) {
      times.direct.push(await firstByte("${provider.url}/v1", "${provider.key}"));
      times.gateway.push(await firstByte(process.env.OPENAI_BASE_URL, process.env.OPENAI_API_KEY));
    }
    console.log(JSON.stringify(times));`;
  const agent = { command: [process.execPath, join(import.meta.dirname, "../test/support/agent.js")] };
  const job = {
    goal: "Measure.",
    agent,
    tools: { shell: { network: true } },
    done_when: [{ file: "times" }],
    budget: { milestone_steps: 500 },
  };
  const { folder } = await runJob(job, { "probe.mjs": probe }, provider.env);
  provider.close();
  const { direct, gateway: through } = JSON.parse(readFileSync(join(folder, "times"), "utf8"));
  const p95 = (values) => values.toSorted((a, b) => a - b)[95];
  return {
    "direct, ms": round(median(direct)),
    "gateway, ms": round(median(through)),
    "added at p95, ms": round(p95(through) - p95(direct)),
  };
}

const killing = { root, env, seed: Number(seed) };
const benchmarks = {
  race,
  gateway,
  kills: () => killStrategies({ ...killing, kills: Number(kills ?? 200) }),
  "agent-kills": () => killAgents({ ...killing, kills: Number(kills ?? 50) }),
};
console.log("Scripted model:", await benchmarks[which]());
