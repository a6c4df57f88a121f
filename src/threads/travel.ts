import { dismissChildren } from "../attempts/children/retirement.js";
import { publish } from "../attempts/delivery/branch.js";
import { openFiles } from "../attempts/files/open.js";
import { reconcileEffects } from "../attempts/other-branches.js";
import { withWaitingIds } from "../attempts/stops.js";
import { Stop, UsageError } from "../base/errors.js";
import { sameJson } from "../base/text.js";
import { branchName } from "../checkout/branches/branch.js";
import { homeOfWork, landsIn, locate } from "../checkout/location.js";
import { inheritRules } from "../checkout/storage.js";
import { linkFork } from "../db/branches.js";
import { pin } from "../db/checkpoints.js";
import { assertFolderFree } from "../db/folders.js";
import { liftHolds } from "../db/inbox.js";
import { LEASE_KEY } from "../db/saver.js";
import { assertNoChild, forkThread } from "../db/threads.js";
import type { Observer } from "../graph/observer.js";
import { Run } from "../graph/run.js";
import type { Job } from "../job/schema.js";
import { projectOf } from "../memory/facts.js";
import { compensator } from "../nodes/compensator.js";
import type { RunContext, Using } from "../run/context.js";
import type { State, Update } from "../state.js";
import type { Thread } from "../status/read.js";
import { takeBackLanded } from "./apply.js";
import { type FoundPoint, snapshotOf } from "./differences.js";
import { stateAt } from "./moments.js";
import { idFor } from "./names.js";
import type { ThreadServices } from "./services.js";

/*
 * Rewind and fork first save a paused checkpoint, and then do at once what the first node would do on a resume. A crash
 * in between therefore loses nothing, and a replay through LangGraph's own API reaches the same state.
 */

export async function rewind(
  services: ThreadServices,
  { row, state: head }: Thread,
  point: string,
  observer: Observer,
): Promise<void> {
  const found = await stateAt(services, row.id, point);
  snapshotOf(found.state, point);
  const run = await Run.open(services, row.id, observer);
  try {
    const isOwn = found.thread === row.id;
    await assertFolderFree(services.db.query, row.id, (await locate(head.job, services.home, row.id)).folder);
    await liftHolds(services.db.query, row.id, ["cancel", "undo"]);
    const change = isOwn ? run.amendmentTo(found.state) : await inherit(services, run, found, head.job);
    const state = { ...found.state, ...change };
    const context = run.contextFor(state);
    await context.record({ type: "rewound", point });
    const pause = await pausedAt(state, context, `It was rewound to ${point}.`);
    await save(services, run, { ...change, ...pause }, isOwn ? found.checkpoint : undefined);
    // Items that were in progress at that point start again.
    await dismissChildren(context, []);

    // Unlike a resume, a rewind does not keep a person's later edits in place. They can be recovered.
    await openFiles(state, context, { keepEdits: false });
    await publish(state.delivery, context);
    if (landsIn(state.job) && state.files) await takeBackLanded(context, state.files);
    await save(services, run, await undoAbandoned({ ...state, ...pause }, context));
  } finally {
    await run.close();
  }
}

/**
 * Undoes the reversible actions made after the point. An undo that fails stays due, and the next resume takes it to a
 * person.
 */
async function undoAbandoned(state: State, run: RunContext): Promise<Update> {
  let update = await reconcileEffects(state, run);
  while ((update.effects ?? state.effects).undo) {
    const step = await compensator({ ...state, ...update }, run).catch((error) => {
      if (error instanceof Stop) return { waiting: [], reason: error.message };
      throw error;
    });
    if (step.waiting)
      return { ...update, reason: `${state.reason} Resume it to settle this: ${run.redact(step.reason ?? "")}` };
    update = { ...update, ...step };
  }
  return { ...update, effects: { ...(update.effects ?? state.effects), seen: run.effects.seen } };
}

/** Returns the new thread's id. Repeating the request finishes a fork that was cut off before its first checkpoint. */
export async function fork(
  services: ThreadServices,
  parent: Thread,
  point: string,
  { name, key = name }: { name?: string; key?: string },
  observer: Observer,
) {
  assertNoChild(parent.row);
  const found = await stateAt(services, parent.row.id, point);
  const { checkpoint, state: source } = found;
  snapshotOf(source, point);
  await pin(services.db.query, found.thread, checkpoint);
  const row = await forkThread(services.db.query, parent.row.id, idFor([parent.row.id, checkpoint, name], key), name);
  if (!row) throw new UsageError(`The name "${name}" is taken.`);
  if (row.status !== null) return row.id;
  const run = await Run.open(services, row.id, observer);
  try {
    const project = projectOf(source.job, run.settings.current, row.root);
    await run.settings.change({ project, shares: undefined, forge: undefined });
    await inheritRules(services.home, parent.row.id, row.id);
    const ancestors = [parent.row.id, ...found.ancestors];
    let state = await inherit(services, run, { ...found, ancestors }, inOwnFolder(parent.state.job));
    const context = run.contextFor(state);
    await context.record({ type: "forked", parent: parent.row.id, point });
    state = { ...state, ...(await pausedAt(state, context, `It was forked at ${point}.`)) };
    await save(services, run, state);

    await openFiles(state, context).catch(async (error) => {
      if (!(error instanceof Stop)) throw error;
      await context.record({ type: "fork_not_ready", problem: error.message });
    });
    return row.id;
  } finally {
    await run.close();
  }
}

/** Builds a fork's state from an ancestor's checkpoint. The state includes the actions that ancestors made since. */
async function inherit(
  { db }: ThreadServices,
  run: Run,
  { thread, checkpoint, ancestors, state: source }: FoundPoint & { state: State },
  job: Job,
): Promise<State> {
  await pin(db.query, thread, checkpoint);
  await linkFork(db.query, run.row.id, thread, checkpoint);
  const plannedFor = inOwnFolder(source.formerJob ?? source.job);
  const delivery = source.delivery && { ...source.delivery, branch: branchName(run.row) };
  let state: State = { ...source, job, formerJob: sameJson(plannedFor, job) ? null : plannedFor, delivery };
  for (const ancestor of ancestors) {
    state = { ...state, ...(await reconcileEffects(state, run.contextFor(state), ancestor)) };
    // Each thread's actions are compared with what the checkpoint had seen, and the fork's own come last.
    state.effects = { ...state.effects, seen: source.effects.seen };
  }
  return state;
}

function inOwnFolder(job: Job): Job {
  const { path: _parents, ...workspace } = job.workspace;
  return homeOfWork(job) ? { ...job, workspace } : job;
}

/** Pauses the state. Requests that waited at that point wait again under new ids, so old decisions do not apply. */
async function pausedAt(state: State, run: Using<"lease">, reason: string): Promise<Update> {
  const again = state.waiting.filter(({ kind, thread }) => kind !== "stopped" && kind !== "branch" && !thread);
  return {
    status: "paused",
    reason,
    waiting: await withWaitingIds(run, [{ kind: "stopped", text: reason }, ...again]),
  };
}

/** Saves an update as if the reporter had made it, so that `human` is the next node. */
async function save(
  { graph }: ThreadServices,
  { lease, transcript }: Run,
  update: Update,
  from?: string,
): Promise<void> {
  await transcript.flush();
  const configurable = { thread_id: lease.thread, checkpoint_id: from, [LEASE_KEY]: lease.number };
  await graph.updateState({ configurable }, update, "reporter");
}
