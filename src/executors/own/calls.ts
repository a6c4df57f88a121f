import { runAction } from "../../actions/approvals.js";
import { sleepFor } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Failure } from "../../check-results/outcome.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote, appendResult } from "../../context/window.js";
import type { Call } from "../../db/entries.js";
import { endStep, observe, withoutTimings } from "../../plan/repeats.js";
import type { RunContext } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { State, Update } from "../../state.js";
import { activeMilestone, callingTurn, Draft, filesOf } from "../../state-access.js";
import { type Action, isAction } from "../../tools/action.js";
import { finishMilestone } from "../../tools/control.js";
import { type CallOutcome, readArguments, refusal, withIgnoredArguments } from "../../tools/tool.js";
import { keepEditsSinceCall } from "../edits.js";
import type { Progress } from "../executor.js";
import { executorControls, executorTools } from "../frames.js";
import { tellOfEndedProcesses } from "../processes.js";
import { runTool } from "../run-tool.js";
import { runChange } from "./change-files.js";
import { type CallStep, CONTROLS } from "./controls.js";

/** Runs the latest reply's calls in order, as far as the first one that changes something. */
export async function runCalls(start: State, run: RunContext): Promise<Progress> {
  const { reply: replyId, step, cursor: first, cutOff } = callingTurn(start);
  const reply = (await run.transcript.read(start.window)).find(({ id }) => id === replyId);
  const calls = reply?.kind === "reply" ? reply.calls : [];
  const draft = new Draft(start);

  let failure: Failure | undefined;
  for (const [cursor, call] of [...calls.entries()].slice(first)) {
    const ran: CallStep = failure
      ? { outcome: refusal("Not run, as you gave up.") }
      : await runCall(draft.state, run, call, calls);
    draft.apply(ran.update);
    if (ran.personNeeded) return { kind: "suspended", until: ran.personNeeded, update: draft.update };
    if (!ran.outcome) return { kind: "working", update: draft.update };
    failure ??= ran.failure;

    draft.apply(await takeInResult(draft.state, run, call, ran.outcome));
    const update = draft.apply(await tellOfEndedProcesses(draft.state, run));
    if (ran.sleepMs) return { kind: "suspended", until: sleepFor(ran.sleepMs, "The model is waiting."), update };
    if (ran.changed && cursor + 1 < calls.length) return { kind: "working", update };
  }

  if (calls.length === 0) {
    const { repeats, fresh } = observe(start.repeats, ["no call", start.files?.snapshot]);
    const reminder = cutOff ? notes.cutOff : notes.noCall(finishMilestone.name);
    draft.apply({
      repeats,
      window: await appendNote(run, start.window, reminder),
      turn: { ...callingTurn(start), fresh },
    });
  }
  return { ...(await endOfStep(draft, run, failure)), step };
}

/** Appends the result of the call at the cursor, and moves the cursor on. */
async function takeInResult(state: State, run: RunContext, call: Call, outcome: CallOutcome): Promise<Update> {
  const { ok, text, waited, pictures = [] } = outcome;
  const result = [ok ? text : withoutTimings(text), ...pictures.map((each) => each.toString("base64"))];
  const { repeats, fresh } = waited
    ? { repeats: state.repeats, fresh: true }
    : observe(state.repeats, [call.name, call.args, result.join(), state.files?.snapshot]);
  const { answer: _used, ...turn } = callingTurn(state);
  return {
    repeats,
    window: await appendResult(run, "executor", state.window, { tool: call.name, ...outcome }),
    turn: { ...turn, cursor: turn.cursor + 1, failed: turn.failed || !ok, fresh: turn.fresh || fresh },
  };
}

async function endOfStep(draft: Draft, run: RunContext, failure: Failure | undefined): Promise<Progress> {
  const { state } = draft;
  const { steps, preview = "", claim, dispute, fresh = false } = callingTurn(state);
  if (failure) return { kind: "gave up", failure, update: draft.update };
  if (claim !== undefined) return { kind: "claimed", summary: claim, dispute, update: draft.update };

  const { repeats, verdict } = endStep(state.repeats, fresh);
  const update = draft.apply({ repeats, turn: { phase: "working", steps, preview } });
  if (verdict === "fine") return { kind: "working", update };
  if (verdict === "fail")
    return {
      kind: "gave up",
      failure: { cause: `the model is in a loop, repeating ${preview || "an empty reply"}.`, looped: true },
      update,
    };
  const { id, title } = activeMilestone(state);
  const task = title === id ? oneLine(state.job.goal, 500) : title;
  return { kind: "working", update: { ...update, window: await appendNote(run, state.window, notes.repeating(task)) } };
}

async function runCall(state: State, run: RunContext, call: Call, calls: Call[]): Promise<CallStep> {
  const controls = executorControls(state, run);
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
  if ("personNeeded" in made) return made;
  // The folder is not marked as in flight. An action is never repeated, so a restore must not undo what it wrote.
  const files = filesOf(state);
  const snapshot = await run.checkout.take();
  await noteChanges(run, files.snapshot, snapshot, { by: "step", step: turn.step, call: action.name });
  return { ...made, changed: true, update: snapshot === files.snapshot ? {} : { files: { ...files, snapshot } } };
}
