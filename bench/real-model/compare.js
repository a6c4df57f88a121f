// Longhaul against a plain tool loop, on a real model, with the same tools and the same token budget.
//
//   node bench/real-model/compare.js tuning|untuned [TRIALS] [LOOP or TASK ...]
//
// The loops are `plain`, `longhaul` with the goal written as its one milestone, and `planned`, which plans by itself.
// Set LONGHAUL_MODEL and OPENAI_BASE_URL: serve.sh gives one. Each trial's folder keeps its transcript.
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Agent, fetch } from "undici";
import { Longhaul } from "../../dist/index.js";
import { parseJob } from "../../dist/job/parse.js";
import { openShell } from "../../dist/workspace/shell.js";
import { median } from "../harness.js";
import { plainLoop } from "./plain-loop.js";
import { tuning, untuned } from "./tasks.js";

const TOKENS = 16_000;
const OUTPUT_TOKENS = 300;
/** For every loop. It makes llama-server hold the model to the grammar of a call. */
const CALLING = { tool_choice: "required" };

const [set, trials = "1", ...only] = process.argv.slice(2);
const tasks = { tuning, untuned }[set];
const root = mkdtempSync(join(tmpdir(), "longhaul-real-"));
const env = { ...process.env, LONGHAUL_HOME: join(root, "home") };
const longhaul = new Longhaul({ env });
const patient = new Agent({ headersTimeout: 0 });

const loops = {
  async plain(job, home) {
    let tokens = 0;
    let last = 0;
    const { done, messages } = await plainLoop(job, home, async (messages, specs) => {
      if (tokens + last + OUTPUT_TOKENS > TOKENS) return undefined;
      const tools = specs.map((spec) => ({ type: "function", function: spec }));
      const response = await fetch(`${env.OPENAI_BASE_URL}/chat/completions`, {
        method: "POST",
        dispatcher: patient,
        headers: { "content-type": "application/json", authorization: `Bearer ${env.OPENAI_API_KEY}` },
        body: JSON.stringify({ model: env.LONGHAUL_MODEL, messages, tools, max_tokens: OUTPUT_TOKENS, ...CALLING }),
      });
      if (!response.ok) throw new Error(await response.text());
      const { choices, usage } = await response.json();
      last = usage.total_tokens;
      tokens += last;
      return choices[0];
    });
    return { done, tokens, transcript: messages };
  },
  longhaul: (job) => drive({ ...job, milestones: [{ id: "work", title: job.goal, checks: job.done_when }] }),
  planned: (job) => drive(job),
};

async function drive(job) {
  const { thread, status, spent } = await longhaul.run(job, { yes: true });
  return { done: status === "complete", tokens: spent.tokens, transcript: await longhaul.logs(thread) };
}

async function trial({ loop, name, number }) {
  const { goal, files, check, grade } = tasks[name];
  const place = join(root, `${loop}-${name}-${number}`);
  const folder = join(place, "work");
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const job = {
    goal,
    workspace: { path: folder, protect: "test.js" in files ? ["test.js"] : [] },
    models: { default: { context_window: 8192, max_output_tokens: OUTPUT_TOKENS, extra_body: CALLING } },
    tools: { memory: false, delegate: false, shell: { timeout: "20s", sandbox: "required" } },
    done_when: [{ run: check }],
    // The deadline only ends a `wait` that the model chose to make long.
    budget: { tokens: TOKENS, deadline: new Date(Date.now() + 600_000).toISOString() },
  };
  const { done, tokens, transcript } = await loops[loop](job, join(place, "home"));
  writeFileSync(join(place, "transcript.json"), JSON.stringify(transcript, null, 1));
  const shell = await openShell(parseJob(job).tools.shell, folder, join(place, "home"), env);
  const passes = async (command) => (await shell.run(command)).exitCode === 0;
  const result = { loop, name, done, checked: await passes(check), right: await passes(grade), tokens };
  console.error(JSON.stringify(result));
  return result;
}

const chosen = (names) =>
  names.some((name) => only.includes(name)) ? names.filter((name) => only.includes(name)) : names;
// Loop by loop, so that a local server's prompt cache holds.
const queue = Array.from({ length: Number(trials) }).flatMap((_, number) =>
  chosen(Object.keys(loops)).flatMap((loop) => chosen(Object.keys(tasks)).map((name) => ({ loop, name, number }))),
);
console.error(`Transcripts are in ${root}`);
const results = [];
for (const each of queue) results.push(await trial(each));

const table = chosen(Object.keys(loops)).map((loop) => {
  const own = results.filter((result) => result.loop === loop);
  const count = (holds) => own.filter(holds).length;
  return {
    loop,
    trials: own.length,
    "done and right": count(({ done, right }) => done && right),
    'false "done"': count(({ done, right }) => done && !right),
    "of those, past the visible check": count(({ done, right, checked }) => done && !right && checked),
    "right, but never said so": count(({ done, right }) => !done && right),
    "median tokens": median(own.map(({ tokens }) => tokens)),
    "all tokens": own.reduce((sum, { tokens }) => sum + tokens, 0),
  };
});
console.log(`${env.LONGHAUL_MODEL} on the ${set} set:`);
console.table(table);
await Promise.all([longhaul.close(), patient.close()]);
