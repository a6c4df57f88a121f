import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Globs } from "../../base/globs.js";
import { foldersAbove, statusIn } from "../../base/paths.js";
import { digest } from "../../base/text.js";
import { changesToUndo } from "../../checkout/backups/undo.js";
import { readText } from "../../checkout/read.js";
import type { Change } from "../../checkout/snapshots/trees.js";
import type { Storage } from "../../checkout/storage.js";
import type { Check } from "../../job/checks.js";
import type { Using } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import type { Checking } from "../record.js";
import { configuresRunner, isAtTop, type Project, reachOf, withOwnersParts } from "./test-configuration.js";
import type { Original, Variations } from "./variations.js";

/* The owner's originals: a check that has passed must also pass with its scripts and configuration as they were. */

const MAX_SCRIPT_BYTES = 256 * 1024;
const MAX_IGNORED_FILES = 200;

export interface Scope {
  files: Files;
  checking: Checking;
  /** The patterns of files that the work may change, and of files that the planner counts as test configuration. */
  trust: string[];
  testConfiguration: string[];
}

export interface Reverted extends Original {
  /** Identifies the model's version. */
  version: string;
}

/** Lists the runner configuration that git ignores, whose changes no diff would show. */
export async function listIgnoredConfiguration({ snapshots }: Storage): Promise<string[]> {
  const ignored = await snapshots.coverage.ignored();
  return ignored.filter((path) => !path.endsWith("/") && configuresRunner(path, true)).slice(0, MAX_IGNORED_FILES);
}

/** What must be put back to run this check as the owner had it. @param isPart As for `reachOf`. */
export async function originalsFor(
  run: Using<"checkout">,
  variations: Variations,
  check: Check,
  scope: Scope,
  isPart?: (script: string) => boolean,
): Promise<Reverted[]> {
  const { trees, folder, storage } = run.checkout;
  const back = await trees.diff(scope.files.snapshot, scope.files.baseline);
  const project = await projectOf(run, variations, back);
  const reach = await reachOf(check.run ?? "", project, isPart);
  const [trusted, named] = [new Globs(scope.trust), new Globs(scope.testConfiguration)];
  // In these changes, which lead back to the baseline, a new file is one to delete.
  const isNew = ({ status }: Change) => status === "deleted";
  const isConfiguration = (change: Change) =>
    configuresRunner(change.path, isNew(change)) ||
    reach.scripts.has(change.path) ||
    (!isNew(change) && named.covers(change.path));

  const reverted: Reverted[] = [];
  for (const change of back.filter(isConfiguration)) {
    const { path, former = "" } = change;
    const models =
      change.status !== "added" && statusIn(folder)(path)?.isFile() ? readText(join(folder, path)) : undefined;
    const merged =
      models === undefined ? undefined : withOwnersParts(path, (await project.textOf(path)) ?? "", models, reach);
    if (merged === undefined) reverted.push({ path, change, version: former });
    else if (merged !== models) reverted.push({ path, contents: merged, version: former });
  }
  return [...reverted, ...(await ignoredOriginals(storage, scope.checking))].filter(
    ({ path }) => !trusted.covers(path),
  );
}

/** Ignored configuration that the work has added, and the owner's that it has changed. */
async function ignoredOriginals(storage: Storage, { ignoredConfiguration }: Checking): Promise<Reverted[]> {
  if (!ignoredConfiguration) return [];
  const { folder, backups } = storage;
  const versionOf = (path: string) => (statusIn(folder)(path)?.isFile() ? digest(readText(join(folder, path))) : "");
  const added = (await listIgnoredConfiguration(storage)).filter((path) => !ignoredConfiguration.includes(path));
  const changed = ignoredConfiguration.flatMap((path) => {
    const first = changesToUndo(backups, undefined).find(
      (undo) => undo.path === path && backups.history.hasCopy(undo.backup, path),
    );
    return first ? { path, contents: readFileSync(backups.history.copyOf(first.backup, path)) } : [];
  });
  return [...added.map((path) => ({ path })), ...changed].map((file) => ({ ...file, version: versionOf(file.path) }));
}

async function projectOf(
  { checkout }: Using<"checkout">,
  { protectedFiles }: Variations,
  back: Change[],
): Promise<Project> {
  const { folder, trees, storage } = checkout;
  const changes = new Map(back.map((change) => [change.path, change]));
  const { files } = await storage.snapshots.contents();
  const statusOf = statusIn(folder);
  const mentions = new Set(
    protectedFiles.flatMap((path) => [
      path,
      ...foldersAbove(path).flatMap((above) => [`${above}/`, `"${above}"`, `'${above}'`]),
    ]),
  );
  return {
    async textOf(path) {
      const change = changes.get(path);
      if (change) return change.status === "deleted" ? undefined : trees.git.run(["cat-file", "blob", change.blob]);
      const stats = files.has(path) ? statusOf(path) : undefined;
      return stats?.isFile() && stats.size <= MAX_SCRIPT_BYTES ? readText(join(folder, path)) : undefined;
    },
    namesProtected: (text) => [...mentions].some((mention) => text.includes(mention)),
    configuration: [...files, ...changes.keys()].filter((path) => isAtTop(path) && configuresRunner(path, false)),
  };
}
