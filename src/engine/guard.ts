import { BusyError, DatabaseError, messageOf, Stop, UsageError } from "../base/errors.js";
import { halt, timeLeft } from "../ledger/budget.js";
import { protectedPatterns } from "../plan/plan.js";
import type { State, Update } from "../state.js";
import { Protection } from "../workspace/protection.js";
import { openFiles, undoUnsaved } from "./files.js";
import { stopped } from "./people.js";
import type { Run } from "./run.js";

export type Node = (state: State, run: Run) => Promise<Update>;

const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * What every working node needs around it: the files agree with state, a pause or the clock can cut it off,
 * and whatever goes wrong becomes a stop that can be resumed.
 *
 * @param changesFiles Such a node lets a person's edit be checkpointed first, and runs in the next superstep.
 */
export function guarded(node: Node, { changesFiles = false } = {}): Node {
  return async (state, run) => {
    let opened: Update = {};
    let timer: NodeJS.Timeout | undefined;
    const firstNode = !run.place;
    try {
      if (!firstNode) await catchUp(state, run);
      if (run.pausing) throw run.pausing;
      const { ms, limit } = timeLeft(run.budget, run.ledger.spent, Date.now());
      if (ms <= 0) throw halt(limit, run.budget);
      if (ms < MAX_TIMER_MS) timer = setTimeout(() => run.abort(halt(limit, run.budget)), ms);

      if (firstNode) opened = await openFiles(state, run);
      if (opened.files && changesFiles) return opened;
      return { ...opened, ...(await node({ ...state, ...opened }, run)) };
    } catch (error) {
      const stop = asStop(error, run);
      // Undone now and not at the resume, so that the files a person sees, and may edit, are the checkpoint's.
      if (changesFiles && run.place && state.files) await undoUnsaved(state.files, run).catch(() => {});
      return { ...opened, ...(await stopped(run, stop)) };
    } finally {
      clearTimeout(timer);
    }
  };
}

/** Brings an open workspace up to what the last superstep saved. */
export async function catchUp({ job, plan, files }: State, { workspace }: Run): Promise<void> {
  const patterns = protectedPatterns(job, plan);
  if (workspace.protection.patterns !== patterns) workspace.protection = new Protection(patterns);
  if (files && !workspace.record.inFlight) await workspace.settle(files.snapshot);
}

function asStop(error: unknown, run: Run): Stop {
  if (error instanceof Stop) return error;
  // With no lease or no database nothing can be saved, and a driver that aborted is no longer listening.
  if (error instanceof BusyError || error instanceof DatabaseError) throw error;
  if (run.signal.aborted && !(run.signal.reason instanceof Stop)) throw run.signal.reason;
  return new Stop(error instanceof UsageError ? "blocked" : "failed", messageOf(error));
}
