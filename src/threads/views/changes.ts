import { extname } from "node:path";
import { UsageError } from "../../base/errors.js";
import { clip } from "../../base/text.js";
import type { ReviewedChange, Trees } from "../../checkout/snapshots/trees.js";
import { bothPathsOf } from "../../checkout/snapshots/trees.js";
import { predatesChangeRecords, readBranch } from "../../db/branches.js";
import { CHANGERS, changesTo, saidBefore } from "../../db/changes.js";
import { findCheckpoint } from "../../db/checkpoints.js";
import { readSpent, spendOfStep } from "../../db/spend.js";
import { findById } from "../../db/threads.js";
import { openTrees } from "../../status/files.js";
import { type Reader, readState } from "../../status/read.js";

/* File changes for the page. Each file's diff is fetched separately, so that a huge file cannot hide the others. */

const MAX_SHOWN_BYTES = 2_000_000;
const MAX_PATCH_LINES = 5000;
const MAX_STEPS = 50;
const PICTURES = new Map(
  Object.entries({ ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp" }),
);

/** Two snapshots. */
export interface SnapshotPair {
  from: string;
  to: string;
}

export interface ChangedFile extends ReviewedChange {
  /** Left out for a binary file. */
  lines?: { added: number; removed: number };
}

export interface PageOfFiles {
  total: number;
  files: ChangedFile[];
}

export type FileDiff =
  | { kind: "text"; patch: string }
  /** Each picture is a `data:` URL. */
  | { kind: "picture"; before?: string; after?: string }
  | { kind: "large" };

export interface FileStep {
  at: string;
  /** Such as "step 12" or "a person". */
  by: string;
  /** The thread and point at which the page can show the change. */
  place?: { thread: string; point?: string };
  isPruned?: boolean;
  milestone?: string;
  call?: string;
  said?: string;
  spent?: { tokens: number; cost: number | null };
}

export async function listChanges(
  reader: Reader,
  thread: string,
  { from, to }: SnapshotPair,
  { limit, offset, search }: { limit: number; offset: number; search: string },
): Promise<PageOfFiles> {
  const trees = await openTrees(reader, thread, [from, to]);
  const changes = (await trees.review(from, to)).filter((change) =>
    bothPathsOf(change).join().toLowerCase().includes(search.toLowerCase()),
  );
  const page = changes.slice(offset, offset + limit);
  const counts = await trees.countLines(from, to, page);
  return { total: changes.length, files: page.map((change) => ({ ...change, lines: counts.get(change.path) })) };
}

export async function diffOfFile(
  reader: Reader,
  thread: string,
  { from, to }: SnapshotPair,
  path: string,
): Promise<FileDiff> {
  const trees = await openTrees(reader, thread, [from, to]);
  const change = (await trees.diff(from, to)).find((each) => each.path === path);
  if (!change) throw new UsageError(`${path} is the same at both ends.`);
  const blobs = [change.status !== "added" && change.former, change.status !== "deleted" && change.blob];
  const sizes = await trees.git.run(["cat-file", "--batch-check=%(objectsize)"], {
    input: `${blobs.filter(Boolean).join("\n")}\n`,
  });
  if (sizes.split("\n").some((size) => Number(size) > MAX_SHOWN_BYTES)) return { kind: "large" };

  const format = PICTURES.get(extname(path).toLowerCase());
  if (format) {
    const [before, after] = await Promise.all(blobs.map((blob) => (blob ? asAddress(trees, blob, format) : undefined)));
    return { kind: "picture", before, after };
  }
  const reviewed = (await trees.review(from, to)).find((each) => each.path === path);
  const patch = await trees.patch(from, to, reviewed ? bothPathsOf(reviewed) : [path]);
  return patch.split("\n").length > MAX_PATCH_LINES ? { kind: "large" } : { kind: "text", patch };
}

async function asAddress({ git }: Trees, blob: string, format: string): Promise<string> {
  const { output } = await git.attempt(["cat-file", "blob", blob]);
  return `data:image/${format};base64,${output.toString("base64")}`;
}

/** What changed a file on the present branch, newest first, with what the model said and what that cost. */
export async function stepsOfFile({ db }: Reader, id: string, path: string) {
  const { query } = db;
  const steps: FileStep[] = [];
  for (const { change, thread, row } of await changesTo(query, await readBranch(query, id), path, MAX_STEPS)) {
    const { at, milestone } = change;
    if (change.by === "step") {
      const point = `step:${change.step}`;
      const where = (await findCheckpoint(query, thread, point)) ? { place: { thread, point } } : { isPruned: true };
      const [said, spent] = [await saidBefore(query, thread, row), await spendOfStep(query, thread, change.step)];
      steps.push({
        at,
        milestone,
        by: `step ${change.step}`,
        call: change.call,
        ...where,
        said: clip(said, 2000),
        spent,
      });
    } else if (change.thread && (await findById(query, change.thread))) {
      const { tokens, cost, unpriced } = await readSpent(query, change.thread);
      const said = clip((await readState(query, change.thread))?.closingWords ?? "", 2000);
      const spent = { tokens, cost: unpriced ? null : cost };
      steps.push({ at, by: `item ${milestone}`, place: { thread: change.thread }, said, spent });
    } else {
      steps.push({ at, milestone, by: CHANGERS[change.by] });
    }
  }
  return { steps, mayLackSome: steps.length === MAX_STEPS || (await predatesChangeRecords(query, id)) };
}

/** A snapshot's files as a gzipped tar archive. */
export async function archiveOf(reader: Reader, thread: string, snapshot: string): Promise<ReadableStream> {
  const { git } = await openTrees(reader, thread, [snapshot]);
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  git
    .stream(["archive", "--format=tar.gz", snapshot], (chunk) => writer.write(chunk))
    .then(() => writer.close())
    .catch((error) => writer.abort(error));
  return readable;
}
