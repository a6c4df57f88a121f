import { retireChildren } from "../attempts/children/retirement.js";
import { deliverDue } from "../attempts/delivery/branch.js";
import { takeInOwnersChanges } from "../attempts/delivery/catch-up.js";
import { openFiles } from "../attempts/files/open.js";
import { reconcileEffects } from "../attempts/other-branches.js";
import { warnOfWhatModelsLack } from "../attempts/warnings.js";
import { notes } from "../context/prompts/notes.js";
import { digestOfNotes, newNotes, steer } from "../context/steering.js";
import type { Window } from "../context/window.js";
import { appendNote } from "../context/window.js";
import type { Inbox } from "../db/inbox.js";
import { dropSteering, isCancel } from "../db/inbox.js";
import { tellOfEndedProcesses } from "../executors/processes.js";
import { learnOllamaWindows } from "../model-calls/learned-limits.js";
import type { RunContext, Using } from "../run/context.js";
import type { State, Update } from "../state.js";
import type { Draft } from "../state-access.js";

/* The preparation that the guard runs before a node's work. */

/** Makes the state agree with the children and the action ledger. This runs even if the thread is about to stop. */
export async function reconcileRecords(draft: Draft, run: RunContext, { hold }: Inbox): Promise<void> {
  const isFirst = run.once("reconcile", () => true) ?? false;
  const { dismissed, ...retired } = await retireChildren(draft.state, run, { isFirst, cancelled: isCancel(hold) });
  draft.apply(retired);
  if (isFirst || dismissed) draft.apply(await reconcileEffects(draft.state, run));
}

/** Opens the checkout, and makes state agree with it and with the owner's folder. */
export async function prepareFiles(draft: Draft, run: RunContext): Promise<void> {
  await run.once("learn windows", () => learnOllamaWindows(run));
  if (!run.folder.isOpen) draft.apply(await openFiles(draft.state, run));
  if (run.folder.isBehind && !draft.update.effects?.undo) draft.apply(await takeInOwnersChanges(draft.state, run));
}

/** Makes any pending commit, starts the MCP servers, and tells the model of ended processes and the owner's notes. */
export async function prepareWork(draft: Draft, run: RunContext, inbox: Inbox): Promise<void> {
  draft.apply(await deliverDue(draft.state, run));
  await run.connect(run.signal);
  await run.once("warn of what is left out", () => warnOfWhatModelsLack(run));
  draft.apply(await tellOfEndedProcesses(draft.state, run));
  draft.apply(await takeSteering(draft.state, run, inbox));
}

/** A note leaves the inbox only once a checkpoint shows that the executor has read it. */
async function takeSteering(
  state: State,
  run: Using<"lease" | "record" | "redact" | "transcript">,
  inbox: Inbox,
): Promise<Update> {
  if (inbox.steering.length === 0) return {};
  const fresh = newNotes(state.steering, inbox);
  const saved = inbox.steering.filter(({ text }) => !fresh.includes(text)).map(({ id }) => id);
  if (saved.length > 0 && state.steeringRead === digestOfNotes(state.steering)) await dropSteering(run.lease, saved);
  let { steering, window, delegation } = state;
  for (const text of fresh) {
    await run.record({ type: "steered", note: text });
    const told = async (turns: Window) => steer(steering, await appendNote(run, turns, notes.hint(text)), text);
    if (delegation) delegation = { ...delegation, window: (await told(delegation.window)).window };
    ({ steering, window } = await told(window));
  }
  return { steering, window, delegation };
}
