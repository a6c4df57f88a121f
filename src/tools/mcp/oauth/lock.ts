import { mkdirSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../../base/errors.js";
import { OAUTH_LIMIT_MS } from "../fetch.js";

const POLL_MS = 50;
/** A lock's holder makes at most one request, so a lock older than this was left by a process that died. */
const STALE_MS = 2 * OAUTH_LIMIT_MS;

/** Lets one caller at a time, in any process, change a sign-in's file. */
export async function withLock<T>(file: string, work: () => T | Promise<T>): Promise<T> {
  const lock = `${file}.lock`;
  const release = () => rmSync(lock, { recursive: true, force: true });
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  while (!take(lock)) {
    const takenAt = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - takenAt) > STALE_MS) release();
    else await sleep(POLL_MS);
  }
  try {
    return await work();
  } finally {
    release();
  }
}

function take(lock: string): boolean {
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}
