import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { openDatabase } from "../../src/db/open.js";
import { stopHelper } from "./helper.js";

/** One scratch database for the suite: embedded, or a new one on the server that LONGHAUL_TEST_SERVER_URL names. */
export default async function setup() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-test-")));
  const server = process.env.LONGHAUL_TEST_SERVER_URL;
  const name = `longhaul_test_${randomUUID().slice(0, 8)}`;
  const admin = async (sql) => {
    const client = new pg.Client(server);
    await client.connect();
    await client.query(sql).finally(() => client.end());
  };
  const env = { LONGHAUL_HOME: join(root, "home") };
  if (server) {
    await admin(`create database ${name}`);
    env.LONGHAUL_DATABASE_URL = Object.assign(new URL(server), { pathname: `/${name}` }).href;
  }
  // Left open, so that the embedded helper does not go idle between tests.
  const db = openDatabase(env);
  await db.query("select 1");
  process.env.LONGHAUL_TEST = JSON.stringify({ root, env });

  return async () => {
    await db.close();
    if (server) await admin(`drop database ${name} with (force)`);
    else await stopHelper(env.LONGHAUL_HOME);
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  };
}
