import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, open } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseError, messageOf } from "../../base/errors.js";
import type { Address } from "../database.js";
import { findHolder } from "./lock.js";

const START_LIMIT_MS = 60_000;

export function embeddedPaths(home: string) {
  const root = join(home, "db");
  return { root, data: join(root, "data"), locks: join(root, "locks"), log: join(root, "helper.log") };
}

/** Finds the helper that serves this home's database, and starts one if none does. */
export function embeddedAddress(home: string, onNotice?: (text: string) => void): Address {
  const paths = embeddedPaths(home);
  return {
    label: `the embedded database in ${paths.root}`,
    startsOnDemand: true,
    async locate() {
      await mkdir(paths.locks, { recursive: true, mode: 0o700 }).catch((cause) => {
        throw new DatabaseError(`Cannot use ${home}: ${messageOf(cause)}. Set LONGHAUL_HOME to a writable folder.`);
      });
      if (!existsSync(paths.data)) onNotice?.("Creating the embedded database. This takes a few seconds, once.");
      const host = (await findHolder(paths.locks)) ?? (await startHelper(home));
      return { host, port: 5432, user: "postgres", database: "postgres", ssl: false };
    },
  };
}

async function startHelper(home: string): Promise<string> {
  const paths = embeddedPaths(home);
  const log = await open(paths.log, "a");
  // The helper outlives this process, so it gets no environment and therefore no keys.
  const helper = spawn(process.execPath, [createRequire(import.meta.url).resolve("#helper"), home], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["ignore", log.fd, log.fd],
  });
  helper.unref();
  await log.close();
  const giveUpAt = performance.now() + START_LIMIT_MS;
  while (!helper.exitCode && performance.now() < giveUpAt) {
    const holder = await findHolder(paths.locks);
    if (holder) return holder;
    await sleep(25);
  }
  throw new DatabaseError(`The embedded database did not start. See ${paths.log}`);
}
