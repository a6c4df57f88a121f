import { assertTimeForRound } from "../attempts/rounds.js";
import { stopped, waitFor } from "../attempts/stops.js";
import { endUnclaimed } from "../attempts/unclaimed.js";
import { Stop } from "../base/errors.js";
import type { Executor, Progress } from "../executors/executor.js";
import { ownExecutor } from "../executors/own/own-executor.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";
import { Draft } from "../state-access.js";

/** Advances the executor's attempt. The graph's `executor`, `tools` and `delegate` nodes all run this function. */
export async function executor(state: State, run: RunContext): Promise<Update> {
  if (state.turn.phase === "working") assertTimeForRound(state, run);
  const progress = await (await executorOf(run)).advance(state, run);
  const draft = new Draft(state);
  draft.apply(progress.update);
  const update = draft.apply(await whatFollows(draft.state, run, progress));
  return progress.step === undefined
    ? update
    : { ...update, turn: { ...draft.state.turn, point: `step:${progress.step}` } };
}

/** ACP is loaded only for a job that has an agent. */
const executorOf = async (run: RunContext): Promise<Executor> =>
  run.model("executor").agent ? (await import("../executors/agent/agent-executor.js")).agentExecutor : ownExecutor;

async function whatFollows(state: State, run: RunContext, progress: Progress): Promise<Update> {
  const { steps, preview } = state.turn;
  switch (progress.kind) {
    case "working": {
      const isUsedUp = progress.step !== undefined && steps >= run.budget.milestone_steps;
      return isUsedUp ? endUnclaimed(state, run, "steps", { cause: `the attempt used up its ${steps} steps.` }) : {};
    }
    case "claimed":
      return { turn: { phase: "verifying", steps, preview, claim: progress.summary, dispute: progress.dispute } };
    case "gave up":
      return endUnclaimed(state, run, progress.failure.hopeless ? "gave up" : "loop", progress.failure);
    case "suspended":
      return progress.until instanceof Stop ? stopped(run, progress.until) : waitFor(run, progress.until);
  }
}
