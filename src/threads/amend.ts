import { BusyError, UsageError } from "../base/errors.js";
import { canonicalJson, clip } from "../base/text.js";
import { Lease } from "../db/lease.js";
import { readSpent } from "../db/spend.js";
import { saveAmendment } from "../db/threads.js";
import { logUnowned } from "../db/transcript.js";
import { MAX_FIELD_CHARS } from "../events/events.js";
import { type JobPatch, mergeJob } from "../job/merge.js";
import { JobError, type Problem, parseJob } from "../job/parse.js";
import type { Budget, Job, JobInput } from "../job/schema.js";
import { budgetOf, type Settings } from "../job/settings.js";
import { asksForOtherWork } from "../plan/amend.js";
import { compareJobs, describeJobChange, type JobChange } from "../plan/job-changes.js";
import { doneWhen, patternsOf, trustedPatterns } from "../plan/plan.js";
import type { Services } from "../run/context.js";
import type { State } from "../state.js";
import type { ThreadStatus } from "../status/describe.js";
import { openTrees } from "../status/files.js";
import { openThread, readStatus, statusOf, type Thread } from "../status/read.js";
import { Protection } from "../workspace/protection.js";
import { pathsOf } from "../workspace/snapshots/trees.js";
import { afterLettingGo } from "./letting-go.js";
import { checkJob } from "./preflight.js";
import { type SettingChanges, settingsFor } from "./settings.js";

/*
 * An amendment is one transaction on the thread's row, and touches no checkpoint. The next run finds that state has an
 * older job, from whichever checkpoint it starts, and the planner then takes the difference in.
 */

export interface Amendment extends SettingChanges {
  /** Makes the new job from the thread as it stands. */
  job(state: State): JobInput;
  /** Who is amending, for the record. */
  by?: string;
}

export interface Amended extends ThreadStatus {
  /** Empty if the job was like that already. */
  changes: JobChange[];
  /** Files that the model has changed, and that are now protected. They go back to the owner's when the thread goes on. */
  to_be_put_back: string[];
}

/** @param replace `changes` is a whole job. */
export function amendmentBy(changes: JobPatch, replace: boolean | undefined, more: Omit<Amendment, "job">): Amendment {
  if (replace) return { ...more, job: () => changes as JobInput };
  // A total that is named here counts even if the job had it already, as a resume may have raised it since.
  const named = Object.entries(changes.budget ?? {}).filter(([, total]) => total !== null);
  return { ...more, budget: Object.fromEntries(named), job: ({ job }) => mergeJob(job, changes) };
}

export async function amend(services: Services, reference: string, amendment: Amendment): Promise<Amended> {
  const { row } = await openStopped(services, reference);
  const lease = await Lease.claim(services.db, row.id, () => {});
  lease.countAsIdle();
  let prepared: Awaited<ReturnType<typeof prepare>> | undefined;
  try {
    prepared = await prepare(services, await openThread(services, row.id), amendment);
  } finally {
    await lease.release(async (query) => {
      if (!prepared?.changes.length) return;
      const { job, settings, changes } = prepared;
      await saveAmendment(query, row.id, JSON.stringify(job), JSON.stringify(settings));
      const lines = clip(changes.map(describeJobChange).join("\n"), MAX_FIELD_CHARS);
      await logUnowned(query, row.id, {
        type: "amended",
        by: amendment.by,
        when: new Date().toISOString(),
        changes: lines,
      });
    });
  }
  return { ...(await statusOf(services, row.id)), changes: prepared.changes, to_be_put_back: prepared.putBack };
}

async function openStopped(services: Services, reference: string): Promise<Thread> {
  const thread = await openThread(services, (await afterLettingGo(services, reference)).id);
  const { status, thread: id } = await readStatus(services, thread);
  if (status === "complete" || status === "cancelled")
    throw new UsageError(
      `The thread is ${status}, and stays so. To follow it up: longhaul continue ${id} "a new goal"`,
    );
  if (status === "running") throw new BusyError("The thread is running. Pause it, and then amend it.", id);
  return thread;
}

async function prepare(services: Services, thread: Thread, amendment: Amendment) {
  const { row, state } = thread;
  const former = parseJob(state.job);
  const job = parseJob(amendment.job({ ...state, job: former }));
  refuseWhatIsFixed(former, job, state.files !== null);

  const before: Settings = JSON.parse(row.settings);
  const newTotals = totalsIn(job, (key) => job.budget[key] !== former.budget[key]);
  const settings = settingsFor(
    job,
    keptSettings(before, former, job),
    services,
    { ...amendment, budget: { ...newTotals, ...amendment.budget } },
    await readSpent(services.db.query, row.id),
  );
  checkJob({ ...job, budget: budgetOf(job, settings) }, services);
  const changes = compareJobs(inForce(former, state, before), inForce(job, state, settings));
  // The planner's proposal, given as the owner's, is in force as before, but is now theirs.
  if (changes.length === 0) changes.push(...compareJobs(former, job));
  const answeredByAmendment = answers(state, former, job) ? state.waiting[0]?.id : before.answeredByAmendment;
  return {
    job,
    settings: { ...settings, answeredByAmendment },
    changes,
    putBack: await newlyProtected(services, thread, job),
  };
}

function refuseWhatIsFixed(former: Job, job: Job, hasBegun: boolean): void {
  const problems: Problem[] = [];
  const fixed = (path: string[], value: (of: Job) => unknown, reason: string) => {
    if (value(former) === value(job)) return;
    problems.push({ path, message: `cannot be changed from ${value(former) ?? "none"}, as ${reason}` });
  };
  fixed(["workspace", "path"], ({ workspace }) => workspace.path, "the thread's snapshots are of that folder");
  fixed(["workspace", "isolation"], ({ workspace }) => workspace.isolation, "it says where the work so far is");
  fixed(["budget", "currency"], ({ budget }) => budget.currency, "the spend so far is counted in it");
  if (hasBegun) fixed(["setup"], ({ setup }) => setup, "it has run, and the work rests on it");
  if (problems.length > 0) throw new JobError(problems);
}

const totalsIn = ({ budget }: Job, wanted: (key: keyof Budget) => boolean): Partial<Budget> =>
  Object.fromEntries(Object.entries(budget).filter(([key]) => wanted(key as keyof Budget)));

/** What was chosen at a resume stays, except where the amendment speaks of the same thing. */
function keptSettings(settings: Settings, former: Job, job: Job): Settings {
  const raised = { ...job, budget: budgetOf(former, settings) };
  const budget = totalsIn(raised, (key) => job.budget[key] === former.budget[key]);
  if (canonicalJson(job.models) === canonicalJson(former.models)) return { ...settings, budget };
  const { windows: _w, outputLimits: _o, withoutVision: _v, model, ...rest } = settings;
  return { ...rest, budget, model: job.models.default?.model === former.models.default?.model ? model : undefined };
}

/** The job as it acts: with the planner's proposals where the owner is silent, and with what was chosen since. */
function inForce(job: Job, { plan }: State, settings: Settings): Job {
  const { protect } = patternsOf(job, plan);
  const model = settings.model ?? job.models.default?.model;
  return {
    ...job,
    done_when: doneWhen(job, plan),
    workspace: { ...job.workspace, protect, trust: trustedPatterns(job, plan) },
    budget: budgetOf(job, settings),
    models: { ...job.models, default: { ...job.models.default, model } },
    ...{ "--price": settings.prices, "--yes": settings.yes },
  };
}

/** Whether a resume is to go on without a decision. Actions, doubts and approvals of work still need theirs. */
function answers({ waiting: [first] }: State, former: Job, job: Job): boolean {
  if (first?.kind === "plan") return asksForOtherWork(former, job);
  return first?.kind === "stuck" || first?.kind === "question" || (first?.kind === "stopped" && !first.wake_at);
}

async function newlyProtected(services: Services, { row, state }: Thread, job: Job): Promise<string[]> {
  const { files, plan } = state;
  const patterns = patternsOf(job, plan);
  if (!files || canonicalJson(patterns) === canonicalJson(patternsOf(state.job, plan))) return [];
  const protection = new Protection(patterns);
  const trees = await openTrees(services, row.id, [files.baseline, files.snapshot]);
  return pathsOf((await trees.diff(files.baseline, files.snapshot)).filter((change) => protection.forbids(change)));
}
