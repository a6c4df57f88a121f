import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { BusyError, DatabaseError, messageOf, Stop, UsageError } from "../base/errors.js";
import { halt, nearlySpent, timeLeft } from "../budget/limits.js";
import { discardCheckout, landsIn } from "../checkout/location.js";
import { TooBulky } from "../checkout/snapshots/snapshots.js";
import { notes } from "../context/prompts/notes.js";
import { digestOfNotes, newNotes, steer } from "../context/steering.js";
import { appendNote, type Window } from "../context/window.js";
import { dropSteering, type Inbox, isCancel } from "../db/inbox.js";
import { wordEvent } from "../events/events.js";
import { MAX_TIMER_MS } from "../job/units.js";
import { learnOllamaWindows } from "../model-calls/learned-limits.js";
import { cancelling } from "../nodes/shared/cancellation.js";
import { deliverDue } from "../nodes/shared/delivery.js";
import { inherit } from "../nodes/shared/inheritance.js";
import { takeInOwnersChanges } from "../nodes/shared/owners-changes.js";
import { tellOfEndedProcesses } from "../nodes/shared/processes.js";
import { openFiles, protectAtStop, reconcileEffects, syncWorkspace } from "../nodes/shared/recovery.js";
import { retireChildren } from "../nodes/shared/retirement.js";
import { stopped } from "../nodes/shared/waiting.js";
import { warnOfWhatModelsLack } from "../nodes/shared/warnings.js";
import { currentMilestone } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import { type Files, undoUnsaved } from "../run/files.js";
import { halfKept } from "../run/turn.js";
import { STATE_VERSION, type State, type Update } from "../state.js";
import { describeState } from "../status/describe.js";
import { notify } from "../status/notify.js";
import { runOf } from "./leased.js";
import { route } from "./routes.js";
import type { Run } from "./run.js";
import type { Stopper } from "./stopper.js";

export type Node = (state: State, run: RunContext) => Promise<Update>;

export interface Traits {
  /** The node only asks or reports, and needs none of the guard's work before it. */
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
    // The router chose this node before it knew of the amendment.
    if (amendment && state.version > 0 && !traits.unguarded && route(state) === "planner") return amendment;
    const context = run.contextFor(state);
    const milestone = state.planning ? undefined : currentMilestone(state.plan)?.id;
    run.telemetry.enter(String(config.metadata?.langgraph_node), state.status, milestone);
    await syncWorkspace(state, context);
    const done = await (traits.unguarded ? node(state, context) : guard(node, traits, state, run, context));
    const update = { ...amendment, ...inheritance, ...done };
    if (state.version > 0) return update;
    return { ...update, version: STATE_VERSION, heard: state.messages.findLast(({ type }) => type === "human")?.id };
  };
}

/**
 * What every working node needs around it: state agrees with the files and the action ledger, the owner and the clock
 * can stop it, and whatever goes wrong becomes a stop that can be resumed.
 */
async function guard(node: Node, traits: Traits, start: State, run: Run, context: RunContext): Promise<Update> {
  const { changesFiles, runsWhenStopped } = traits;
  const { stopper } = run;
  let update: Update = {};
  let stopWatching = () => {};
  const state = () => ({ ...start, ...update });
  const apply = (change: Update | undefined) => Object.assign(update, change);
  try {
    const inbox = await run.readInbox();
    if (isCancel(inbox.hold) && !runsWhenStopped) return cancelling(start);
    if (inbox.hold === "pause") stopper.pause();
    const isFirst = run.once("reconcile", () => true) ?? false;
    const { dismissed, ...retired } = await retireChildren(start, context, {
      isFirst,
      cancelled: isCancel(inbox.hold),
    });
    apply(retired);
    if (isFirst || dismissed) apply(await reconcileEffects(state(), context));
    if (stopper.pending) throw stopper.pending;

    if (!runsWhenStopped) {
      stopWatching = watchTheClock(context, stopper);
      await run.once("learn windows", () => learnOllamaWindows(context));
      if (!context.folder.isOpen) apply(await openFiles(state(), context));
      if (context.folder.isBehind && !update.effects?.undo) apply(await takeInOwnersChanges(state(), context));
      if (update.effects?.undo || (update.files && changesFiles)) return update;
      apply(await deliverDue(state(), context));
      await context.connect(context.signal);
      await run.once("warn of what is left out", () => warnOfWhatModelsLack(context));
      apply(await tellOfEndedProcesses(state(), context));
      apply(await takeSteering(state(), context, inbox));
      if (!run.row.parent) await warnOfBudget(state(), run, context);
    }
    await run.beginWork();
    apply(await node(state(), context));
  } catch (error) {
    const stop = asStop(error, context.signal);
    // The node's changes are undone now and not at the resume, so that the files a person sees, and may edit, are the
    // checkpoint's.
    if (changesFiles && context.folder.isOpen && start.files && !update.files) await undoNode(start.files, context);
    update = { ...update, ...(await endWith(stop, state(), context)) };
  } finally {
    stopWatching();
  }
  if (state().status !== "running") await run.children.stop();
  apply(await protectAtStop(state(), context));
  const { effects } = state();
  return run.effects.seen > effects.seen ? { ...update, effects: { ...effects, seen: run.effects.seen } } : update;
}

/**
 * If the node has left too much to snapshot, no later run could undo it either. So a checkout is made anew by the next
 * run, and any other folder is taken as the owner leaves it. After any other failure, such as a full disk, the next run
 * undoes the node.
 */
async function undoNode(files: Files, context: RunContext): Promise<void> {
  await undoUnsaved(files, context).catch(async (error) => {
    if (error instanceof BusyError) throw error;
    if (!(error instanceof TooBulky)) return;
    const { checkout } = context;
    await context.folder.close();
    if (landsIn(context.job)) await discardCheckout(context.services.home, context.thread.id);
    else await checkout.leaveAsItIs(halfKept(checkout.record.call ?? ""));
  });
}

async function endWith(stop: Stop, state: State, context: RunContext): Promise<Update> {
  return stop.status === "cancelled" ? cancelling(state) : stopped(context, stop);
}

/**
 * Throws if the time budget is spent, and aborts the node when it runs out. Running time stands still in an outage, so
 * the timer checks again when it fires.
 */
function watchTheClock(context: Using<"budget" | "ledger">, stopper: Stopper): () => void {
  const left = () => timeLeft(context.budget, context.ledger.spent, Date.now());
  if (left().ms <= 0) throw halt(left().limit, context.budget);
  let timer: NodeJS.Timeout | undefined;
  const look = () => {
    const { ms, limit } = left();
    if (ms <= 0) stopper.abort(halt(limit, context.budget));
    else timer = setTimeout(look, Math.min(ms, MAX_TIMER_MS));
  };
  look();
  return () => clearTimeout(timer);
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

/** Tells the log and the owner's hook, once, when four fifths of a budget are gone. */
async function warnOfBudget(
  state: State,
  run: Run,
  context: Using<"budget" | "changeSettings" | "record" | "settings">,
): Promise<void> {
  const { warned = [] } = context.settings;
  const fresh = nearlySpent(context.budget, run.ledger.spent).filter((budget) => !warned.includes(budget));
  if (fresh.length === 0) return;
  await context.changeSettings({ warned: [...warned, ...fresh] });
  const event = { type: "budget_nearly_spent" as const, budgets: fresh.join(", ") };
  await context.record(event);
  const reason = wordEvent(event).text;
  const status = describeState(run.services.home, run.row, { ...state, reason }, context.settings, run.ledger.spent);
  run.inBackground(() => notify(run.services.env, state.job, status, "budget", context.record));
}

function asStop(error: unknown, signal: AbortSignal): Stop {
  if (error instanceof Stop) return error;
  // With no lease or no database nothing can be saved, and a driver that aborted is no longer listening.
  if (error instanceof BusyError || error instanceof DatabaseError) throw error;
  if (signal.aborted && !(signal.reason instanceof Stop)) throw signal.reason;
  return new Stop(error instanceof UsageError ? "blocked" : "failed", messageOf(error));
}
