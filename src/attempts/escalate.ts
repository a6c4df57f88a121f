import { nameOfExecutor } from "../job/executors.js";
import { updateMilestone } from "../plan/plan.js";
import type { Using } from "../run/context.js";
import type { State, Update } from "../state.js";
import { activeMilestone } from "../state-access.js";

export function strongerModelsLeft(state: State): number {
  return Math.max(0, (state.job.models.escalate?.length ?? 0) - (activeMilestone(state).escalations ?? 0));
}

/** Gives the current milestone to the job's next model. */
export async function escalate(state: State, run: Using<"model" | "record">): Promise<Update> {
  const { id, escalations = 0 } = activeMilestone(state);
  const from = run.model("executor").name;
  await run.record({
    type: "escalated",
    subject: id,
    from,
    to: nameOfExecutor(state.job.models.escalate?.[escalations]) ?? from,
  });
  return { plan: updateMilestone(state.plan, id, { escalations: escalations + 1 }) };
}
