import { clip, oneLine } from "../base/text.js";
import { addDeadEnd, addReceipts, receiptsIn, undoReceipts } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import { currentMilestone, updateMilestone } from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { State, Update } from "../state.js";
import { filesOf, restore } from "./files.js";
import { activeMilestone } from "./frames.js";
import { waitFor } from "./people.js";
import type { Run } from "./run.js";
import { emptied, tell } from "./window.js";

/* Every failure climbs the same ladder: try again with the evidence, then replan, then ask a person. */

export interface Setback {
  /** One line. */
  cause: string;
  evidence?: string;
  /** The model has given up, so trying again is pointless. */
  hopeless?: boolean;
}

export async function failAttempt(state: State, run: Run, setback: Setback): Promise<Update> {
  const { cause, evidence = "", hopeless } = setback;
  const milestone = activeMilestone(state);
  const setbacks = state.setbacks + 1;
  const record = (next: string) => run.record({ kind: "setback", text: `${milestone.id}: ${cause} ${next}` });
  const told = () => tell(run, state.window, notes.attemptFailed(cause, evidence));

  if (!hopeless && setbacks < run.budget.attempts) {
    await record(`Sent back for attempt ${milestone.attempts + 1}.`);
    return { ...anotherAttempt(state), setbacks, window: await told() };
  }

  const whole = `${milestone.id} (${milestone.title}): ${cause}\n${evidence}`.trimEnd();
  const tried = state.turn.claim ? ` Tried: ${oneLine(state.turn.claim, 150)}` : "";
  const deadEnd = oneLine(`${milestone.id} (${oneLine(milestone.title, 60)}): ${cause}${tried} ${evidence}`, 500);
  let knowledge = addDeadEnd(state.knowledge, deadEnd);
  if (state.plan.replans >= run.budget.replans) {
    await record("No replans are left.");
    const waiting = await stuck(run, `Stuck on milestone ${milestone.id}: ${cause}`, evidence);
    return { ...waiting, knowledge, turn: { steps: 0 }, window: await told() };
  }

  await record("Replanning.");
  const files = filesOf(state);
  await restore(run, files.verified, `Undid the work on ${milestone.id}`);
  const earned = receiptsIn(await run.transcript.read(state.window));
  knowledge = undoReceipts(addReceipts(knowledge, earned, milestone.id, run.sizes("executor")), milestone.id);
  return {
    ...replan(state, "replan", whole),
    knowledge,
    files: { ...files, snapshot: files.verified },
    ...(run.outside.some(({ effect }) => effect === "reversible") && {
      effects: { ...state.effects, undo: { milestone: milestone.id } },
    }),
    window: emptied(state.window),
  };
}

/** Every milestone passed and the job's own checks did not. The work stays, and the planner adds to it. */
export async function failJob(state: State, run: Run, { cause, evidence = "" }: Setback): Promise<Update> {
  const exhausted = state.plan.replans >= run.budget.replans;
  const next = exhausted ? "No replans are left." : "Planning a repair.";
  await run.record({ kind: "setback", text: `final checks: ${cause} ${next}` });
  const repair = replan(state, "repair", `${cause}\n${evidence}`);
  if (!exhausted) return repair;
  return { ...repair, plan: state.plan, ...(await stuck(run, `Stuck on the final checks: ${cause}`, evidence)) };
}

export function stuck(run: Run, reason: string, evidence: string): Promise<Update> {
  return waitFor(run, reason, { kind: "stuck", text: `${reason}\n${clip(evidence, 2000)}`.trimEnd() });
}

/** A person's help earns a fresh round of attempts, for the planner or the executor as the case may be. */
export function freshRound(state: State): Update {
  if (state.planning) return { planning: { ...state.planning, turns: 1, refusals: 0 } };
  return { ...(currentMilestone(state.plan) && anotherAttempt(state)), setbacks: 0, repeats: NO_REPEATS };
}

function anotherAttempt(state: State): Update {
  const { id, attempts } = activeMilestone(state);
  return { plan: updateMilestone(state.plan, id, { attempts: attempts + 1 }), turn: { steps: 0 } };
}

function replan({ plan }: State, why: "replan" | "repair", evidence: string): Update {
  return {
    plan: { ...plan, replans: plan.replans + 1 },
    planning: { why, evidence, turns: 0, refusals: 0 },
    turn: { steps: 0 },
  };
}
