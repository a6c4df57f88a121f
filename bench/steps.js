// What a step costs, and whether that grows. The model is scripted and instant; all else is real.
//
//   node bench/steps.js [steps]      Set LONGHAUL_DATABASE_URL to an empty database to measure a server.
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openDatabase } from "../dist/db/open.js";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";

const steps = Number(process.argv[2] ?? 1000);
const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const folder = join(root, "work");
mkdirSync(folder);
for (let index = 0; index < steps; index++)
  writeFileSync(join(folder, `f${index}`), randomBytes(1152).toString("base64"));

const env = { ...process.env, LONGHAUL_HOME: join(root, "home") };
const db = openDatabase(env);
async function storedBytes() {
  const sql =
    "select sum(pg_total_relation_size(oid))::float8 as bytes from pg_class where relnamespace = 'longhaul'::regnamespace and relkind = 'r'";
  return (await db.query(sql))[0].bytes;
}

/** One mark per hundred steps. */
const marks = [];
const model = await scriptedModel({
  async executor({ index }) {
    model.requests.length = 0;
    if (index % 100 === 0) marks.push({ ms: performance.now(), bytes: await storedBytes() });
    if (index < steps) return { name: "read_file", args: { path: `f${index}` } };
    return { name: "finish_milestone" };
  },
  summarizer: () => randomBytes(1152).toString("base64"),
});
const longhaul = new Longhaul({ env: { ...env, ...model.env } });
const { status } = await longhaul.run({
  goal: "Read every file.",
  workspace: { path: folder },
  milestones: [{ id: "read", checks: [{ file: "f0" }] }],
  budget: { steps: steps + 1, milestone_steps: steps + 1, tokens: "100B" },
});
if (status !== "complete") throw new Error(`The run ended ${status}`);

const perStep = (key, from, to) => (marks.at(to)[key] - marks.at(from)[key]) / 100;
const hundreds = marks.slice(1).map((_, index) => ({
  "ms a step": Number(perStep("ms", index, index + 1).toFixed(1)),
  "KB a step": Number((perStep("bytes", index, index + 1) / 1000).toFixed(1)),
}));
console.log(`${steps} steps with 1.5 KB results, scripted model, on ${db.label}. By hundreds:`);
console.table(hundreds);
console.log(`Stored: ${((marks.at(-1).bytes - marks[0].bytes) / steps / 1000).toFixed(1)} KB a step`);
for (const key of ["ms", "bytes"]) {
  console.log(`Last hundred against the second, ${key}: ${(perStep(key, -2, -1) / perStep(key, 1, 2)).toFixed(2)}`);
}
await Promise.all([longhaul.close(), db.close(), model.close()]);
