import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { embeddedPaths } from "../../src/db/embedded/launch.js";
import { findHolder } from "../../src/db/embedded/lock.js";

export const helperPid = (home) => Number(readFileSync(join(embeddedPaths(home).root, "helper.pid"), "utf8"));

export const helperLives = async (home) =>
  existsSync(embeddedPaths(home).locks) && (await findHolder(embeddedPaths(home).locks)) !== undefined;

/** Ends the helper of a test's own home. */
export async function stopHelper(home, signal = "SIGTERM") {
  if (!(await helperLives(home))) return;
  const { locks } = embeddedPaths(home);
  const holder = await findHolder(locks);
  process.kill(helperPid(home), signal);
  while ((await findHolder(locks)) === holder) await sleep(20);
}
