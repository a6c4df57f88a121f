import { runAction } from "../../actions/approvals.js";
import { sleepFor } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Failure } from "../../check-results/outcome.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote, appendResult } from "../../context/window.js";
import type { Call } from "../../db/entries.js";
import { runTool } from "../../executors/run-tool.js";
import { endStep, observe, withoutTimings } from "../../plan/repeats.js";
import type { RunContext } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { Turn } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { type Action, isAction } from "../../tools/action.js";
import { finishMilestone } from "../../tools/control.js";
import { type CallOutcome, readArguments, refusal, withIgnoredArguments } from "../../tools/tool.js";
import { controlsFor } from "../../tools/toolbox.js";
import { activeMilestone, callingTurn, filesOf } from "../shared/current.js";
import { keepEditsSinceCall } from "../shared/edits.js";
import { failAttempt } from "../shared/escalation.js";
import { executorTools } from "../shared/frames.js";
import { tellOfEndedProcesses } from "../shared/processes.js";
import { stopped, waitFor } from "../shared/waiting.js";
import { runChange } from "./change-files.js";
import { type CallStep, CONTROLS } from "./controls.js";

/** Runs the latest reply's calls in order, as far as the first one that changes something. */
export async function tools(start: State, run: RunContext): Promise<Update> {
  const { reply: replyId, step, cursor: first, cutOff } = callingTurn(start);
  const reply = (await run.transcript.read(start.window)).find(({ id }) => id === replyId);
  const calls = reply?.kind === "reply" ? reply.calls : [];
  let update: Update = {};
  let state = start;
  const apply = (change: Update = {}) => {
    update = { ...update, ...change };
    state = { ...start, ...update };
  };

  let failure: Failure | undefined;
  for (const [cursor, call] of [...calls.entries()].slice(first)) {
    const ran: CallStep = failure
      ? { outcome: refusal("Not run, as you gave up.") }
      : await runCall(state, run, call, calls);
    apply(ran.update);
    if (!ran.outcome) return update;
    failure ??= ran.failure;

    const { ok, text, waited, pictures } = ran.outcome;
    const result = [ok ? text : withoutTimings(text), ...(pictures ?? []).map((each) => each.toString("base64"))];
    const { repeats, fresh } = waited
      ? { repeats: state.repeats, fresh: true }
      : observe(state.repeats, [call.name, call.args, result.join(), state.files?.snapshot]);
    const { answer: _used, ...turn } = callingTurn(state);
    apply({
      repeats,
      window: await appendResult(run, "executor", state.window, { tool: call.name, ...ran.outcome }),
      turn: { ...turn, cursor: cursor + 1, failed: turn.failed || !ok, fresh: turn.fresh || fresh },
    });
    apply(await tellOfEndedProcesses(state, run));
    if (ran.sleepMs) return { ...update, ...(await stopped(run, sleepFor(ran.sleepMs, "The model is waiting."))) };
    if (ran.changed && cursor + 1 < calls.length) return update;
  }

  if (calls.length === 0) {
    const { repeats, fresh } = observe(state.repeats, ["no call", state.files?.snapshot]);
    const reminder = cutOff ? notes.cutOff : notes.noCall(finishMilestone.name);
    apply({ repeats, window: await appendNote(run, state.window, reminder), turn: { ...callingTurn(state), fresh } });
  }
  apply(await endOfStep(state, run, failure));
  return { ...update, turn: { ...state.turn, point: `step:${step}` } };
}

async function endOfStep(state: State, run: RunContext, gaveUp: Failure | undefined): Promise<Update> {
  const { steps, preview = "", claim, fresh = false } = callingTurn(state);
  if (gaveUp) return failAttempt(state, run, gaveUp);
  if (claim !== undefined) return { turn: { phase: "verifying", steps, preview, claim } };

  const { repeats, verdict } = endStep(state.repeats, fresh);
  const fail = async (cause: string) => ({ repeats, ...(await failAttempt(state, run, { cause })) });
  if (verdict === "fail") return fail(`the model is in a loop, repeating ${preview || "an empty reply"}.`);
  if (steps >= run.budget.milestone_steps) return fail(`the attempt used up its ${steps} steps.`);
  const turn: Turn = { phase: "working", steps, preview };
  if (verdict === "fine") return { repeats, turn };
  const { id, title } = activeMilestone(state);
  const task = title === id ? oneLine(state.job.goal, 500) : title;
  return { repeats, turn, window: await appendNote(run, state.window, notes.repeating(task)) };
}

async function runCall(state: State, run: RunContext, call: Call, calls: Call[]): Promise<CallStep> {
  const controls = controlsFor(state.job, run.outside);
  const control = CONTROLS.find(({ signature }) => signature.name === call.name && controls.includes(signature));
  if (control) return control.run(call, state, run);

  const available = executorTools(state, run);
  const tool = available.find(({ name }) => name === call.name);
  if (!tool)
    return {
      outcome: refusal(
        notes.unknownTool(
          call.name,
          [...available, ...controls].map(({ name }) => name),
        ),
      ),
    };
  const edits = tool.effect === "read" ? undefined : await keepEditsSinceCall(state, run);
  if (edits) return { update: edits };
  if (tool.effect !== "read") run.folder.passes.clear();
  if (isAction(tool)) return callAction(state, run, tool, calls);
  const read = readArguments(tool, call);
  const told = (outcome: CallOutcome) => withIgnoredArguments(tool, call, outcome);
  if ("error" in read) return { outcome: told(refusal(read.error)) };
  if (tool.effect === "read")
    return { outcome: told(await runTool(run, { role: "executor", window: state.window }, tool, read.args)) };

  const { files, outcome } = await runChange(run, state, tool, read.args);
  return { outcome: told(outcome), changed: true, update: files.snapshot === filesOf(state).snapshot ? {} : { files } };
}

async function callAction(state: State, run: RunContext, action: Action, calls: Call[]): Promise<CallStep> {
  const turn = callingTurn(state);
  const entries = await run.transcript.read(state.window);
  const made = await runAction(run, action, {
    turn,
    calls,
    results: entries.slice(entries.findIndex(({ id }) => id === turn.reply)).filter((entry) => entry.kind === "result"),
    tools: executorTools(state, run),
    milestone: activeMilestone(state).id,
    suspect: state.effects.suspect,
  });
  if ("personNeeded" in made) return { update: await waitFor(run, made.personNeeded) };
  // The folder is not marked as in flight: a restore must not take back files that an action wrote, as it will not be
  // made again.
  const files = filesOf(state);
  const snapshot = await run.checkout.take();
  await noteChanges(run, files.snapshot, snapshot, { by: "step", step: turn.step, call: action.name });
  return { ...made, changed: true, update: snapshot === files.snapshot ? {} : { files: { ...files, snapshot } } };
}
