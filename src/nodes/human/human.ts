import { HumanMessage } from "@langchain/core/messages";
import { interrupt } from "@langchain/langgraph";
import { showFiles } from "../../attempts/files/open.js";
import { cancelling, cancelsNow } from "../../attempts/stops.js";
import { clip } from "../../base/text.js";
import { notes } from "../../context/prompts/notes.js";
import { steer } from "../../context/steering.js";
import { appendNote } from "../../context/window.js";
import { readInbox } from "../../db/inbox.js";
import type { RunContext } from "../../run/context.js";
import { answerable } from "../../run/waiting.js";
import type { State, Update } from "../../state.js";
import { answersTo, decisionSchema, MAX_NOTE_CHARS, problemWith } from "../../status/decisions.js";
import { applyDecision } from "./apply-decision.js";

/**
 * The only node that interrupts. It changes no state before the interrupt, so running it again is harmless. An invalid
 * decision must not throw, because LangGraph would then deliver it again for ever.
 */
export async function human(state: State, run: RunContext): Promise<Update> {
  const waiting = answerable(state.waiting);
  const [first] = waiting;
  const said = state.messages.findLast((message) => message.type === "human");
  if (said?.id && said.id !== state.heard) {
    // A chat message answers or steers. It never approves.
    const text = run.redact(clip(said.text, MAX_NOTE_CHARS));
    const answer = { id: first?.id ?? "", decision: "answer" as const, text };
    if (!problemWith(waiting, answer)) return { ...(await applyDecision(state, run, answer)), heard: said.id };
    if (!text.trim() || text === state.job.goal || state.steering.at(-1) === text) return { heard: said.id };
    return { ...steer(state.steering, await appendNote(run, state.window, notes.hint(text)), text), heard: said.id };
  }
  if (!first) return {};
  const { hold } = await readInbox(run.query, run.thread.id);
  if (cancelsNow(state, hold)) return cancelling(state);

  await showFiles(state, run);
  const question = { ...first, ...(waiting.length > 1 && { batch: waiting }), resume_with: answersTo(first) };
  const parsed = decisionSchema.safeParse(interrupt(question));
  // The child's request was decided in the child's own inbox, or the child is gone.
  if (first.thread && parsed.data?.decision === "continue") return { status: "running", reason: "", waiting: [] };
  const problem = parsed.success ? problemWith(waiting, parsed.data) : "It must look like { id, decision, text? }.";
  if (!parsed.success || problem) {
    await run.record({ type: "decision_ignored", problem: String(problem) });
    return {};
  }
  run.folder.isBehind = true;
  const update = await applyDecision(state, run, parsed.data);
  if (!parsed.data.text) return update;
  const heard = `decision-${parsed.data.id}`;
  return { ...update, heard, messages: [new HumanMessage({ id: heard, content: run.redact(parsed.data.text) })] };
}
