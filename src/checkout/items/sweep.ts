import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, rename, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { removeTree } from "../../base/files.js";
import { liveLeases } from "../../db/children.js";
import type { Query } from "../../db/database.js";
import { endCommandsIn } from "../../sandbox/process.js";
import { itemCopiesOf } from "../location.js";
import { copyName } from "./copy.js";

const IN_USE = /^(.+)\.\d+$/;

const namesIn = (dir: string) => readdir(dir).catch((): string[] => []);

/**
 * Removes the copies of a parent's items that no live run is using, such as those that a crash left.
 * @param spares Whether the spares and the loan go too. By default they do once the parent has stopped.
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
  const used = new Set([...live].map(([thread, lease]) => copyName(thread, lease)));
  for (const name of names) {
    if (userOf(name) ? used.has(name) : live.has(parent) && spares !== "all") continue;
    if (userOf(name)) await endCommandsIn(join(dir, name, "files"));
    // It is renamed first, so that nobody takes a spare that is half gone.
    const doomed = join(dir, `doomed-${randomUUID()}`);
    await rename(join(dir, name), doomed).catch(() => {});
    await removeTree(doomed);
  }
  if (!live.has(parent) || spares === "all") await rmdir(dir).catch(() => {});
}

/** The same for every thread that has copies on this machine. */
export async function sweepAllCopies(query: Query, home: string): Promise<void> {
  for (const name of await namesIn(dirname(itemCopiesOf(home, "any"))))
    await sweepCopies(query, home, decodeURIComponent(name));
}
