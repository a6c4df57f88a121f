import { waitFor } from "../../attempts/stops.js";
import { unmatchedPatterns } from "../../attempts/warnings.js";
import { listSome } from "../../base/text.js";
import { bullets, checkList, sections } from "../../context/prompts/shared.js";
import { emptied } from "../../context/window.js";
import { wordEvent } from "../../events/events.js";
import type { Check } from "../../job/checks.js";
import { weakerWithLogin } from "../../job/executors.js";
import type { Job } from "../../job/schema.js";
import { describeExpansion } from "../../plan/milestone.js";
import {
  childrenOf,
  describeCheck,
  describePatterns,
  doneWhen,
  inReadingOrder,
  nextIsFirstForGoal,
  type Plan,
  patternsOf,
  trustedPatterns,
} from "../../plan/plan.js";
import type { Revision } from "../../plan/revise.js";
import type { Using } from "../../run/context.js";
import type { State, Update } from "../../state.js";

/** A first plan needs approval. A later plan needs it only if it drops a check, so that an unattended job continues. */
export async function propose(
  state: State,
  run: Using<"lease" | "record" | "checkout">,
  { plan, dropped }: Revision,
): Promise<Update> {
  const first = nextIsFirstForGoal(state.plan);
  const unmatched = first ? await unmatchedPatterns(run, Object.values(patternsOf(state.job, plan)).flat()) : [];
  // Warnings about the owner's own patterns were recorded when the folder was opened.
  for (const event of unmatched.filter(({ pattern }) => plan.proposed.protect.includes(pattern)))
    await run.record(event);
  const warnings = unmatched.map((event) => wordEvent(event).text);
  const text = sections(describePlan(state.job, plan, dropped), ...warnings.map((warning) => `Warning: ${warning}`));
  const within = state.planning?.within;
  const open = childrenOf(plan, within).filter(({ status }) => status !== "done").length;
  await run.record({ type: "plan_proposed", first, within, milestones: open, plan: text });
  for (const check of dropped) await run.record({ type: "check_dropped", check: describeCheck(check) });

  if (!state.job.approve.includes("plan") || (!first && dropped.length === 0)) return putIntoEffect(state, plan);
  const reason = first ? "The plan needs approval." : "The new plan drops or changes a check, and needs approval.";
  return waitFor(run, { reason, needs: [{ kind: "plan", text, plan, ...(warnings.length > 0 && { warnings }) }] });
}

export function putIntoEffect(state: State, plan: Plan): Update {
  return { plan, planning: null, window: emptied(state.window) };
}

function describePlan(job: Job, plan: Plan, dropped: Check[]): string {
  const milestones = inReadingOrder(plan)
    .filter(({ status }) => status !== "done")
    .map((milestone) =>
      [
        `${milestone.id}: ${milestone.title}${describeExpansion(milestone)}`,
        ...(milestone.instructions ? [milestone.instructions.trim().replace(/^/gm, "    > ")] : []),
        ...(milestone.tools?.length ? [`    tools: ${milestone.tools.join(", ")}`] : []),
        ...milestone.checks.map((check) => `    check: ${describeCheck(check)}`),
      ].join("\n"),
    );
  const [protect, trust] = [describePatterns(job, plan), trustedPatterns(job, plan)];
  return sections(
    bullets(milestones),
    checkList("No longer checked:", dropped),
    checkList(`Done when${job.done_when.length > 0 ? "" : " (the planner's proposal)"}:`, doneWhen(job, plan)),
    weakerWithLogin(job),
    `Protected: ${listSome(protect, 50) || "nothing, so the model may change the tests"}`,
    trust.length > 0 && `Free to change, though the checks run through them: ${listSome(trust, 50)}`,
  );
}
