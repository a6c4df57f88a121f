import { createHash } from "node:crypto";
import { canonicalJson } from "../base/text.js";
import { parseJob } from "../job/parse.js";
import { printJob } from "../job/print.js";
import type { Job } from "../job/schema.js";
import { budgetOf, type Settings, settingsOf } from "../job/settings.js";
import { modelsInForce } from "../models/chosen.js";
import { isForEach } from "../plan/milestone.js";
import { decidingMilestone, doneWhen, patternsOf, trustedPatterns } from "../plan/plan.js";
import type { State } from "../state.js";
import type { Thread } from "../status/read.js";

/** A thread's job as it stands. */
export interface JobInForce {
  thread: string;
  /** Changes whenever the job does. An amendment that names it is refused if the job has changed since. */
  version: string;
  job: Job;
  /** The job as a job file. */
  text: string;
}

/** Returns the owner's job with the flags of every run applied. */
export function withChoices(job: Job, settings: Settings): Job {
  return parseJob({ ...job, budget: budgetOf(job, settings), models: modelsInForce(job.models, settings) });
}

/** Adds the planner's approved checks, protection and trust, wherever the owner specified none. */
export function withProposals(job: Job, { plan }: Pick<State, "plan">): Job {
  const last = decidingMilestone(plan);
  const decidedByMilestone = doneWhen(job, plan).length === 0 && last?.author === "planner" && !isForEach(last);
  const unlessEmpty = (patterns: string[]) => (patterns.length > 0 ? patterns : undefined);
  const { protect = unlessEmpty(patternsOf(job, plan).protect), trust = unlessEmpty(trustedPatterns(job, plan)) } =
    job.workspace;
  return {
    ...job,
    workspace: { ...job.workspace, protect, trust },
    done_when: decidedByMilestone ? last.checks : doneWhen(job, plan),
  };
}

export function jobInForce({ row, state }: Thread): JobInForce {
  const settings = settingsOf(row);
  const job = parseJob(withProposals(withChoices(state.job, settings), state));
  const version = createHash("sha256").update(canonicalJson(job)).digest("hex").slice(0, 12);
  const comments = [
    ...(settings.yes ? ["Plans and milestones are approved without asking."] : []),
    ...(settings.dryRun ? ["This is a dry run: actions are listed and not made."] : []),
  ];
  return { thread: row.id, version, job, text: printJob(job, { thread: row.id, version }, comments) };
}
