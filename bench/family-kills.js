// Real `kill -9`s of parents and workers, with the children that they run, at seeded random moments. The model is scripted.
//
//   node bench/family-kills.js [kills] [seed]      Set LONGHAUL_DATABASE_URL to measure a server. Needs a sandbox.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { killFamilies } from "../test/support/family-kills.js";

const [kills = 2000, seed = 1] = process.argv.slice(2).map(Number);
const root = mkdtempSync(join(tmpdir(), "longhaul-kills-"));
const env = { LONGHAUL_HOME: join(root, "home") };
const onJob = (soFar) => console.error(JSON.stringify(soFar));
const { totals, faults } = await killFamilies({ root, env, kills, seed, items: 60, onJob });
console.log(
  `${process.env.LONGHAUL_DATABASE_URL ? "Server" : "Embedded"} database, scripted model, seed ${seed}:`,
  totals,
  faults,
);
process.exitCode = Number(Object.values(faults).some((count) => count > 0));
