import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openDatabase } from "../../src/db/open.js";
import { emptyDatabase } from "./empty-database.js";

/** One scratch database for the suite. */
export default async function setup() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-test-")));
  const { env, drop } = await emptyDatabase(root);
  // Left open, so that the embedded helper does not go idle between tests.
  const db = openDatabase(env);
  await db.query("select 1");
  process.env.LONGHAUL_TEST = JSON.stringify({ root, env });

  return async () => {
    await db.close();
    await drop();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  };
}
