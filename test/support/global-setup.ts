import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PGlite } from "@electric-sql/pglite";
import { build } from "esbuild";
import { openDatabase } from "../../src/db/open.js";
import { emptyDatabase } from "./empty-database.js";
import { hasPs, processesWith } from "./processes.js";

const EXIT_LIMIT_MS = 20_000;

/** Makes what the test files share, in one scratch folder: a database, a blank one to copy, and the billing server. */
export default async function setup() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-test-")));
  const blank = join(root, "blank");
  const billingServer = join(root, "billing-server.mjs");
  if (!process.env.LONGHAUL_TEST_SERVER_URL) await (await PGlite.create(blank)).close();
  // Dozens of tests start this server, and as one file it starts several times as fast.
  await build({
    entryPoints: [join(import.meta.dirname, "billing-server.js")],
    outfile: billingServer,
    bundle: true,
    format: "esm",
    platform: "node",
  });

  const { env, drop } = await emptyDatabase(root, blank);
  // Left open, so that the embedded helper does not go idle between tests.
  const db = openDatabase(env);
  await db.query("select 1");
  process.env.LONGHAUL_TEST = JSON.stringify({ root, env, blank, billingServer });

  return async () => {
    await db.close();
    await drop();
    const left = await processesLeftIn(root);
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    if (left.length === 0) return;
    // Vitest prints an error that is thrown here, but does not fail for it.
    process.exitCode = 1;
    throw new Error(`The tests left processes behind:\n${left.join("\n")}`);
  };
}

/** The processes that name the folder and do not end by themselves. */
async function processesLeftIn(folder) {
  const giveUpAt = performance.now() + EXIT_LIMIT_MS;
  for (; hasPs; await sleep(200)) {
    const left = await processesWith(folder);
    if (left.length === 0 || performance.now() > giveUpAt) return left;
  }
  return [];
}
