import { Stop } from "../base/errors.js";
import type { Query } from "../db/database.js";
import { readOutput } from "../db/transcript.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import { milestoneFor } from "../plan/items.js";
import type { Item } from "../plan/milestone.js";
import { isForEach } from "../plan/milestone.js";
import { decidingMilestone, doneWhen, finalChecks, type Plan } from "../plan/plan.js";

/**
 * The job's final checks. If they are those of a `for_each`, every item's checks run again, except judges and people,
 * whose earlier opinions still count.
 */
export async function decidingChecks(
  query: Query,
  thread: string,
  { job, plan }: { job: Job; plan: Plan },
): Promise<Check[]> {
  const last = decidingMilestone(plan);
  if (!isForEach(last) || doneWhen(job, plan).length > 0) return finalChecks(job, plan).checks;
  if (!last.items) throw new Stop("failed", `The items of ${last.id} have not been listed yet.`);
  const all: Item[] = JSON.parse(String(await readOutput(query, thread, last.items.all)));
  return [
    ...all.flatMap((item) => milestoneFor(last, item).checks.filter((check) => !isOpinion(check))),
    ...job.invariants,
  ];
}
