// Seeded sequences of careless commands, edits, kills, rewinds and cancels, in random repositories. The model is scripted.
//
//   node bench/files.js [sequences] [first seed]      The folder of a sequence that fails is kept, and named.
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openDatabase } from "../dist/db/open.js";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { play, sequenceFor } from "../test/support/sequences.js";

const [sequences = 1000, first = 1] = process.argv.slice(2).map(Number);
const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-files-")));
const env = { LONGHAUL_HOME: join(root, "home"), LONGHAUL_DATABASE_URL: process.env.LONGHAUL_DATABASE_URL };
const db = openDatabase(env);
const product = {
  Longhaul,
  scriptedModel,
  cli: [...process.execArgv, join(import.meta.dirname, "../dist/cli/main.js")],
  env,
  query: db.query,
};

const totals = { sequences, failed: 0 };
for (let seed = first; seed < first + sequences; seed++) {
  const folder = mkdtempSync(join(root, `${seed}-`));
  const { failures, ...counts } = await play(sequenceFor(seed), folder, product).catch((error) => ({
    failures: [error.stack],
  }));
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
  if (failures.length === 0) continue;
  totals.failed++;
  console.log(`Seed ${seed}, in ${folder}:\n  ${failures.join("\n  ")}`);
}
await db.close();
console.table([totals]);
process.exitCode = totals.failed === 0 ? 0 : 1;
