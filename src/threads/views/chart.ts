import { readEvents } from "../../db/log.js";
import { type StepSpend, sampleSteps } from "../../db/spend.js";
import type { Reader, Thread } from "../../status/read.js";

const MAX_POINTS = 300;
const MAX_CRASHES = 100;

export interface Chart {
  /** Evenly spaced steps, from the first to the last. */
  steps: StepSpend[];
  marks: { step: number; kind: "milestone" | "crash"; text: string }[];
  /** The prompt size at which the window is compacted. */
  limit: number;
}

/** @param recent Returns each of the latest steps, instead of a sample of all steps. */
export async function chartOf({ db }: Reader, { row, state }: Thread, recent = false): Promise<Chart> {
  const steps = await sampleSteps(db.query, row.id, MAX_POINTS, recent);
  const crashes = await readEvents(db.query, row.id, "crash", MAX_CRASHES);
  // A finished subtree has collapsed into its parent, so even 100,000 items make one mark.
  const verified = state.plan.milestones.filter(({ status }) => status === "done");
  const marks = [
    ...verified.map(({ id, step = -1 }) => ({ step, kind: "milestone" as const, text: `Verified ${id}` })),
    ...crashes.map(({ step = -1 }) => ({ step, kind: "crash" as const, text: "Crash" })),
  ];
  const first = steps[0]?.step ?? 1;
  return { steps, marks: marks.filter(({ step }) => step >= first - 1), limit: state.window.limit };
}
