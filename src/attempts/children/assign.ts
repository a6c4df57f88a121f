import { randomUUID } from "node:crypto";
import { offerSharing } from "../../checkout/scratch/pool.js";
import { canBeRebuilt } from "../../checkout/scratch/sharing.js";
import type { Sharing } from "../../checkout/storage.js";
import { notes } from "../../context/prompts/notes.js";
import { createChild, readyChild } from "../../db/children.js";
import { findById } from "../../db/threads.js";
import { nameOfExecutor } from "../../job/executors.js";
import { type Settings, settingsForChild, settingsOf } from "../../job/settings.js";
import { type Child, isRaced, jobForChild, racersFor } from "../../plan/children.js";
import { milestoneForAll } from "../../plan/items.js";
import type { Item, ListedMilestone, Milestone } from "../../plan/milestone.js";
import { updateMilestone } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { activeMilestone, filesOf } from "../../state-access.js";
import type { Seen } from "../../status/children.js";
import type { ChildStart } from "./inheritance.js";
import { knowingOf, type Redo, readRow } from "./redo.js";

/** Adds a child to the state for each batch, or for each racer. The next superstep creates and starts the children. */
export function assign(state: State, group: ListedMilestone, batches: Item[][]): Update {
  const { plan, children } = state;
  const { id, items } = group;
  const open = [...children.open, ...batches.flatMap((members) => childrenFor(state, group, members))];
  return {
    plan: updateMilestone(plan, id, { items: { ...items, begun: items.begun + batches.flat().length } }),
    children: { ...children, round: items.round, open },
  };
}

export function childrenFor({ job, plan }: State, milestone: Milestone, items: Item[]): Child[] {
  if (!isRaced(milestone)) return [{ thread: randomUUID(), items }];
  const racers = racersFor(job, plan, milestone);
  return Array.from({ length: milestone.racers ?? 1 }, (_, index) => ({
    thread: randomUUID(),
    items,
    racer: { number: index + 1, model: nameOfExecutor(racers[index]) },
  }));
}

function sharingOf({ checkout, children, services, thread }: RunContext): Promise<Sharing> {
  return children.sharing(async () => {
    const sharing = await checkout.share();
    await offerSharing(services.home, thread.id, sharing);
    return sharing;
  });
}

/**
 * Creates the queued children that do not exist yet, and starts them all. An id cannot be reused if it was used on
 * another branch, or by the thread that this one was forked from. The returned update gives such children new ids.
 */
export async function startChildren(
  state: State,
  run: RunContext,
  queued: Seen[],
  startOf: (child: Child) => Promise<ChildStart>,
): Promise<Update | undefined> {
  if (queued.length === 0) return undefined;
  const sharing = await sharingOf(run);
  const copy = {
    rules: sharing.survey.rules,
    sandboxed: run.checkout.shell.sandbox !== undefined,
    anywhere: canBeRebuilt(sharing, state.job.setup !== undefined),
  };
  const settingsWith = (own: Settings) => JSON.stringify({ ...settingsForChild(own, run.settings), copy });
  const usedUp = new Set<Child>();
  for (const { child, row } of queued) {
    const job = JSON.stringify(jobForChild(state.job, state.plan, activeMilestone(state), child));
    if (row) await readyChild(run.lease, child.thread, job, settingsWith(settingsOf(row)));
    else {
      const assignment = JSON.stringify(await startOf(child));
      await createChild(run.lease, child.thread, {
        job,
        settings: settingsWith({ isRacer: child.racer && true }),
        assignment,
      });
      const made = await findById(run.query, child.thread);
      if (made?.parent !== run.thread.id || made.retired) usedUp.add(child);
    }
    if (!usedUp.has(child)) await run.children.start(row ?? { thread: child.thread, status: null, queued: false });
  }
  if (usedUp.size === 0) return undefined;
  const open = state.children.open.map((child) => (usedUp.has(child) ? { ...child, thread: randomUUID() } : child));
  return { children: { ...state.children, open } };
}

export async function startOfItems(
  state: State,
  run: RunContext,
  parallel: ListedMilestone,
  child: Child,
): Promise<ChildStart> {
  const { items: _items, for_each: _source, racers: _racers, ...group } = parallel;
  const { snapshot, baseline } = filesOf(state);
  const { items } = child;
  // Only the first item has its checks tried before the work, just as when items run one at a time.
  const isFirst = items[0]?.[0] === 1 && !child.redo;
  const milestone = { ...milestoneForAll(group, items), ...(!isFirst && { status: "active" as const, attempts: 1 }) };
  const own = { ...state, effects: { seen: 0, suspect: state.effects.suspect } };
  const redo = child.redo && knowingOf(own, await readRow<Redo>(run, child.redo.row));
  const { checking, knowledge, steering, effects } = { ...own, ...redo };
  return {
    ...{ checking, knowledge, steering, effects, planning: null },
    assignment: { group, items, base: snapshot, failed: [] },
    plan: { ...state.plan, milestones: [milestone] },
    files: { snapshot, baseline, verified: snapshot },
    notes: [notes.amongSiblings, ...(redo?.notes ?? [])],
  };
}
