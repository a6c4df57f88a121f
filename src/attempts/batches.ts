import { putBackProtected } from "../checks/protected.js";
import { verify } from "../checks/verify.js";
import { endProcesses } from "../executors/processes.js";
import { membersOf, milestoneFor, milestoneForAll, namesFile } from "../plan/items.js";
import type { Item, ItemMilestone, Milestone } from "../plan/milestone.js";
import { updateMilestone } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import { type Files, noteChanges } from "../run/files.js";
import { claimOf } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { filesOf } from "../state-access.js";
import { countEndings, type Ending, groupOf } from "./items.js";

/**
 * For a batch that has used up its attempts: checks each item by itself. If only some fail, those are counted as
 * failed, and the rest go to the verifier as a smaller batch.
 */
export async function splitBatch(
  state: State,
  run: RunContext,
  batch: ItemMilestone,
): Promise<{ update: Update; isSplit: boolean }> {
  const group = groupOf(state, batch);
  let { files } = await putBackProtected(run, filesOf({ ...state, ...(await endProcesses(state, run)) }));
  const passed: Item[] = [];
  const failed: Ending[] = [];
  for (const item of membersOf(batch)) {
    const { checks } = milestoneFor(group, item);
    const verified = await verify(run, { files, checking: state.checking, checks, since: files.verified });
    files = verified.files;
    if (verified.failure) failed.push({ item, cause: verified.failure.cause });
    else passed.push(item);
  }
  if (passed.length === 0 || failed.length === 0) return { update: { files }, isSplit: false };

  const belongsToFailed = (path: string) =>
    failed.some(({ item }) => namesFile(group, item, path)) && !passed.some((item) => namesFile(group, item, path));
  const counted = await countEndings(state, run, group, failed);
  const { title, instructions, checks, item, members } = milestoneForAll(group, passed);
  const update: Update = {
    ...counted,
    files: await putBack(run, files, belongsToFailed, batch),
    plan: updateMilestone(counted.plan ?? state.plan, batch.id, { title, instructions, checks, item, members }),
    turn: { phase: "verifying", steps: 0, claim: claimOf(state.turn) },
    setbacks: 0,
  };
  return { update, isSplit: true };
}

async function putBack(run: RunContext, files: Files, isWanted: (path: string) => boolean, { id }: Milestone) {
  const { checkout } = run;
  const snapshot = await checkout.withFilesOf(files.snapshot, files.verified, isWanted);
  await checkout.restore(snapshot, { cause: "failed_milestone", of: `the failed items of ${id}` });
  await noteChanges(run, files.snapshot, snapshot, { by: "rollback" });
  return { ...files, snapshot };
}
