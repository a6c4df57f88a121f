import { HumanMessage } from "@langchain/core/messages";
import { interrupt } from "@langchain/langgraph";
import { clip, oneLine } from "../base/text.js";
import { notes } from "../context/prompts/notes.js";
import { freshRound } from "../engine/ladder.js";
import { type Decision, decisionSchema, MAX_NOTE_CHARS, misfit, steer } from "../engine/people.js";
import { putIntoEffect } from "../engine/planning.js";
import type { Run } from "../engine/run.js";
import { tell } from "../engine/window.js";
import { updateMilestone } from "../plan/plan.js";
import type { State, Update, Waiting } from "../state.js";

/**
 * The only node that interrupts. Nothing happens before the interrupt, so running it again is harmless.
 * A decision that does not fit is never thrown: LangGraph would deliver it again, for ever.
 */
export async function human(state: State, run: Run): Promise<Update> {
  const [waiting] = state.waiting;
  const said = state.messages.findLast((message) => message.type === "human");
  if (said?.id && said.id !== state.heard) {
    // A chat message answers or steers. It never approves.
    const text = clip(said.text, MAX_NOTE_CHARS);
    const answers = waiting && misfit(waiting, { id: waiting.id, decision: "answer", text }) === undefined;
    const update = answers
      ? await apply(state, run, waiting, { id: waiting.id, decision: "answer", text })
      : { steering: text.trim() && text !== state.job.goal ? steer(state.steering, run.redact(text)) : state.steering };
    return { ...update, heard: said.id };
  }
  if (!waiting) return {};

  const parsed = decisionSchema.safeParse(interrupt(waiting));
  const problem = parsed.success ? misfit(waiting, parsed.data) : "It must look like { id, decision, text? }.";
  if (!parsed.success || problem) {
    await run.record({ kind: "notice", text: `Ignored a decision. ${problem}` });
    return {};
  }
  const update = await apply(state, run, waiting, parsed.data);
  if (!parsed.data.text) return update;
  const heard = `decision-${waiting.id}`;
  return { ...update, heard, messages: [new HumanMessage({ id: heard, content: run.redact(parsed.data.text) })] };
}

async function apply(state: State, run: Run, waiting: Waiting, decision: Decision): Promise<Update> {
  const text = run.redact(decision.text?.trim() ?? "");
  await run.record({ kind: "decision", text: `${waiting.id}: ${decision.decision}`, detail: text });
  return {
    status: "running",
    reason: "",
    waiting: [],
    ...(await consequences(state, run, waiting, decision.decision === "reject", text)),
  };
}

async function consequences(
  state: State,
  run: Run,
  waiting: Waiting,
  rejected: boolean,
  text: string,
): Promise<Update> {
  const passOn = async (note: string, window = state.window) => ({
    steering: steer(state.steering, note),
    window: await tell(run, window, note),
  });
  const why = text || "No reason was given.";

  switch (waiting.kind) {
    case "plan":
      if (!rejected) return putIntoEffect(state, waiting.plan ?? state.plan);
      return { ...freshRound(state), ...(await passOn(notes.rejected("a plan", why))) };
    case "milestone": {
      if (!rejected) return {};
      const plan = updateMilestone(state.plan, waiting.milestone ?? "", { status: "active", summary: undefined });
      // The work goes on, so its turns stay in the window.
      const { fold: _calledOff, ...window } = state.window;
      const note = notes.rejected(`milestone ${waiting.milestone}`, why);
      return { ...freshRound({ ...state, plan }), ...(await passOn(note, window)) };
    }
    case "question": {
      const answer = rejected ? `The owner declined to answer. ${text}`.trim() : text;
      const steering = steer(state.steering, `Asked "${oneLine(waiting.text, 300)}": ${answer}`);
      return { steering, turn: { ...state.turn, answer } };
    }
    case "stuck":
      return { ...freshRound(state), ...(text && (await passOn(notes.hint(text)))) };
    case "stopped":
      return {};
  }
}
