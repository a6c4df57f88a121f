import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, rename, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readJsonFile, removeFast, removeTree, writeJsonFile } from "../../base/files.js";
import { liveLeases } from "../../db/children.js";
import type { Query } from "../../db/database.js";
import type { Lease } from "../../db/lease.js";
import { endCommandsIn } from "../../sandbox/process.js";
import { itemCopiesOf } from "../location.js";
import type { Sharing } from "../storage.js";
import type { ScratchStorage } from "./scratch.js";
import { openScratch } from "./scratch.js";
import { sharingOfRules } from "./sharing.js";

/* A pool of scratch checkouts for one parent's items. When an item's run ends, its checkout is kept for the next. */

const SPARE = "spare";

/** Names a checkout after its lease, so that a run which has lost its lease never shares one with the next run. */
const nameFor = (thread: string, lease: number) => `${encodeURIComponent(thread)}.${lease}`;
const IN_USE = /^(.+)\.\d+$/;

const namesIn = (dir: string) => readdir(dir).catch((): string[] => []);

const sharingFile = (home: string, parent: string) => join(itemCopiesOf(home, parent), "sharing.json");

/** Reads what the parent shares with its items. Undefined if the parent is not running on this machine. */
export const readSharing = (home: string, parent: string): Sharing | undefined =>
  readJsonFile(sharingFile(home, parent));

export async function offerSharing(home: string, parent: string, sharing: Sharing): Promise<void> {
  await mkdir(itemCopiesOf(home, parent), { recursive: true, mode: 0o700 });
  writeJsonFile(sharingFile(home, parent), sharing);
}

/** @param rules The parent's ignore rules from outside its folder, used if `readSharing` finds nothing. */
export async function takeFromPool(
  home: string,
  parent: string,
  user: Lease,
  rules: string[],
): Promise<ScratchStorage> {
  await mkdir(itemCopiesOf(home, parent), { recursive: true, mode: 0o700 });
  const pool = await realpath(itemCopiesOf(home, parent));
  const dir = join(pool, nameFor(user.thread, user.number));
  for (const name of (await readdir(pool)).filter((each) => each.startsWith(SPARE))) {
    // The first run to rename a spare checkout gets it.
    if (!existsSync(dir)) await rename(join(pool, name), dir).catch(() => {});
  }
  await removeTree(join(dir, "copies"));
  return openScratch(dir, readSharing(home, parent) ?? sharingOfRules(rules, join(pool, "cache")));
}

export async function returnToPool(dir: string): Promise<void> {
  // The folder may have been swept away, if its run has lost its lease.
  await rename(dir, join(dirname(dir), `${SPARE}-${randomUUID()}`)).catch(() => {});
}

/**
 * Removes the checkouts of a parent's items that no live run is using, such as those that a crash left.
 * @param spares Also removes the spare checkouts and `sharing.json`, which otherwise stay until the parent stops.
 */
export async function sweepCopies(query: Query, home: string, parent: string, spares?: "all"): Promise<void> {
  const dir = itemCopiesOf(home, parent);
  const names = await namesIn(dir);
  if (!existsSync(dir)) return;
  const userOf = (name: string) => IN_USE.exec(name)?.[1];
  const live = await liveLeases(query, [
    parent,
    ...names.flatMap((name) => userOf(name) ?? []).map(decodeURIComponent),
  ]);
  const used = new Set([...live].map(([thread, lease]) => nameFor(thread, lease)));
  const isNeeded = (name: string) => (userOf(name) ? used.has(name) : live.has(parent) && spares !== "all");
  const remove = async (name: string) => {
    if (userOf(name)) await endCommandsIn(join(dir, name, "files"));
    // The folder is renamed first, so that no run takes a half-deleted spare.
    const doomed = join(dir, `doomed-${randomUUID()}`);
    await rename(join(dir, name), doomed).catch(() => {});
    await removeFast(doomed);
  };
  await Promise.all(names.filter((name) => !isNeeded(name)).map(remove));
  if (!live.has(parent) || spares === "all") await rmdir(dir).catch(() => {});
}

/** Runs `sweepCopies` for every thread that has item checkouts on this machine. */
export async function sweepAllCopies(query: Query, home: string): Promise<void> {
  for (const name of await namesIn(dirname(itemCopiesOf(home, "any"))))
    await sweepCopies(query, home, decodeURIComponent(name));
}
