import { isAbsolute, normalize, relative } from "node:path";
import { UsageError } from "../base/errors.js";
import { isWithin } from "../base/paths.js";
import { folderOf } from "../checkout/location.js";
import { readBranch } from "../db/branches.js";
import { changesTo, type FileChange } from "../db/changes.js";
import { findCheckpoint, findCheckpointIn } from "../db/checkpoints.js";
import type { State } from "../state.js";
import { openTrees } from "../status/files.js";
import { type Reader, readState, type Thread } from "../status/read.js";

/* How a thread's files changed. Nothing here takes the lease or loads the graph. */

export interface Difference {
  files: { path: string; status: "added" | "changed" | "deleted" }[];
  patch: string;
}

export interface FoundPoint {
  /** The thread that saved the checkpoint. For a point from before a fork, this is an ancestor of the fork. */
  thread: string;
  checkpoint: string;
  /** The fork's ancestors, back to `thread`. Empty for a thread's own point. */
  ancestors: string[];
}

export async function findPoint({ db }: Pick<Reader, "db">, thread: string, point: string): Promise<FoundPoint> {
  const name = point.trim().replace(/^(step|milestone):/i, (prefix) => prefix.toLowerCase());
  const checkpoint = await findCheckpoint(db.query, thread, name);
  if (checkpoint) return { thread, checkpoint, ancestors: [] };
  const inherited = (await readBranch(db.query, thread)).filter((stretch) => stretch.thread !== thread);
  const found = await findCheckpointIn(db.query, inherited, name);
  const ancestors = [...new Set(inherited.map((stretch) => stretch.thread))];
  if (found) return { ...found, ancestors: ancestors.slice(0, ancestors.indexOf(found.thread) + 1) };
  throw new UsageError(`There is no point "${point}". Give step:N, milestone:ID or a checkpoint id.`, {
    onCommandLine: `longhaul history ${thread}`,
  });
}

export function snapshotOf(state: State | undefined, point: string): string {
  if (state?.files) return state.files.snapshot;
  throw new UsageError(`${point} is before the first snapshot. The earliest point with files is step:0.`);
}

/**
 * Returns the snapshots at two points, or at one point and the head. With no point, the two snapshots span the whole
 * job's work, and both include what people changed meanwhile.
 */
export async function snapshotsAround(reader: Reader, { row, state }: Thread, from?: string, to?: string) {
  async function filesAt(point: string) {
    const { thread, checkpoint } = await findPoint(reader, row.id, point);
    return readState(reader.db.query, thread, checkpoint);
  }
  const end = to === undefined ? state : await filesAt(to);
  const after = snapshotOf(end, to ?? "The head");
  return {
    before: from === undefined ? (end?.files?.baseline ?? after) : snapshotOf(await filesAt(from), from),
    after,
  };
}

/** @param form With `stat`, `patch` is the table of `git diff --stat`. */
export async function diffSnapshots(
  reader: Reader,
  thread: string,
  { before, after }: { before: string; after: string },
  form: "patch" | "stat" = "patch",
): Promise<Difference> {
  const trees = await openTrees(reader, thread, [before, after]);
  const [changes, patch] = await Promise.all([trees.diff(before, after), trees[form](before, after)]);
  return { files: changes.map(({ path, status }) => ({ path, status })), patch };
}

/**
 * What changed a file on the present branch, newest first.
 * @param path Relative to the workspace, or absolute.
 */
export async function historyOfFile(
  reader: Reader,
  { row, state }: Thread,
  path: string,
  limit: number,
): Promise<FileChange[]> {
  const { query } = reader.db;
  const folders = [folderOf(state.job, reader.home, row.id), state.job.workspace.path ?? []].flat();
  const folder = folders.find((each) => isWithin(each, path));
  if (isAbsolute(path) && !folder) throw new UsageError(`${path} is outside the thread's folder, ${folders.at(-1)}.`);
  const inside = folder && isAbsolute(path) ? relative(folder, path) : normalize(path);
  return (await changesTo(query, await readBranch(query, row.id), inside, limit)).map(({ change }) => change);
}
