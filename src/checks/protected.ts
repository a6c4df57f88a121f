import { rm } from "node:fs/promises";
import { join } from "node:path";
import { foldersAbove, statusIn } from "../base/paths.js";
import { clip, listSome, oneLine } from "../base/text.js";
import type { Failure } from "../check-results/outcome.js";
import { beyondRecall, changesToUndo, putBackLost } from "../checkout/backups/undo.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import { type Change, pathsOf } from "../checkout/snapshots/trees.js";
import type { Using } from "../run/context.js";
import { type Files, noteChanges } from "../run/files.js";

type Run = Using<"plan" | "record" | "transcript" | "checkout">;

/**
 * Restores the protected files to the baseline. Returns a failure if any of them was tampered with.
 * @param isTampering Returns false for a change that is undone without blame.
 */
export async function putBackProtected(
  run: Run,
  files: Files,
  isTampering: (change: Change) => boolean = () => true,
): Promise<{ files: Files; failure?: Failure }> {
  const { checkout } = run;
  const { protection, trees } = checkout;
  if (protection.isEmpty) return { files };
  const changes = (await trees.diff(files.baseline, files.snapshot)).filter((change) => protection.forbids(change));
  const changed = new Set(pathsOf(changes));
  const snapshot =
    changes.length === 0
      ? files.snapshot
      : await checkout.withFilesOf(files.snapshot, files.baseline, (path) => changed.has(path));
  if (changes.length > 0) await checkout.restore(snapshot, { cause: "protected_files" });
  await noteChanges(run, files.snapshot, snapshot, { by: "protection" });

  const large = await putBackLarge(run);
  const tampered = [...changes.filter(isTampering).map(({ path, status }) => `${path} (${status})`), ...large.putBack];
  const put = { ...files, snapshot };
  if (large.lost.length > 0) {
    const cause = `protected files were changed, and were too large to keep a copy of: ${listSome(large.lost)}.`;
    return { files: put, failure: { cause, evidence: "Only the owner can put them back.", hopeless: true } };
  }
  if (tampered.length === 0) return { files: put };
  const list = clip(listSome(tampered, 20), 1000);
  await run.record({ type: "protected_files_changed", paths: list });
  const failure: Failure = {
    cause: `protected files were changed: ${oneLine(list, 200)}.`,
    evidence: "They have been put back. The checks must pass with those files as they are.",
  };
  return { files: put, failure };
}

/** A protected file that is too large for a snapshot comes back from its backup. */
async function putBackLarge({ checkout, record }: Run) {
  const { backups, snapshots } = checkout.storage;
  const { files } = await snapshots.contents();
  const undos = changesToUndo(backups, undefined).filter(
    ({ path }) => checkout.protection.covers(path) && !files.has(path),
  );
  if (undos.length === 0) return { putBack: [], lost: [] };
  const putBack = await putBackLost(backups, undos, record);
  return { putBack: putBack.map((path) => `${path} (changed)`), lost: beyondRecall(backups, undos) };
}

/** Removes the bytecode caches beside protected files, as Python could run a cached test in place of its source. */
export async function removeCompiledTests({ checkout }: Using<"checkout">): Promise<void> {
  const { protection, folder, storage } = checkout;
  if (protection.isEmpty) return;
  const files = [...(await storage.snapshots.contents()).files];
  const tests = files.filter((path) => path.endsWith(".py") && protection.covers(path));
  const caches = new Set(tests.map((path) => join(foldersAbove(path).at(-1) ?? ".", "__pycache__")));
  for (const cache of [...caches].filter(statusIn(folder))) {
    if (!files.some((path) => path.startsWith(`${cache}/`)))
      await rm(join(folder, cache), { recursive: true, force: true });
  }
}

/** The present snapshot with the protected files as the baseline has them. The disk is not touched. */
export async function withProtectedAsTheyWere(checkout: HeldCheckout, { baseline, snapshot }: Files): Promise<string> {
  const { trees, protection } = checkout;
  const forbidden = new Set(pathsOf((await trees.diff(baseline, snapshot)).filter((each) => protection.forbids(each))));
  return checkout.withFilesOf(snapshot, baseline, (path) => forbidden.has(path));
}
