import { oneLine } from "../../base/text.js";
import { branchName } from "../../checkout/branches/branch.js";
import { inPlace, landsIn } from "../../checkout/location.js";
import { addReceipts, receiptsIn } from "../../context/knowledge.js";
import { bullets, outline, sections } from "../../context/prompts/shared.js";
import { appendNote, emptied } from "../../context/window.js";
import { readAssignment } from "../../db/children.js";
import { unkeyedToolsUsed } from "../../db/effects.js";
import { INITIAL } from "../../initial-state.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { readState } from "../../status/read.js";

/**
 * Returns the starting state of a child or a follow-up thread. A follow-up inherits all that the earlier thread
 * learned, and also that thread's files if they are in a private checkout.
 */
export async function inherit(run: RunContext): Promise<Update | undefined> {
  if (run.thread.parent) return startOfChild(run);
  const { follows } = run.settings;
  if (!follows) return undefined;
  const used = await unkeyedToolsUsed(run.query, follows.thread);
  const earlier = await readState(run.query, follows.thread, follows.checkpoint);
  const effects = { seen: 0, suspect: [...new Set([...(earlier?.effects.suspect ?? []), ...used])] };
  if (!earlier) return { effects };

  const unfolded = receiptsIn(await run.transcript.read(earlier.window));
  const { receipts, deadEnds } = addReceipts(earlier.knowledge, unfolded, "", run.sizes("executor"));
  const knowledge = {
    prose: account(earlier),
    // Clear the milestone ids, because the two threads may use the same ids.
    receipts: receipts.map((receipt) => ({ ...receipt, milestone: "" })),
    deadEnds,
  };
  // The conversation starts anew on the same chain, so `recall` searches the earlier one too.
  const learned = { effects, knowledge, window: emptied(earlier.window) };
  const isInFolder =
    inPlace(earlier.job) || inPlace(run.job) || (landsIn(earlier.job) && earlier.status === "complete");
  if (isInFolder || !earlier.files) return learned;
  const { snapshot, synced } = earlier.files;
  const delivery = earlier.delivery && { ...earlier.delivery, branch: branchName(run.thread), due: undefined };
  return {
    ...learned,
    files: { snapshot, baseline: snapshot, verified: snapshot, synced: synced && { ...synced, landings: 0 } },
    delivery,
  };
}

/** A child starts with the state that its parent has laid out for it, and with these notes. */
export type ChildStart = Update & { notes: string[] };

async function startOfChild(run: RunContext): Promise<Update> {
  const { notes, ...start }: ChildStart = JSON.parse(String(await readAssignment(run.query, run.thread.id)));
  return { ...start, window: await appendNote(run, INITIAL.window, sections(...notes)) };
}

function account({ job, status, plan, closingWords, steering, knowledge }: State): string {
  return sections(
    `This job follows an earlier one, which is ${status}. Its goal was: ${oneLine(job.goal, 1000)}`,
    outline(plan),
    closingWords && `It ended with these words: ${closingWords}`,
    steering.length > 0 && `The owner's notes on that job were:\n${bullets(steering)}`,
    knowledge.prose,
  );
}
