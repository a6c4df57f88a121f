import { z } from "zod";
import { CHECK_OPTIONS } from "../job/check-kinds.js";
import { type Check, checksSchema } from "../job/checks.js";
import { clashes, type Job, patternsSchema, plainMilestoneSchema } from "../job/schema.js";
import { modelsShell } from "../job/shell.js";
import { ownersChecks } from "./authors.js";
import { isForEach, itemsOf, type Milestone, newMilestone } from "./milestone.js";
import {
  ancestors,
  checkKey,
  childrenOf,
  decidingMilestone,
  distinct,
  doneWhen,
  nextIsFirstForGoal,
  type Plan,
  withChildren,
} from "./plan.js";

const MAX_PLANNED_MILESTONES = 200;
/** How many expanded milestones may lie within one another. */
const MAX_DEPTH = 3;

/** Small models write a command, a file and a rubric into one check. Such a check is split into one for each. */
function splittingMixedChecks(checks: typeof checksSchema) {
  const split = (check: Check) => {
    const kinds = (["run", "file", "judge"] as const).filter((kind) => check?.[kind]);
    if (kinds.length < 2) return [check];
    return kinds.map((kind) => Object.fromEntries([kind, ...CHECK_OPTIONS[kind]].map((key) => [key, check[key]])));
  };
  return z.preprocess((value) => (Array.isArray(value) ? value.flatMap(split) : value), checks);
}

/** The arguments of `submit_plan`. */
export const submissionSchema = z.object({
  milestones: z
    .array(
      plainMilestoneSchema
        .omit({ approve: true })
        .extend({ checks: splittingMixedChecks(plainMilestoneSchema.shape.checks) })
        .strip(),
    )
    .min(1)
    .max(MAX_PLANNED_MILESTONES)
    .transform((milestones) => mergeRepeats(milestones.map(withoutIdleKeys))),
  done_when: splittingMixedChecks(checksSchema).optional(),
  protect: patternsSchema.optional(),
  trust: patternsSchema.optional(),
});

/** Small models fill in every key that they see, so `parallel` and `batch` are dropped unless there is a `for_each`. */
function withoutIdleKeys<Written extends { for_each?: unknown; parallel?: number; batch?: number }>(
  milestone: Written,
) {
  return milestone.for_each ? milestone : { ...milestone, parallel: undefined, batch: undefined };
}

/** Merges milestones that share an id. Small models repeat a milestone for each check, even when told not to. */
function mergeRepeats<Written extends { id: string; checks: Check[] }>(milestones: Written[]): Written[] {
  const byId = new Map<string, Written>();
  for (const milestone of milestones) {
    const first = byId.get(milestone.id);
    byId.set(milestone.id, {
      ...milestone,
      ...first,
      checks: distinct([...(first?.checks ?? []), ...milestone.checks]),
    });
  }
  return [...byId.values()];
}

export type Submission = z.output<typeof submissionSchema>;

/** The keys of a submission that could have no effect, as the owner or an earlier plan has settled them. */
export function settledKeys({ done_when, workspace, budget }: Job, plan: Plan): string[] {
  const isFirst = nextIsFirstForGoal(plan);
  const isOpen = {
    done_when: isFirst && done_when.length === 0,
    protect: isFirst && !(workspace.protect ?? workspace.freeze),
    trust: isFirst && !workspace.trust,
    parallel: (budget.parallel ?? 1) > 1,
  };
  return Object.entries(isOpen).flatMap(([key, open]) => (open ? [] : key));
}

export interface Revision {
  plan: Plan;
  /** Checks that were still to pass, and that the new plan no longer holds. */
  dropped: Check[];
}

/**
 * Why a submitted plan cannot run, in words for the planner.
 * @param within The milestone whose children are being planned.
 */
export function objections(job: Job, plan: Plan, submission: Submission, tools: string[], within?: string): string[] {
  const found: string[] = [];
  const deepest = ancestors(plan, { parent: within }).length >= MAX_DEPTH;
  for (const { id, tools: named = [], expand, parallel = 1 } of submission.milestones) {
    for (const tool of named.filter((name) => !tools.includes(name))) {
      found.push(`Milestone "${id}" names the tool "${tool}", which does not exist. There are: ${tools.join(", ")}.`);
    }
    const most = job.budget.parallel ?? 1;
    const isOwners = job.milestones?.some((own) => own.id === id);
    if (parallel > most && !isOwners)
      found.push(`Milestone "${id}" may have parallel up to ${most}, which is budget.parallel.`);
    if (expand && deepest)
      found.push(`The plan is as deep as it may be, so "${id}" cannot have expand. Plan its work now.`);
  }
  const outside = plan.milestones.filter(({ parent }) => parent !== within);
  found.push(
    ...clashes([...outside, ...submission.milestones])
      .filter(({ index }) => index >= outside.length)
      .map(({ message }) => `${message}.`),
  );
  const finished = new Set(
    childrenOf(plan, within)
      .filter(({ status }) => status === "done")
      .map(({ id }) => id),
  );
  if (submission.milestones.every(({ id }) => finished.has(id))) {
    found.push("These milestones are finished and will not run again. Submit new ones, with new ids.");
  }
  const owners = ownersChecks(job);
  const written = [...submission.milestones.flatMap(({ checks }) => checks), ...(submission.done_when ?? [])];
  // The host program's checks run outside the sandbox, so the model may never choose their arguments.
  for (const { use, call } of written.filter(
    (check) => (check.use || check.call) && !owners.map(checkKey).includes(checkKey(check)),
  )) {
    found.push(`"${use ?? call}" is not a check that you can use. Write run or file checks.`);
  }
  if (!modelsShell(job)) {
    // Otherwise a check would be a way round the owner's choice to give the model no shell.
    for (const { run } of written.filter(({ run }) => run && !owners.some((check) => check.run === run))) {
      found.push(`This job has no shell, so \`${run}\` cannot be a check. Use file checks or the owner's commands.`);
    }
  }
  return found;
}

/**
 * Replaces the unfinished part of a plan, or of one milestone's children. Finished milestones stay. The owner's
 * milestones keep their checks and their order whatever was submitted, and only the first plan for a goal may
 * propose `done_when` and `protect`.
 */
export function revise(job: Job, plan: Plan, submission: Submission, within?: string): Revision {
  const finished = childrenOf(plan, within).filter(({ status }) => status === "done");
  const open = childrenOf(plan, within).filter(({ status }) => status !== "done");
  const alone = within === undefined && finished.length + submission.milestones.length === 1;
  const submitted = submission.milestones
    .filter(({ id }) => !finished.some((done) => done.id === id))
    // A title such as "work" would hide the goal from a small model, which heeds the end of its prompt.
    .map((written) =>
      alone && (written.title ?? written.id) === written.id ? { ...written, title: job.goal } : written,
    );

  const ownersMilestones = open.filter(({ author }) => author === "owner");
  const next: Milestone[] = [];
  const placeOwners = (count: number) => {
    for (const milestone of ownersMilestones.splice(0, count)) {
      const advice = submitted.find(({ id }) => id === milestone.id)?.instructions;
      const own = job.milestones?.find(({ id }) => id === milestone.id)?.instructions;
      const instructions = [...new Set([own, advice])].filter(Boolean).join("\n\n") || undefined;
      next.push({ ...milestone, ...sparingDoneItems(milestone), instructions, status: "pending" });
    }
  };
  for (const written of submitted) {
    const earlier = open.find(({ id }) => id === written.id);
    if (earlier?.author === "owner") placeOwners(ownersMilestones.indexOf(earlier) + 1);
    else
      next.push({
        ...newMilestone(written, "planner"),
        ...sparingDoneItems(earlier),
        attempts: earlier?.attempts ?? 0,
      });
  }
  placeOwners(ownersMilestones.length);

  const { trust, machinery = [] } = plan.proposed;
  const protect = [...plan.proposed.protect, ...machinery];
  const proposed = nextIsFirstForGoal(plan)
    ? proposalsIn({ protect, trust, ...submission }, job)
    : withLastChecks(job, plan);
  const { outdated: _noLonger, ...revised } = { ...withChildren(plan, within, [...finished, ...next]), proposed };
  return { plan: revised, dropped: droppedChecks(job, plan, revised) };
}

/** Applies the owner's edit to a proposal. Omitted keys stay as proposed, so protection is not dropped by accident. */
export const editedPlan = (job: Job, plan: Plan, proposal: Plan, edit: Submission, within?: string): Plan =>
  revise(job, plan, { ...proposal.proposed, ...edit }, within).plan;

/** A replanned `for_each` restarts at its first item. `recheck` spares the finished items another model call. */
export const sparingDoneItems = (earlier: Milestone | undefined) => (itemsOf(earlier)?.done ? { recheck: true } : {});

/** The planner's proposals apply only to the settings that the owner has left unset. */
function proposalsIn({ done_when = [], protect = [], trust }: Submission, job: Job): Plan["proposed"] {
  const ownerProtects = job.workspace.protect ?? job.workspace.freeze;
  return {
    done_when: job.done_when.length > 0 ? [] : done_when,
    protect: ownerProtects ? [] : protect,
    ...(ownerProtects && protect.length > 0 && { machinery: protect }),
    ...(!job.workspace.trust && trust?.length && { trust }),
  };
}

/** If the planner's last milestone decides the job, its checks become `done_when` before a repair is added after it. */
function withLastChecks(job: Job, plan: Plan): Plan["proposed"] {
  const last = decidingMilestone(plan);
  const decides =
    doneWhen(job, plan).length === 0 && last?.author === "planner" && last.status === "done" && !isForEach(last);
  return decides ? { ...plan.proposed, done_when: last.checks } : plan.proposed;
}

/** The checks that were still to pass, and that nothing unfinished in the new plan holds. */
export function droppedChecks(job: Job, before: Plan, after: Plan): Check[] {
  const toPass = ({ milestones }: Plan) =>
    milestones.flatMap(({ status, checks }) => (status === "done" ? [] : checks));
  const kept = new Set([...toPass(after), ...doneWhen(job, after), ...job.invariants].map(checkKey));
  return distinct(toPass(before)).filter((check) => !kept.has(checkKey(check)));
}
