// A long job against a stand-in that caches and bills as Anthropic documents. The model is scripted.
// Each step reads one file of 1.5 KB of random text, and the owner steers once, halfway through.
//
//   node bench/cache.js [steps]
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Longhaul } from "../dist/index.js";
import { standIn } from "../test/support/providers/index.js";
import { makeFiles, randomText, round } from "./harness.js";

const steps = Number(process.argv[2] ?? 1000);
/** Anthropic's list price for the stand-in's model, per million tokens. Longhaul takes its own from the catalogue. */
const price = { input: 2, cached: 0.1, cache_write: 2.5, output: 10 };

const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
makeFiles(join(root, "work"), steps);

async function executor({ index }) {
  // Only the count of the requests is needed, and a thousand of them would fill the memory.
  server.requests.length = 0;
  if (index === steps >> 1) await longhaul.steer("cache", "Keep your notes short.");
  if (index === steps - 1) return { name: "finish_milestone", args: { summary: "Read them all." } };
  return { name: "read_file", args: { path: `f${index}` } };
}

const server = await standIn("anthropic", { executor, summarizer: randomText }, { price });
const longhaul = new Longhaul({ env: { ...process.env, ...server.env, LONGHAUL_HOME: join(root, "home") } });
const job = {
  goal: "Read every file.",
  workspace: { path: join(root, "work") },
  milestones: [{ id: "read", checks: [{ file: "f0" }] }],
  budget: { steps, milestone_steps: steps, tokens: "1B" },
};
let compactions = 0;
const onLog = ({ kind }) => {
  if (kind === "compaction") compactions++;
};
const { status, spent } = await longhaul.run(job, { name: "cache", onLog });
await Promise.all([longhaul.close(), server.close()]);

const { bill, refused } = server;
console.table({
  status,
  compactions,
  "requests refused": refused.length,
  "input from the cache, %": round((100 * bill.cached) / bill.input),
  "the bill, USD": round(bill.cost, 4),
  "Longhaul's count, USD": round(spent.cost, 4),
  "the bill with no cache, USD": round((bill.input * price.input + bill.output * price.output) / 1e6, 2),
});
