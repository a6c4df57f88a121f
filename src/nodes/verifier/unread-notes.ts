import { notes } from "../../context/prompts/notes.js";
import { digestOfNotes } from "../../context/steering.js";
import { appendNote, emptied } from "../../context/window.js";
import { isGroup } from "../../plan/milestone.js";
import { currentMilestone, updateMilestone } from "../../plan/plan.js";
import type { Using } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";

/**
 * Reopens the work if the job is about to end with a note or a conflict that the executor has not read. This costs no
 * attempt. Earlier milestones need no such step, because the next prompt includes the note.
 */
export async function handBackForNotes(state: State, run: Using<"redact" | "transcript">): Promise<Update | undefined> {
  const { plan, steering, steeringRead, turn, files } = state;
  const { conflict = "" } = files ?? {};
  const last = plan.milestones.at(-1);
  const isUnread = steering.length > 0 && steeringRead !== digestOfNotes(steering);
  if (!last || !(isUnread || conflict)) return undefined;
  const current = currentMilestone(plan);
  const isBeingClaimed = current === last && turn.phase === "verifying" && turn.objection === undefined;
  if (current && !isBeingClaimed) return undefined;

  const told = files && conflict ? { files: { ...files, conflict: undefined } } : {};
  if (isGroup(last))
    return {
      ...told,
      planning: { why: "note", evidence: conflict, turns: 0, refusals: 0 },
      window: emptied(state.window),
    };
  // The milestone continues, so cancel the compaction and keep its turns in the window.
  const { fold: _calledOff, ...window } = state.window;
  return {
    ...told,
    plan: updateMilestone(plan, last.id, { status: "active" }),
    turn: NEW_ATTEMPT,
    window: await appendNote(run, window, notes.lateNote),
  };
}
