import { reconcileEffects } from "../actions/branches.js";
import { BusyError, DatabaseError, messageOf, Stop, UsageError } from "../base/errors.js";
import { halt, timeLeft } from "../budget/limits.js";
import { notes } from "../context/prompts/notes.js";
import { steer } from "../context/steering.js";
import { tell } from "../context/window.js";
import { ONLY_WHAT_IS_DUE } from "../db/effects.js";
import { dropSteering, EMPTY_INBOX, type Hold, type Inbox, isCancel, readInbox } from "../db/inbox.js";
import { MAX_TIMER_MS } from "../job/units.js";
import { learnOllamaWindows } from "../model-calls/learned-limits.js";
import { openFiles, undoUnsaved } from "../nodes/shared/recovery.js";
import { stopped } from "../nodes/shared/waiting.js";
import type { State, Update, Window } from "../state.js";
import { warnOfBudget } from "../status/notify.js";
import type { Run } from "./run.js";

export type Node = (state: State, run: Run) => Promise<Update>;

interface Traits {
  /** It lets a person's edit be checkpointed first, and runs in the next superstep. */
  changesFiles?: boolean;
  /** It must run even when the thread is cancelled, out of time, or has lost its folder. */
  runsWhenStopped?: boolean;
}

/** Hands the thread to the compensator, which undoes what was asked and then ends it. */
export const cancelling = ({ effects }: State): Update => ({
  status: "running",
  reason: "",
  waiting: [],
  effects: { ...effects, undo: ONLY_WHAT_IS_DUE },
});

/** Whether a cancellation sweeps aside what is waiting. It does not if its own undoing is what has stopped. */
export function cancelsNow({ waiting: [first], effects }: State, hold: Hold | null): boolean {
  return hold === "cancel" || (hold === "undo" && !first?.undo && !(first?.kind === "stopped" && effects.undo));
}

/**
 * What every working node needs around it: state agrees with the files and the effect ledger, people and the clock
 * can get a word in, and whatever goes wrong becomes a stop that can be resumed.
 */
export function guarded(node: Node, { changesFiles, runsWhenStopped }: Traits = {}): Node {
  return async (start, run) => {
    let update: Update = {};
    let stopWatching = () => {};
    const state = () => ({ ...start, ...update });
    const apply = (change: Update) => Object.assign(update, change);
    try {
      const inbox = run.inboxIsEmpty ? EMPTY_INBOX : await readInbox(run.services.db.query, run.lease.thread);
      if (isCancel(inbox.hold) && !runsWhenStopped) return cancelling(start);
      if (inbox.hold === "pause") run.pause(false);
      if (!run.arrived) apply(await reconcileEffects(start, run));
      if (run.pausing) throw run.pausing;

      if (!runsWhenStopped) {
        const { ms, limit } = timeLeft(run.budget, run.ledger.spent, Date.now());
        if (ms <= 0) throw halt(limit, run.budget);
        stopWatching = watchTheClock(run);
        await learnOllamaWindows(run);
        if (!run.place) apply(await openFiles(state(), run));
        if (update.effects?.undo || (update.files && changesFiles)) return update;
        await run.connect(run.signal);
        apply(await takeSteering(state(), run, inbox));
        await warnOfBudget(state(), run);
      }
      await run.beforeWork?.();
      run.beforeWork = undefined;
      apply(await node(state(), run));
    } catch (error) {
      const stop = asStop(error, run);
      // Undone now and not at the resume, so that the files a person sees, and may edit, are the checkpoint's.
      if (changesFiles && run.place && start.files && !update.files)
        await undoUnsaved(start.files, run).catch(() => {});
      update = { ...update, ...(stop.status === "cancelled" ? cancelling(state()) : await stopped(run, stop)) };
    } finally {
      stopWatching();
    }
    const { effects } = state();
    return run.effects.seen > effects.seen ? { ...update, effects: { ...effects, seen: run.effects.seen } } : update;
  };
}

/** A note leaves the inbox only once a checkpoint holds it. */
async function takeSteering(state: State, run: Run, inbox: Inbox): Promise<Update> {
  if (inbox.steering.length === 0) return {};
  const saved = inbox.steering.filter(({ text }) => state.steering.includes(text));
  if (saved.length > 0)
    await dropSteering(
      run.lease,
      saved.map(({ id }) => id),
    );
  let { steering, window, delegation } = state;
  for (const { text } of inbox.steering.filter((note) => !saved.includes(note))) {
    await run.record({ kind: "decision", text: `Steering: ${text}` });
    const told = async (turns: Window) => steer(steering, await tell(run, turns, notes.hint(text)), text);
    if (delegation) delegation = { ...delegation, window: (await told(delegation.window)).window };
    ({ steering, window } = await told(window));
  }
  return { steering, window, delegation };
}

/** Cuts the node off when its time is up. The clock stands still during an outage, so the timer looks again. */
function watchTheClock(run: Run): () => void {
  let timer: NodeJS.Timeout | undefined;
  const look = () => {
    const { ms, limit } = timeLeft(run.budget, run.ledger.spent, Date.now());
    if (ms <= 0) run.abort(halt(limit, run.budget));
    else timer = setTimeout(look, Math.min(ms, MAX_TIMER_MS));
  };
  look();
  return () => clearTimeout(timer);
}

function asStop(error: unknown, run: Run): Stop {
  if (error instanceof Stop) return error;
  // With no lease or no database nothing can be saved, and a driver that aborted is no longer listening.
  if (error instanceof BusyError || error instanceof DatabaseError) throw error;
  if (run.signal.aborted && !(run.signal.reason instanceof Stop)) throw run.signal.reason;
  return new Stop(error instanceof UsageError ? "blocked" : "failed", messageOf(error));
}
