import { emptied } from "../context/window.js";
import type { RaceAssignment } from "../plan/children.js";
import { NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";

/** Ends a racer's work, so that the verifier hands it in. @param lost Why it failed, if it did. */
export function leaveRace({ plan, assignment, window }: State, lost?: string): Update {
  return {
    assignment: { ...(assignment as RaceAssignment), lost },
    plan: { ...plan, milestones: plan.milestones.filter(({ status }) => status === "done") },
    window: emptied(window),
    turn: NEW_ATTEMPT,
  };
}
