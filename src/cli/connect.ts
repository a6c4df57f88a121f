import { homeFolder } from "../base/environment.js";
import { DEFAULT_OUTAGE } from "../job/settings.js";
import type { Services } from "../run/context.js";
import type { Longhaul } from "../threads/longhaul.js";
import { say } from "./output.js";
import { startTelemetry } from "./telemetry.js";

/** Loads the graph and the database for the length of one command. */
export async function withLonghaul<T>(work: (longhaul: Longhaul) => Promise<T>): Promise<T> {
  const stopTelemetry = await startTelemetry();
  const { longhaulWith } = await import("../threads/longhaul.js");
  const longhaul = longhaulWith({ onNotice: say }, { outage: DEFAULT_OUTAGE });
  try {
    return await work(longhaul);
  } finally {
    await stopTelemetry();
    await longhaul.close();
  }
}

/** Opens only the database. Commands that do not need the graph start several times as fast this way. */
export async function withDatabase<T>(work: (services: Services) => Promise<T>): Promise<T> {
  const { env } = process;
  const db = (await import("../db/open.js")).openDatabase(env, say);
  try {
    return await work({ db, env, home: homeFolder(env) });
  } finally {
    await db.close();
  }
}

/** Returns the given thread or else this folder's latest. Only read-only commands may omit the thread. */
export async function threadOrLatest(services: Pick<Services, "db">, thread: string | undefined): Promise<string> {
  return thread ?? (await import("../threads/inspect.js")).latestThreadIn(services, process.cwd());
}
