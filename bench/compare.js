// Longhaul beside two peers, on one Postgres and one scripted model. Each step reads one file of 1.5 KB of random text.
//
//   npm run bench -- [steps] [agents]      Set LONGHAUL_DATABASE_URL to an empty database to measure a server.
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { embeddedAddress } from "../dist/db/embedded/launch.js";
import { openDatabase } from "../dist/db/open.js";
import { Longhaul } from "../dist/index.js";
import { curves } from "./curves.js";
import { instantModel, makeFiles, round, schemaBytes, startAgent } from "./harness.js";

const [steps = "1000", agents = "longhaul,createAgent,deepagents"] = process.argv.slice(2);
/** What deepagents stores grows with the square of the steps. */
const MOST_STEPS = { deepagents: 300 };
/** About the 80 messages at which createAgent summarizes. */
const CONTEXT_TOKENS = 19_000;
const EVERY = 50;

const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const folder = join(root, "work");
makeFiles(folder, Number(steps) + 1);
const env = { ...process.env, LONGHAUL_HOME: join(root, "home") };
const db = openDatabase(env);
await db.query("select 1");
const url = env.LONGHAUL_DATABASE_URL;
const connection = url ? { connectionString: url } : await embeddedAddress(env.LONGHAUL_HOME).locate();

async function measure(name) {
  const last = Math.min(Number(steps), MOST_STEPS[name] ?? Number.POSITIVE_INFINITY);
  const task = { folder, connection, schema: name.toLowerCase(), thread: root, contextTokens: CONTEXT_TOKENS };
  const marks = [];
  let step = 0;
  let tokens = 0;
  let measuringMs = 0;
  let resumedAt;
  const model = await instantModel(async (body) => {
    if (step > last) resumedAt = performance.now();
    else if (step % EVERY === 0) {
      const at = performance.now();
      marks.push({
        step,
        tokens,
        ms: at - measuringMs,
        bytes: await schemaBytes(db, task.schema),
        ...(await agent.usage()),
      });
      measuringMs += performance.now() - at;
    }
    if (step >= last) await agent.kill();
    tokens += body.length / 4;
    const file = `f${step++}`;
    return { name: "read_file", args: name === "deepagents" ? { file_path: `/${file}` } : { path: file } };
  });
  let agent = startAgent(name, task, { ...env, ...model.env });
  await agent.exited;
  if (marks.at(-1)?.step !== last) throw new Error(`${name} stopped at step ${step}`);
  step = last + 1;
  agent = startAgent(name, { ...task, resume: true }, { ...env, ...model.env });
  await agent.exited;
  model.close();

  const between = (from, to) => {
    const each = (key) => (to[key] - from[key]) / (to.step - from.step);
    return {
      "ms a step": round(each("ms")),
      "CPU ms a step": round(each("cpuMs")),
      "database KB a step": round(each("bytes") / 1000),
      "prompt tokens a step": Math.round(each("tokens")),
    };
  };
  return {
    curve: marks.slice(1).map((mark, index) => ({ step: mark.step, ...between(marks[index], mark) })),
    row: {
      steps: last,
      ...between(marks[0], marks.at(-1)),
      "peak MB": Math.round(marks.at(-1).peakMb),
      "resume ms": Math.round(resumedAt - (await agent.ready)),
    },
    emptyBytes: marks[0].bytes,
  };
}

const results = {};
for (const name of agents.split(",")) results[name] = await measure(name);
const pick = (key) => Object.fromEntries(Object.entries(results).map(([name, result]) => [name, result[key]]));
console.log(`Scripted model, on ${db.label}:`);
console.table(pick("row"));

const { longhaul: own, ...peers } = pick("row");
const fastest = Math.min(...Object.values(peers).map((row) => row["ms a step"]));
if (own) {
  if (Number.isFinite(fastest))
    console.log(`Time a step against the faster peer: ${round(own["ms a step"] / fastest, 2)}`);
  const longhaul = new Longhaul({ env });
  await longhaul.prune(root);
  console.log(
    `After prune: ${round(((await schemaBytes(db, "longhaul")) - results.longhaul.emptyBytes) / own.steps / 1000)} KB a step`,
  );
  await longhaul.close();
}
writeFileSync(
  join(root, "curves.svg"),
  curves(pick("curve"), ["ms a step", "database KB a step", "prompt tokens a step"]),
);
console.log(`Curves: ${join(root, "curves.svg")}`);
await db.close();
