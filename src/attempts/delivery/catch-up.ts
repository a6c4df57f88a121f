import { clip, listSome, sameJson } from "../../base/text.js";
import { landsIn } from "../../checkout/location.js";
import { headOf } from "../../checkout/repository/survey.js";
import { takeBackups } from "../../checkout/take-backups.js";
import { isLog } from "../../checkout/unstored.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import type { RunContext, Using } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { type Caught, catchUp, ownersFolderOf } from "./landing.js";

/*
 * The owner may keep working in their folder. Their changes are merged into the checkout at a resume, after a wait, and
 * before the final checks.
 */

const MAX_CONFLICT_CHARS = 6000;

/** The branch that the owner has switched to, if it is not one that the work may land on. Empty for a detached HEAD. */
export async function otherBranch(run: Using<"services" | "settings" | "checkout">): Promise<string | undefined> {
  const [{ enclosing }, { branches } = { branches: undefined }] = [run.checkout.storage, run.settings.origin];
  if (!enclosing || !branches) return undefined;
  const { branch } = await headOf(enclosing, run.services.env);
  return branches.includes(branch) ? undefined : branch;
}

/** Returns undefined if the state is up to date. Files from another branch are merged only once the owner approves. */
export async function takeInOwnersChanges(state: State, run: RunContext): Promise<Update | undefined> {
  const { checkout } = run;
  run.folder.isBehind = false;
  if (!checkout.storage.owners || checkout.hasProcesses) return undefined;
  // A branch is built on the commit that the work began from, so its checkout takes only ignored files and packages.
  if (!landsIn(state.job)) return void (await checkout.takeOwners().then(() => bringInUnstored(run)));
  if ((await otherBranch(run)) !== undefined) return undefined;
  return putInCheckout(state, run, await catchUp(run, filesOf(state)));
}

export async function putInCheckout(state: State, run: RunContext, caught: Caught): Promise<Update | undefined> {
  const { checkout } = run;
  const before = filesOf(state);
  const { files } = caught;
  if (files.snapshot !== before.snapshot) {
    await noteChanges(run, before.snapshot, files.snapshot, { by: "person" });
    await checkout.restore(files.snapshot);
    // The owner may have added a file that is to be hidden.
    checkout.guarded.lookAgain();
  }
  const replaced = await bringInUnstored(run);
  if (replaced.length === 0 && sameJson(files.synced, before.synced)) return undefined;

  const isVisible = (path: string) => !checkout.protection.hides(path);
  const edited = [...caught.edited, ...replaced].filter(isVisible);
  if (edited.length === 0) return { files };
  const conflicts = [
    ...caught.conflicts,
    ...run.folder.notYetMentioned(replaced).filter((path) => !isLog(path)),
  ].filter(isVisible);
  await run.record({ type: "caught_up", paths: listSome(edited), conflicts: listSome(conflicts) });
  const window = await appendNote(run, state.window, notes.ownerEdited(edited));
  if (conflicts.length === 0) return { files, window };
  const patch = await checkout.trees.patch(before.baseline, before.snapshot, conflicts);
  const conflict = run.redact(clip(notes.conflict(conflicts, patch), MAX_CONFLICT_CHARS));
  return { files: { ...files, conflict }, window: await appendNote(run, window, conflict) };
}

/** Copies in the owner's changes that snapshots omit. Returns the files whose version replaced the model's. */
async function bringInUnstored(run: RunContext): Promise<string[]> {
  const { changed, conflicts } = await ownersFolderOf(run).borrowed.bringIn(run.signal);
  if (changed.length === 0) return [];
  const isNews = (path: string) => !conflicts.includes(path) && !isLog(path) && !run.checkout.protection.hides(path);
  const news = changed.filter(isNews);
  if (news.length > 0) await run.record({ type: "caught_up", paths: listSome(news), conflicts: "" });
  await takeBackups(run.checkout.storage, { sandboxed: true, fresh: false });
  run.folder.passes.clear();
  run.checkout.guarded.lookAgain();
  return conflicts;
}
