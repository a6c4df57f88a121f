import { randomUUID } from "node:crypto";
import { cpSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { embeddedPaths } from "../../src/db/embedded/launch.js";
import { stopHelper } from "./helper.js";

/**
 * An embedded database in this folder, or a new one on the server that LONGHAUL_TEST_SERVER_URL names.
 * @param blank A PGlite directory with nothing in it. Copying that takes a moment, and making one takes seconds.
 */
export async function emptyDatabase(folder, blank) {
  const env = { LONGHAUL_HOME: join(folder, "home") };
  const server = process.env.LONGHAUL_TEST_SERVER_URL;
  if (!server) {
    cpSync(blank, embeddedPaths(env.LONGHAUL_HOME).data, { recursive: true });
    return { env, drop: () => stopHelper(env.LONGHAUL_HOME) };
  }
  const name = `longhaul_test_${randomUUID().slice(0, 8)}`;
  const admin = async (sql) => {
    const client = new pg.Client(server);
    await client.connect();
    await client.query(sql).finally(() => client.end());
  };
  await admin(`create database ${name}`);
  env.LONGHAUL_DATABASE_URL = Object.assign(new URL(server), { pathname: `/${name}` }).href;
  return { env, drop: () => admin(`drop database ${name} with (force)`) };
}
