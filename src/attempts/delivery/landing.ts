import { setTimeout as sleep } from "node:timers/promises";
import { Stop, UsageError } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import type { OwnersFolder } from "../../checkout/aside/owners-folder.js";
import { subjectsOf } from "../../checkout/restore.js";
import { mergeTrees } from "../../checkout/snapshots/merge.js";
import { pathsOf, withoutNotes } from "../../checkout/snapshots/trees.js";
import { assertFolderFree } from "../../db/folders.js";
import { beginLanding, dropLanding, endLanding, type Landing, readLandings } from "../../db/landings.js";
import type { Using } from "../../run/context.js";
import { type Files, withEdits } from "../../run/files.js";

/*
 * Only the owner and landings change the owner's folder. Every landing is recorded, so any change between two landings
 * is the owner's. Once those changes are merged into a thread's snapshot, the folder should equal that snapshot.
 * Landing, applying and taking back landed work are therefore the same operation.
 */

type Run = Using<"lease" | "query" | "record" | "checkout">;

const WAIT_FOR_OTHERS_MS = 200;
/** A landing gives up after this many tries if the owner keeps saving the files that it is writing. */
const MAX_WRITES = 20;

export interface Caught {
  files: Files & Required<Pick<Files, "synced">>;
  /** The files that the owner has changed. */
  edited: string[];
  /** The files in which the owner's version has replaced some of the model's change. */
  conflicts: string[];
}

export function ownersFolderOf({ checkout }: Using<"checkout">): OwnersFolder {
  if (checkout.storage.owners) return checkout.storage.owners;
  throw new Stop("failed", "The folder that this thread's work is to land in does not exist on this machine.");
}

/**
 * Merges what the owner has changed since these files last caught up with the folder. It writes nothing to the
 * checkout.
 */
export async function catchUp(run: Run, start: Files): Promise<Caught> {
  const { checkout } = run;
  const { synced = { tree: start.baseline, landings: 0 } } = start;
  const landings = await finishedLandings(run);
  const newer = landings.slice(synced.landings);
  await checkout.fetch([synced.tree, ...newer.flatMap(({ before, after }) => [before, after]), start.snapshot]);
  const starts = [synced.tree, ...newer.map(({ after }) => after)];
  const present = await checkout.takeOwners(starts.at(-1));
  const ends = [...newer.map(({ before }) => before), present];

  let files = start;
  const [edited, conflicts] = [new Set<string>(), new Set<string>()];
  for (const [index, base] of starts.entries()) {
    const theirs = ends[index] as string;
    for (const path of pathsOf(await checkout.trees.diff(base, theirs))) edited.add(path);
    const merged = await mergeTrees(checkout.trees, { base, ours: files.snapshot, theirs });
    for (const path of merged.conflicts) conflicts.add(path);
    files = { ...(await withEdits(files, base, theirs, run)), snapshot: await checkout.store(merged.tree) };
  }
  return {
    files: { ...files, synced: { tree: present, landings: landings.length } },
    edited: [...edited],
    conflicts: [...conflicts],
  };
}

/**
 * Writes a snapshot to the owner's folder. The snapshot must have just been through `catchUp`.
 * @returns False if the folder has changed since then, in which case nothing was written.
 */
export async function land(run: Run, { synced }: Caught["files"], after: string, whole: boolean): Promise<boolean> {
  const { lease, checkout } = run;
  const owners = ownersFolderOf(run);
  const changes = await checkout.trees.diffWithNotes(synced.tree, after);
  if (subjectsOf(changes).length === 0) return true;
  await assertFolderFree(run.query, lease.thread, owners.path, owners.checkouts);
  const landing = { number: synced.landings + 1, before: synced.tree, after, whole };
  owners.assertWayIsClear(withoutNotes(changes));
  while (!(await beginLanding(lease, owners.path, landing))) await sleep(WAIT_FOR_OTHERS_MS);
  if ((await checkout.takeOwners(synced.tree)) !== synced.tree) {
    await dropLanding(lease, landing.number);
    return false;
  }
  await writeOut(run, landing);
  return true;
}

/**
 * Lands a snapshot before the job is complete, and returns the files that this changed. Throws if there is a conflict.
 */
export async function landOnRequest(run: Run, wanted: Files, isWhole: boolean): Promise<string[]> {
  for (;;) {
    const { files, conflicts } = await catchUp(run, wanted);
    if (conflicts.length > 0) {
      const problem = `You have changed the same lines as the model in ${listSome(conflicts)}, or lines next to them, so nothing was applied.`;
      throw new UsageError(`${problem} Resume the thread, and the model merges the two.`);
    }
    if (await land(run, files, files.snapshot, isWhole))
      return pathsOf(await run.checkout.trees.diff(files.synced.tree, files.snapshot));
  }
}

/** Lands the changed ignored and large files, except those that the owner changed too. Returns the paths written. */
export async function landResults(run: Run, trusted: string[] = []): Promise<string[]> {
  const owners = ownersFolderOf(run);
  const { borrowed } = owners;
  const changed = [...(await borrowed.results()), ...(await borrowed.deleted())];
  const results = changed.filter((path) => borrowed.isAsBorrowed(path));
  const { written, replaced } = await owners.copyOut([...results, ...trusted]);
  if (written.length > 0) await run.record({ type: "landed", folder: owners.path, paths: listSome(written, 20) });
  await tellOfReplaced(run, replaced);
  return written;
}

async function tellOfReplaced(run: Run, paths: string[]): Promise<void> {
  if (paths.length > 0)
    await run.record({ type: "landing_replaced", paths: listSome(paths), folder: ownersFolderOf(run).replaced });
}

/** Returns the thread's landings, after finishing any landing that was interrupted. */
export async function finishedLandings(run: Run): Promise<Landing[]> {
  const landings = await readLandings(run.query, run.lease.thread);
  const last = landings.at(-1);
  if (!last || last.done) return landings;
  await run.checkout.fetch([last.before, last.after]);
  await ownersFolderOf(run).removeHalfWritten(await run.checkout.trees.diff(last.before, last.after));
  await writeOut(run, last);
  return readLandings(run.query, run.lease.thread);
}

/** Writes a landing. The folder may already hold part of it, as well as edits that the owner made since it began. */
async function writeOut(run: Run, { number, before, after }: Omit<Landing, "done">): Promise<void> {
  const { checkout } = run;
  const { trees } = checkout;
  const owners = ownersFolderOf(run);
  const changes = await trees.diff(before, after);
  for (let writes = 0; writes < MAX_WRITES; writes++) {
    // Include new files that git ignores in the snapshot if they already hold what the landing writes.
    const present = await checkout.takeOwners(before, owners.alreadyWritten(changes));
    const { tree, conflicts } = await mergeTrees(trees, { base: before, ours: after, theirs: present });
    const replaced = owners.obstaclesTo(await trees.diff(present, tree));
    if (!(await owners.write(present, tree))) continue;
    await tellOfReplaced(run, replaced);
    // A file with a conflict did not receive the work, so the record of the landing leaves that change out.
    const back = (await trees.diff(after, before)).filter(({ path }) => conflicts.includes(path));
    await endLanding(run.lease, number, await checkout.overlay(after, back));
    await run.record({
      type: "landed",
      folder: owners.path,
      paths: listSome(pathsOf(changes), 20),
      command: trees.git.commandToGet(before),
    });
    return;
  }
  throw new Stop(
    "blocked",
    `Files in ${owners.path} keep changing while the work lands. Stop what writes them, and resume.`,
  );
}
