// Whether a late step costs what an early one did. The model is scripted and instant; all else is real.
//
//   node bench/long.js [steps]      Set LONGHAUL_DATABASE_URL to an empty database to measure a server.
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openDatabase } from "../dist/db/open.js";
import { Longhaul } from "../dist/index.js";
import { instantModel, makeFiles, median, round, schemaBytes, startAgent } from "./harness.js";

const steps = Number(process.argv[2] ?? 100_000);
const FILES = 1000;
const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const folder = join(root, "work");
makeFiles(folder, FILES);
writeFileSync(join(folder, "once"), "The staging gateway listens on port 48213.");
const env = { ...process.env, LONGHAUL_HOME: join(root, "home") };
const db = openDatabase(env);
const read = (step) => ({ name: "read_file", args: { path: step === 10 ? "once" : `f${step % FILES}` } });

/** Runs a thread for so many reads, and kills it there. A call that `onStep` returns is made in between. */
async function drive(thread, last, contextTokens, onStep) {
  let step = 0;
  const model = await instantModel(async (body) => {
    const call = await onStep?.(step, body, agent);
    if (call) return call;
    if (step === last) await agent.kill();
    return read(step++);
  });
  const agent = startAgent("longhaul", { folder, thread, contextTokens }, { ...env, ...model.env });
  await agent.exited;
  model.close();
  if (step < last) throw new Error(`${thread} stopped at step ${step}`);
}

let previous = Buffer.alloc(0);
const bytes = { repeated: 0, all: 0 };
await drive("default", 1000, undefined, (_, body) => {
  let same = 0;
  while (same < body.length && body[same] === previous[same]) same++;
  bytes.repeated += same;
  bytes.all += body.length;
  previous = body;
});
console.log(
  `Prompt bytes that repeat the previous prompt's prefix, at the default limit: ${round((100 * bytes.repeated) / bytes.all)}%`,
);

const thousands = [];
let began;
let recall;
await drive("short", 100, 19_000);
await drive("long", steps, 19_000, async (step, body, agent) => {
  if (step % 1000 !== 0) return;
  if (!recall) {
    const ms = performance.now() - began;
    thousands.push({ ms, bytes: await schemaBytes(db, "longhaul"), ...(await agent.usage(true)) });
    if (step > 0) console.error(`step ${step}: ${round(ms / 1000)} ms a step`);
  }
  if (!recall && (step === 5000 || step === steps)) {
    recall = { at: performance.now(), forgotten: !body.includes("48213") };
    return { name: "recall", args: { query: "which port does the gateway use" } };
  }
  if (recall) {
    const found = recall.forgotten && body.includes("48213");
    console.log(
      `At step ${step}, recall ${found ? "finds" : "MISSES"} what step 10 read, in ${Math.round(performance.now() - recall.at)} ms`,
    );
  }
  recall = undefined;
  began = performance.now();
});

const thousand = (index) => {
  const [before, after] = [thousands.at(index - 1), thousands.at(index)];
  return {
    "ms a step": after.ms / 1000,
    "CPU ms a step": (after.cpuMs - before.cpuMs) / 1000,
    "database KB a step": (after.bytes - before.bytes) / 1e6,
    "heap MB": after.heapMb,
    "resident MB": after.rssMb,
  };
};
const compared = (early, late, names) =>
  console.table(
    Object.fromEntries(
      Object.keys(early).map((key) => [
        key,
        { [names[0]]: round(early[key]), [names[1]]: round(late[key]), ratio: round(late[key] / early[key], 2) },
      ]),
    ),
  );
console.log(`${steps} steps, scripted model, on ${db.label}:`);
compared(thousand(2), thousand(-1), ["second thousand", "last thousand"]);

// From the call to the first request that the model sees. The question that it then asks ends the run.
let askedAt;
const model = await instantModel(() => {
  askedAt = performance.now();
  return { name: "ask_human", args: { question: `Go on, at ${askedAt}?` } };
});
const longhaul = new Longhaul({ env: { ...env, ...model.env } });
const operations = {
  "status, ms": (thread) => longhaul.status(thread).then(() => performance.now()),
  "50 of history, ms": (thread) => longhaul.history(thread).then(() => performance.now()),
  "resume, ms": (thread) => longhaul.resume(thread).then(() => askedAt),
};
const times = { short: {}, long: {} };
for (let trial = 0; trial < 15; trial++) {
  for (const [thread, taken] of Object.entries(times)) {
    for (const [name, operation] of Object.entries(operations)) {
      const start = performance.now();
      taken[name] = [...(taken[name] ?? []), (await operation(thread)) - start];
    }
    await longhaul.decide(thread, { decision: "answer", text: "Yes." });
  }
}
const medians = (taken) => Object.fromEntries(Object.entries(taken).map(([name, all]) => [name, median(all)]));
compared(medians(times.short), medians(times.long), ["100 steps", `${steps} steps`]);
model.close();
await Promise.all([longhaul.close(), db.close()]);
