import { BusyError, Stop } from "../../base/errors.js";
import { discardCheckout } from "../../checkout/discard.js";
import { landsIn } from "../../checkout/location.js";
import { TooBulky } from "../../checkout/snapshots/snapshots.js";
import type { Settled } from "../../checks/delivered.js";
import { resetBuilt } from "../../checks/delivered.js";
import { putBackProtected } from "../../checks/protected.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import { endProcesses } from "../../executors/processes.js";
import { trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { undoUnsaved } from "../../run/files.js";
import { halfKept } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { type Draft, filesOf } from "../../state-access.js";

/**
 * When a thread stops, ends the model's processes and restores the protected files. For a thread that works in place,
 * it also restores the packages. Otherwise the owner would find them changed, and a new thread would take them as its
 * baseline.
 */
export async function putBackAtStop(draft: Draft, run: RunContext): Promise<void> {
  const { status, files, job, plan } = draft.state;
  if (status === "running" || status === "complete" || !files || !run.folder.isOpen) return;
  try {
    draft.apply(await endProcesses(draft.state, run));
    const { files: guarded, failure } = await putBackProtected(run, filesOf(draft.state));
    if (failure)
      draft.apply(
        await takeInSettled(draft.state, run, { files: guarded, note: notes.protectedPutBack(failure.cause) }),
      );

    const { savedPackages } = run.checkout;
    if (!savedPackages?.isSaved) return;
    const settled = await resetBuilt(run, savedPackages, guarded, { trust: trustedPatterns(job, plan) });
    draft.apply(await takeInSettled(draft.state, run, settled));
    await savedPackages.forget();
  } catch (error) {
    // What stopped the thread, such as a full disk, may stop this too. The next verification then restores the files.
    if (!(error instanceof Stop)) throw error;
  }
}

export async function takeInSettled(
  state: State,
  run: RunContext,
  { files, dependencies, note }: Settled,
): Promise<Update> {
  return {
    files,
    ...(dependencies && { checking: { ...state.checking, dependencies } }),
    ...(note && { window: await appendNote(run, state.window, note) }),
  };
}

/**
 * Undoes the changes of a node that has thrown. If the node left too much to snapshot, no later run could undo it
 * either. A checkout is then discarded for the next run to recreate, and any other folder is accepted as the owner
 * leaves it. After any other failure, such as a full disk, the next run undoes the node.
 */
export async function undoNode(files: Files, run: RunContext): Promise<void> {
  await undoUnsaved(files, run).catch(async (error) => {
    if (error instanceof BusyError) throw error;
    if (!(error instanceof TooBulky)) return;
    const { checkout } = run;
    await run.folder.close();
    if (landsIn(run.job)) await discardCheckout(run.services.home, run.thread.id);
    else await checkout.leaveAsItIs(halfKept(checkout.record.call ?? ""));
  });
}
