import { existsSync } from "node:fs";
import { Globs } from "../base/globs.js";
import { Backups } from "../checkout/backups/backups.js";
import { listCopies } from "../checkout/backups/last-copies.js";
import { copiesOf, gitDirOf, inPlace, replacedOf } from "../checkout/location.js";
import { Git } from "../checkout/snapshots/git.js";
import { blobOnDisk } from "../checkout/snapshots/notes.js";
import { ensureTrees } from "../checkout/snapshots/packs.js";
import { pathsOf, Trees } from "../checkout/snapshots/trees.js";
import { changesOnDisk, openStorage } from "../checkout/storage.js";
import { lastFolder } from "../db/folders.js";
import { readEvents } from "../db/log.js";
import type { ThreadRow } from "../db/threads.js";
import type { Services } from "../run/context.js";
import type { Thread } from "../status/read.js";

/* Lists what `cancel` would undo and `rm` would destroy, so that the owner can be warned. It changes no files. */

/** Only this many of the latest restores are examined. */
const MAX_RESTORES = 1000;

/** Lists the files changed since the call in flight began. Cutting the call off undoes them, whoever changed them. */
export async function changesInFlight(services: Services, { row, state }: Thread): Promise<string[]> {
  const folder = await lastFolder(services.db.query, row.id);
  const isHere = existsSync(gitDirOf(services.home, row.id));
  if (!inPlace(state.job) || !row.live || !isHere || !folder?.inFlight || !folder.snapshot) return [];
  return pathsOf(await changesOnDisk(await openStorage(state.job, services, row.id, "cancel"), folder.snapshot));
}

/** Lists the files that a call or a restore took out of the workspace, and of which the thread holds a backup. */
export async function lastCopies(services: Services, row: ThreadRow): Promise<string[]> {
  const byLandings = await new Globs(["**"]).list(replacedOf(services.home, row.id));
  return [...new Set([...byLandings, ...(await takenOutOfFolder(services, row))])];
}

async function takenOutOfFolder({ db, home }: Services, row: ThreadRow): Promise<string[]> {
  const last = await lastFolder(db.query, row.id);
  if (!last || !existsSync(last.path)) return [];
  const backups = await listCopies(new Backups(copiesOf(home, row.id), last.path));
  const found = new Set(backups.filter((copy) => copy.last).map(({ path }) => path));

  const dir = gitDirOf(home, row.id);
  const restores = (await readEvents(db.query, row.id, "restore", MAX_RESTORES)).flatMap(({ fields }) =>
    // Files that checks leave behind are replaced constantly, and are not worth a warning.
    fields?.type === "files_restored" && fields.cause !== "trial_of_checks" && fields.cause !== "checks" ? fields : [],
  );
  if (restores.length === 0 || !existsSync(dir)) return [...found];
  const trees = new Trees(await Git.open(dir, dir, "diff"));
  await ensureTrees(
    { db, thread: row.id },
    trees.git,
    restores.flatMap(({ rescued, target = rescued }) => [rescued, target]),
  );
  for (const { rescued, target = rescued } of restores) {
    for (const { path, status, blob } of await trees.diff(target, rescued)) {
      if (status !== "deleted" && !found.has(path) && blobOnDisk(last.path, path) !== blob) found.add(path);
    }
  }
  return [...found];
}
