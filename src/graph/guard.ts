import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { inherit } from "../attempts/children/inheritance.js";
import { syncCheckout } from "../attempts/files/open.js";
import { putBackAtStop, undoNode } from "../attempts/files/put-back.js";
import { cancelling, stopped } from "../attempts/stops.js";
import { haltOnBest } from "../attempts/unclaimed.js";
import { BusyError, DatabaseError, messageOf, Stop, UsageError } from "../base/errors.js";
import { isCancel } from "../db/inbox.js";
import { prepareFiles, prepareWork, reconcileRecords } from "../nodes/prepare.js";
import { currentMilestone } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";
import { Draft } from "../state-access.js";
import { STATE_VERSION } from "../state-migration.js";
import { warnOfBudget } from "./budget-warning.js";
import { runOf } from "./leased.js";
import { route } from "./routes.js";
import type { Run } from "./run.js";
import { watchTheClock } from "./stopper.js";

export type Node = (state: State, run: RunContext) => Promise<Update>;

export interface Traits {
  /** The node only asks or reports, so it runs without the guard. */
  unguarded?: boolean;
  /**
   * The node may change files. If a person has edited some, the edit is checkpointed first, and the node runs in the
   * next superstep.
   */
  changesFiles?: boolean;
  /** The node must run even when the thread is cancelled, out of time, or has lost its folder. */
  runsWhenStopped?: boolean;
}

/**
 * Wraps a node for the graph, so that it starts from a saved checkpoint, gets its context, and runs inside the guard.
 */
export function graphNode(node: Node, traits: Traits = {}) {
  return async (saved: State, config: LangGraphRunnableConfig): Promise<Update> => {
    if (saved.version > STATE_VERSION)
      throw new UsageError("A newer Longhaul saved this thread. Upgrade to resume it.");
    const run = runOf(config);
    await run.transcript.flush();
    const amendment = run.amendmentTo(saved);
    const inheritance = saved.version === 0 && (await inherit(run.contextFor({ ...saved, ...amendment })));
    const state = { ...saved, ...amendment, ...inheritance };
    run.remember(state);
    // The router chose this node before the amendment was known, so skip the node and route again.
    if (amendment?.formerJob && state.version > 0 && !traits.unguarded && route(state) === "planner") return amendment;
    const context = run.contextFor(state);
    const milestone = state.planning ? undefined : currentMilestone(state.plan)?.id;
    run.telemetry.enter(String(config.metadata?.langgraph_node), state.status, milestone);
    await syncCheckout(state, context);
    const done = await (traits.unguarded ? node(state, context) : guard(node, traits, state, run, context));
    const update = { ...amendment, ...inheritance, ...done };
    if (state.version === STATE_VERSION) return update;
    const heard = state.version === 0 && { heard: state.messages.findLast(({ type }) => type === "human")?.id };
    return { ...update, ...heard, version: STATE_VERSION };
  };
}

/** Lets the owner and the time budget stop a node, and turns whatever goes wrong into a stop that can be resumed. */
async function guard(node: Node, traits: Traits, start: State, run: Run, context: RunContext): Promise<Update> {
  const { changesFiles, runsWhenStopped } = traits;
  const { stopper } = run;
  const draft = new Draft(start);
  let stopWatching = () => {};

  try {
    const inbox = await run.readInbox();
    if (isCancel(inbox.hold) && !runsWhenStopped) return cancelling(start);
    if (inbox.hold === "pause") stopper.pause();
    await reconcileRecords(draft, context, inbox);
    if (stopper.pending) throw stopper.pending;

    if (!runsWhenStopped) {
      stopWatching = watchTheClock(context, stopper);
      await prepareFiles(draft, context);
      if (draft.update.effects?.undo || (draft.update.files && changesFiles)) return draft.update;
      await prepareWork(draft, context, inbox);
      if (!run.row.parent) await warnOfBudget(draft.state, run, context);
    }

    await run.beginWork();
    draft.apply(await node(draft.state, context));
  } catch (error) {
    const stop = asStop(error, context.signal);
    // Undo the node's changes here and not at the resume, so that the files that a person sees, and may edit, match the
    // checkpoint.
    if (changesFiles && context.folder.isOpen && start.files && !draft.update.files)
      await undoNode(start.files, context);
    draft.apply(await afterStop(draft.state, context, stop));
  } finally {
    stopWatching();
  }

  if (draft.state.status !== "running") await run.children.stop();
  await putBackAtStop(draft, context);
  const { effects } = draft.state;
  return run.effects.seen > effects.seen
    ? draft.apply({ effects: { ...effects, seen: run.effects.seen } })
    : draft.update;
}

async function afterStop(state: State, run: RunContext, stop: Stop): Promise<Update> {
  if (stop.status === "cancelled") return cancelling(state);
  return stop.status === "halted" ? haltOnBest(state, run, stop) : stopped(run, stop);
}

function asStop(error: unknown, signal: AbortSignal): Stop {
  if (error instanceof Stop) return error;
  // With no lease or no database nothing can be saved, and a driver that aborted is no longer listening.
  if (error instanceof BusyError || error instanceof DatabaseError) throw error;
  if (signal.aborted && !(signal.reason instanceof Stop)) throw signal.reason;
  return new Stop(error instanceof UsageError ? "blocked" : "failed", messageOf(error));
}
