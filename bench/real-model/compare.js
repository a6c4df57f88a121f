// Three loops on a real model, with the same tools and the same token budget, once on each task.
//
//   node bench/real-model/compare.js measured|tuning [TASK ...]
//
// `plain` stops when the model says that it is done. `retrying` then runs the check, and goes on while it fails. The two
// are the same until that moment, so they share one conversation. `longhaul` plans by itself.
// Set LONGHAUL_MODEL and OPENAI_BASE_URL: serve.sh gives one. SLOTS trials run at once. Each keeps its transcript.
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Agent, RetryAgent, request } from "undici";
import { Longhaul } from "../../dist/index.js";
import { parseJob } from "../../dist/job/parse.js";
import { openShell } from "../../dist/sandbox/shell.js";
import { median } from "../harness.js";
import { plainLoop } from "./plain-loop.js";
import { measured } from "./tasks.js";
import { tuning } from "./tuning.js";

const TOKENS = 24_000;
const OUTPUT_TOKENS = 300;
/** No trial starts after this. */
const LIMIT_MS = 2 * 60 * 60_000;
/** For every loop. It makes llama-server hold the model to the grammar of a call. */
const CALLING = { tool_choice: "required" };

const [set, ...only] = process.argv.slice(2);
const tasks = { measured, tuning }[set];
const root = mkdtempSync(join(tmpdir(), "longhaul-real-"));
const home = join(root, "home");
const env = { ...process.env, LONGHAUL_HOME: home };
const longhaul = new Longhaul({ env });
/** Longhaul waits for a slow server and retries a failing one, so the plain loops do too. */
const patient = new RetryAgent(new Agent({ headersTimeout: 0 }), { methods: ["POST"], throwOnError: false });
const results = [];

function prepare(name, place) {
  const { goal, files, check } = tasks[name];
  const folder = join(root, `${place}-${name}`);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const model = { context_window: 8192, max_output_tokens: OUTPUT_TOKENS, stall_timeout: "30m", extra_body: CALLING };
  return parseJob({
    goal,
    workspace: { path: folder, protect: "test.js" in files ? ["test.js"] : [] },
    models: { default: model },
    tools: { memory: false, delegate: false, shell: { timeout: "20s", sandbox: "required" } },
    done_when: [{ run: check }],
    // The deadline only ends a `wait` that the model chose to make long.
    budget: { tokens: TOKENS, deadline: new Date(Date.now() + 60 * 60_000).toISOString() },
  });
}

/** Grades a copy of the files as they are now. */
async function record(loop, name, job, { done, tokens }) {
  const copy = join(root, `graded-${loop}-${name}`);
  cpSync(job.workspace.path, copy, { recursive: true });
  const shell = await openShell(job.tools.shell, copy, home, env);
  const passes = async (command) => (await shell.run(command)).exitCode === 0;
  const { check, grade } = tasks[name];
  results.push({ loop, name, done, checked: await passes(check), right: await passes(grade), tokens });
  console.error(JSON.stringify(results.at(-1)));
}

async function plainAndRetrying(name) {
  const job = prepare(name, "plain");
  const shell = await openShell(job.tools.shell, job.workspace.path, home, env);
  const messages = [];
  let [tokens, last, claims] = [0, 0, 0];
  async function chat(messages, specs) {
    if (tokens + last + OUTPUT_TOKENS > TOKENS) return undefined;
    const tools = specs.map((spec) => ({ type: "function", function: spec }));
    const { statusCode, body } = await request(`${env.OPENAI_BASE_URL}/chat/completions`, {
      method: "POST",
      dispatcher: patient,
      headers: { "content-type": "application/json", authorization: `Bearer ${env.OPENAI_API_KEY}` },
      body: JSON.stringify({ model: env.LONGHAUL_MODEL, messages, tools, max_tokens: OUTPUT_TOKENS, ...CALLING }),
    });
    if (statusCode !== 200) {
      console.error(`The plain loop on ${name} ends, because the server refused: ${await body.text()}`);
      return undefined;
    }
    const { choices, usage } = await body.json();
    last = usage.total_tokens;
    tokens += last;
    return choices[0];
  }
  async function objection() {
    if (claims++ === 0) await record("plain", name, job, { done: true, tokens });
    const { exitCode, output } = await shell.run(tasks[name].check);
    return exitCode === 0
      ? undefined
      : `The check fails:\n${output.slice(0, 2000)}\nFind the cause and fix it, then call finish again.`;
  }

  const done = await plainLoop({ job, home: join(root, `home-${name}`), shell, messages }, chat, objection);
  await shell.session.close();
  if (claims === 0) await record("plain", name, job, { done, tokens });
  await record("retrying", name, job, { done, tokens });
  writeFileSync(`${job.workspace.path}.json`, JSON.stringify(messages, null, 1));
}

async function planned(name) {
  const job = prepare(name, "longhaul");
  const { thread, status, spent } = await longhaul.run(job, { yes: true });
  await record("longhaul", name, job, { done: status === "complete", tokens: spent.tokens });
  writeFileSync(`${job.workspace.path}.json`, JSON.stringify(await longhaul.logs(thread), null, 1));
}

// Task by task, so that a run that is cut short has given every loop the same tasks.
const names = only.length > 0 ? only : Object.keys(tasks);
const queue = names.flatMap((name) => [() => planned(name), () => plainAndRetrying(name)]);
console.error(`Transcripts are in ${root}`);
const work = async () => {
  while (queue.length > 0 && performance.now() < LIMIT_MS) await queue.shift()();
};
await Promise.all(Array.from({ length: Number(env.SLOTS ?? 1) }, work));

const table = ["plain", "retrying", "longhaul"].map((loop) => {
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
  };
});
console.log(`${env.LONGHAUL_MODEL} on the ${set} set, in ${Math.round(performance.now() / 60_000)} minutes:`);
console.table(table);
await Promise.all([longhaul.close(), patient.close()]);
