import { listSome } from "../base/text.js";
import { isManifest } from "../checkout/built-folders.js";
import { landsIn } from "../checkout/location.js";
import { subjectOf } from "../checkout/snapshots/notes.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote } from "../context/window.js";
import type { Using } from "../run/context.js";
import { adopt } from "../run/files.js";
import { isHalfKept } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { filesOf } from "../state-access.js";

/* A change made while no call is in flight is a person's edit. The state adopts it, and no rollback undoes it. */

type Run = Using<"folder" | "outside" | "plan" | "record" | "redact" | "transcript" | "checkout">;

/** Nobody edits a scratch checkout, or the checkout of a job that lands, whose owner works in their own folder. */
const isNobodys = ({ job }: State, { checkout }: Run) =>
  checkout.storage.scratch !== undefined || landsIn(job) !== undefined;

/** Takes in what was changed while the thread was stopped. */
export async function keepEditsSinceStop(state: State, run: Run, present: string): Promise<Update> {
  const before = filesOf(state);
  if (present === before.snapshot) return {};
  const edited = pathsOf(await run.checkout.trees.diff(before.snapshot, present));
  // A half-kept call's leftovers may be among these changes, so they must not become a protected file's baseline.
  const { record, protection } = run.checkout;
  const isTrusted = ({ path }: { path: string }) =>
    !isHalfKept(record.call) || !protection.covers(subjectOf(path) ?? "");
  return { files: await adopt(before, present, run, isTrusted), ...(await tell(state, run, edited, present, false)) };
}

/**
 * Takes in a person's edits. Call it before anything that may change files. If it returns an update, the node must end
 * with that update, so that the edits are in a checkpoint before the call begins.
 *
 * An edit becomes a protected file's baseline only if the model cannot have made it. The model can change files between
 * its calls through a server or, without a sandbox, through a process that has left its process group.
 */
export async function keepEditsSinceCall(state: State, run: Run): Promise<Update | undefined> {
  const { checkout } = run;
  const before = filesOf(state);
  if (isNobodys(state, run) || checkout.hasProcesses || !run.folder.mayLookForEdits(before.snapshot)) return undefined;
  const present = await checkout.glance();
  if (present === before.snapshot) return undefined;
  run.folder.tookInEdits(present);
  // The owner may have added a file that is to be hidden.
  checkout.guarded.lookAgain();
  const onlyPeople = run.checkout.shell.sandbox !== undefined && run.outside.length === 0;
  const isTrusted = ({ path }: { path: string }) => onlyPeople || !checkout.protection.covers(subjectOf(path) ?? "");
  const edited = pathsOf((await checkout.trees.diff(before.snapshot, present)).filter(isTrusted));
  // A changed manifest shows that the owner has installed packages.
  if (onlyPeople && edited.some(isManifest)) await checkout.savedPackages?.forget();
  return { files: await adopt(before, present, run, isTrusted), ...(await tell(state, run, edited, present, true)) };
}

/** Takes in edits at the start of a milestone. A new plan's `protect` patterns may also add ignored files. */
export async function keepEditsBeforeMilestone(state: State, run: Run): Promise<Update | undefined> {
  const { checkout } = run;
  const before = filesOf(state);
  if (checkout.storage.scratch || !run.folder.mayLookForEdits(before.snapshot)) return undefined;
  const edited = isNobodys(state, run)
    ? []
    : pathsOf(await checkout.trees.diff(before.snapshot, await checkout.glance()));
  const present = await checkout.take();
  if (present === before.snapshot) return undefined;
  run.folder.tookInEdits(present);
  return { files: await adopt(before, present, run), ...(await tell(state, run, edited, present, true)) };
}

async function tell({ window }: State, run: Run, paths: string[], rescued: string, running: boolean): Promise<Update> {
  // A program that keeps writing a file, such as a server's log, is mentioned once.
  const visible = paths.filter((path) => !run.checkout.protection.hides(path));
  const news = running ? run.folder.notYetMentioned(visible) : visible;
  if (news.length === 0) return {};
  const command = run.checkout.trees.git.commandToGet(rescued);
  await run.record({ type: "edits_kept", paths: listSome(news), running, rescued, command });
  return { window: await appendNote(run, window, running ? notes.editedMeanwhile(news) : notes.personEdited(news)) };
}
