import { runAction } from "../../actions/approvals.js";
import { sleepFor } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { notes } from "../../context/prompts/notes.js";
import { appendResult, emptied, tell } from "../../context/window.js";
import type { Call } from "../../db/entries.js";
import type { Run } from "../../graph/run.js";
import { keepFact } from "../../memory/recall.js";
import { endStep, NO_REPEATS, observe } from "../../plan/repeats.js";
import type { State, Update } from "../../state.js";
import { isAction } from "../../tools/action.js";
import { askHuman, delegate, finishMilestone, giveUp, remember, wait } from "../../tools/control.js";
import { type CallOutcome, callPosition, refusal, runChange, runTool } from "../../tools/run-tool.js";
import { readArguments } from "../../tools/tool.js";
import { controlsFor } from "../../tools/toolbox.js";
import { failAttempt, type Setback } from "../shared/escalation.js";
import { activeMilestone, executorTools } from "../shared/frames.js";
import { filesOf } from "../shared/recovery.js";
import { stopped, waitFor } from "../shared/waiting.js";

/** What came of one call. With no outcome it has not run, and its turn comes again after the checkpoint. */
interface Step {
  outcome?: CallOutcome;
  update?: Update;
  /** The call may have changed something, so a checkpoint must come before the next one. */
  changed?: boolean;
  setback?: Setback;
  sleepMs?: number;
}

/** Runs the latest reply's calls in order, as far as the first one that changes something. */
export async function tools(start: State, run: Run): Promise<Update> {
  const reply = (await run.transcript.read(start.window)).find(({ id }) => id === start.turn.reply);
  const calls = reply?.kind === "reply" ? reply.calls : [];
  let update: Update = {};
  let state = start;
  const apply = (change: Update = {}) => {
    update = { ...update, ...change };
    state = { ...start, ...update };
  };

  let setback: Setback | undefined;
  for (let cursor = state.turn.cursor ?? 0; cursor < calls.length; cursor++) {
    const call = calls[cursor] as Call;
    const step = setback ? { outcome: refusal("Not run, as you gave up.") } : await runCall(state, run, calls, cursor);
    apply(step.update);
    if (!step.outcome) return update;
    setback ??= step.setback;

    const { ok, text } = step.outcome;
    const { repeats, fresh } = observe(state.repeats, [call.name, call.args, text, state.files?.snapshot]);
    const { answer: _used, ...turn } = state.turn;
    apply({
      repeats,
      window: await appendResult(run, "executor", state.window, { tool: call.name, ...step.outcome }),
      turn: { ...turn, cursor: cursor + 1, failed: turn.failed || !ok, fresh: turn.fresh || fresh },
    });
    if (step.sleepMs) return { ...update, ...(await stopped(run, sleepFor(step.sleepMs, "The model is waiting."))) };
    if (step.changed && cursor + 1 < calls.length) return update;
  }

  if (calls.length === 0) {
    const { repeats, fresh } = observe(state.repeats, ["no call", state.files?.snapshot]);
    const reminder = state.turn.cutOff ? notes.cutOff : notes.noCall(finishMilestone.name);
    apply({ repeats, window: await tell(run, state.window, reminder), turn: { ...state.turn, fresh } });
  }
  const point = `step:${state.turn.step}`;
  apply(await endOfStep(state, run, setback));
  return { ...update, turn: { ...state.turn, point } };
}

async function endOfStep(state: State, run: Run, gaveUp: Setback | undefined): Promise<Update> {
  const { steps, preview = "", claim, fresh = false } = state.turn;
  if (gaveUp) return failAttempt(state, run, gaveUp);
  if (claim !== undefined) return { turn: { steps, preview, claim } };

  const { repeats, verdict } = endStep(state.repeats, fresh);
  const fail = async (cause: string) => ({ repeats, ...(await failAttempt(state, run, { cause })) });
  if (verdict === "fail") return fail(`the model is in a loop, repeating ${preview || "an empty reply"}.`);
  if (steps >= run.budget.milestone_steps) return fail(`the attempt used up its ${steps} steps.`);
  if (verdict === "fine") return { repeats, turn: { steps, preview } };
  const window = await tell(run, state.window, notes.repeating(activeMilestone(state).title));
  return { repeats, window, turn: { steps, preview } };
}

async function runCall(state: State, run: Run, calls: Call[], cursor: number): Promise<Step> {
  const { turn } = state;
  const call = calls[cursor] as Call;
  if (call.name === wait.name) {
    const read = readArguments(wait, call);
    if ("error" in read) return { outcome: refusal(read.error) };
    // Looking again after a wait is polling, not a loop.
    const outcome = { ok: true, text: `Waited ${read.args.seconds} seconds.` };
    return { outcome, sleepMs: read.args.seconds * 1000, update: read.args.seconds > 0 ? { repeats: NO_REPEATS } : {} };
  }
  if (call.name === finishMilestone.name) {
    const read = readArguments(finishMilestone, call);
    if ("error" in read) return { outcome: refusal(read.error) };
    if (turn.failed) return { outcome: refusal("Not accepted, as an earlier call in this reply failed.") };
    const update = { turn: { ...turn, claim: oneLine(read.args.summary, 500) } };
    return { outcome: { ok: true, text: "The checks will now be run." }, update };
  }
  if (call.name === giveUp.name) {
    const read = readArguments(giveUp, call);
    if ("error" in read) return { outcome: refusal(read.error) };
    if (turn.claim !== undefined) return { outcome: refusal("Ignored, as you also finished. The checks will decide.") };
    const setback = { cause: `the model gave up: ${oneLine(read.args.reason, 400)}`, hopeless: true };
    return { outcome: { ok: true, text: "Understood." }, setback };
  }
  if (call.name === askHuman.name) {
    const read = readArguments(askHuman, call);
    if ("error" in read) return { outcome: refusal(read.error) };
    if (turn.answer !== undefined) return { outcome: { ok: true, text: turn.answer } };
    const { question } = read.args;
    return {
      update: await waitFor(run, `The model asks: ${oneLine(question, 300)}`, { kind: "question", text: question }),
    };
  }

  const controls = controlsFor(state.job, run.outside);
  if (call.name === remember.name && controls.includes(remember)) {
    const read = readArguments(remember, call);
    return { outcome: "error" in read ? refusal(read.error) : await keepFact(state, run, read.args.fact) };
  }
  if (call.name === delegate.name && controls.includes(delegate)) {
    const read = readArguments(delegate, call);
    if ("error" in read) return { outcome: refusal(read.error) };
    if (turn.answer !== undefined) return { outcome: { ok: true, text: turn.answer } };
    return { update: { delegation: { question: read.args.question, window: emptied(state.window), replies: 0 } } };
  }

  const available = executorTools(state, run);
  const tool = available.find(({ name }) => name === call.name);
  const names = [...available, ...controls].map(({ name }) => name);
  if (!tool) return { outcome: refusal(notes.unknownTool(call.name, names)) };
  if (isAction(tool)) return { ...(await runAction(state, run, tool, calls, cursor)), changed: true };
  const read = readArguments(tool, call);
  if ("error" in read) return { outcome: refusal(read.error) };
  if (tool.effect === "read") return { outcome: await runTool(run, "executor", tool, read.args) };

  const before = filesOf(state);
  const { files, outcome } = await runChange(run, before, callPosition(turn), tool, read.args);
  return { outcome, changed: true, update: files.snapshot === before.snapshot ? {} : { files } };
}
