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

/* What changes in the folder while no call is in flight is a person's doing. State takes it in, and no rollback undoes it. */

type Run = Using<"folder" | "outside" | "plan" | "record" | "redact" | "transcript" | "checkout">;

/** The owner of a job that works aside edits their own folder, and not the checkout. */
const isNobodys = ({ job }: State, { checkout }: Run) =>
  checkout.storage.scratch !== undefined || landsIn(job) !== undefined;

/** Takes in what was changed while the thread was stopped. */
export async function keepEditsSinceStop(state: State, run: Run, present: string): Promise<Update> {
  const before = filesOf(state);
  if (present === before.snapshot) return {};
  const edited = pathsOf(await run.checkout.trees.diff(before.snapshot, present));
  // What a call has left behind is among these changes, so none of them becomes the baseline of a protected file.
  const { record, protection } = run.checkout;
  const isTrusted = ({ path }: { path: string }) =>
    !isHalfKept(record.call) || !protection.covers(subjectOf(path) ?? "");
  return { files: await adopt(before, present, run, isTrusted), ...(await tell(state, run, edited, present, false)) };
}

/**
 * To be called before anything that may change files. If it returns an update, the node must end with that, so that
 * the edits are in a checkpoint before the call begins.
 *
 * A protected file gets a new baseline this way only if the model has no means of changing it between its calls, as it has
 * through a server or, without a sandbox, a process that has left its process group.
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

/** The same for the start of a milestone. A plan may have brought `protect` patterns, and with them ignored files. */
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
