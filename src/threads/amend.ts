import { BusyError, UsageError } from "../base/errors.js";
import { clip, sameJson } from "../base/text.js";
import { assertAboveSpent } from "../budget/limits.js";
import { Protection } from "../checkout/protection.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import { Lease } from "../db/lease.js";
import { readSpent } from "../db/spend.js";
import { saveAmendment, saveWrittenJob } from "../db/threads.js";
import { logUnowned } from "../db/transcript.js";
import { MAX_FIELD_CHARS } from "../events/events.js";
import { type JobPatch, mergeJob } from "../job/merge.js";
import { JobError, type Problem, parseJob } from "../job/parse.js";
import { type WrittenJob, writtenJob } from "../job/rewrite.js";
import type { Job, JobInput } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { settingsOf } from "../job/settings.js";
import { asksForOtherWork } from "../plan/amend.js";
import { compareJobs, describeJobChange, type JobChange } from "../plan/job-changes.js";
import { patternsOf } from "../plan/plan.js";
import type { Services } from "../run/context.js";
import type { State } from "../state.js";
import type { ThreadStatus } from "../status/describe.js";
import { openTrees } from "../status/files.js";
import { openThread, readStatus, type Thread } from "../status/read.js";
import { jobInForce, withChoices, withProposals } from "./job-in-force.js";
import { afterLettingGo } from "./letting-go.js";
import { checkJob } from "./preflight.js";
import { type SettingChanges, settingsFor } from "./settings.js";
import { editOfFile, editOfPrinted } from "./whole-job.js";

/*
 * An amendment is one transaction on the thread's row, and touches no checkpoint. The next run, from any checkpoint,
 * finds an older job in the state, and the planner then adapts the plan to the difference.
 */

export interface Amendment extends Omit<SettingChanges, "budget"> {
  /** A whole job, which replaces the job that was last written. */
  written?: WrittenJob;
  /** Changes the job, after `written` has been applied. `proposed` is the job with the planner's proposals. */
  change?(job: Job, proposed: Job): JobInput;
  /** The version of the job that the amendment was made on. */
  version?: string;
  /** Reports what would change, and saves nothing. */
  dryRun?: boolean;
  /** Who is amending, for the record. */
  by?: string;
}

export interface Amended extends ThreadStatus {
  /** Empty if the amendment changes nothing. */
  changes: JobChange[];
  /** The values that stay in force although the whole job that was given omits them. */
  kept: JobChange[];
  /** Newly protected files that the model has changed. The owner's versions are restored when the thread resumes. */
  to_be_put_back: string[];
  /** The version of the job in force. After a dry run, this is still the version before the amendment. */
  version: string;
}

/** @param replace Whether `changes` is a whole job rather than a patch. */
export const amendmentBy = (changes: JobPatch, replace: boolean | undefined): Amendment =>
  replace ? { written: writtenJob(changes) } : { change: (job) => mergeJob(job, changes) };

export async function amend(services: Services, reference: string, amendment: Amendment): Promise<Amended> {
  const stopped = await openStopped(services, reference);
  const { id } = stopped.row;
  const { changes, kept, putBack } = await (amendment.dryRun ? prepare : prepareAndSave)(services, stopped, amendment);
  const thread = amendment.dryRun ? stopped : await openThread(services, id);
  const { version } = jobInForce(thread);
  return { ...(await readStatus(services, thread)), changes, kept, to_be_put_back: putBack, version };
}

async function prepareAndSave(services: Services, { row: { id } }: Thread, amendment: Amendment) {
  const lease = await Lease.claim(services.db, id, () => {});
  lease.countAsIdle();
  let prepared: Awaited<ReturnType<typeof prepare>> | undefined;
  try {
    prepared = await prepare(services, await openThread(services, id), amendment);
    return prepared;
  } finally {
    await lease.release(async (query) => {
      if (prepared?.written) await saveWrittenJob(query, id, JSON.stringify(prepared.written));
      if (!prepared?.changes.length) return;
      const { job, settings, changes } = prepared;
      await saveAmendment(query, id, JSON.stringify(job), JSON.stringify(settings));
      const lines = clip(changes.map(describeJobChange).join("\n"), MAX_FIELD_CHARS);
      await logUnowned(query, id, {
        type: "amended",
        by: amendment.by,
        when: new Date().toISOString(),
        changes: lines,
      });
    });
  }
}

async function openStopped(services: Services, reference: string): Promise<Thread> {
  const thread = await openThread(services, (await afterLettingGo(services, reference)).id);
  const { status, thread: id } = await readStatus(services, thread);
  if (status === "complete" || status === "cancelled")
    throw new UsageError(`The thread is ${status}, and stays so. Follow it up with a new goal instead.`, {
      onCommandLine: `longhaul continue ${id} "a new goal"`,
    });
  if (status === "running") throw new BusyError("The thread is running. Pause it, and then amend it.", id);
  return thread;
}

async function prepare(services: Services, thread: Thread, amendment: Amendment) {
  const { row, state } = thread;
  const printed = amendment.written?.printed?.thread === row.id ? amendment.written.printed : undefined;
  refuseIfStale(thread, [amendment.version, printed?.version]);
  const before = settingsOf(row);
  const spent = await readSpent(services.db.query, row.id);
  const former = withChoices(state.job, before);

  const { written, change = (job) => job } = amendment;
  const rewritten = written && (printed ? editOfPrinted(thread, written) : editOfFile(thread, written, spent));
  const base = rewritten ?? former;
  const wanted = parseJob(change(base, withProposals(base, state)));
  refuseWhatIsFixed(former, wanted, state.files !== null);
  const newTotals = Object.keys(wanted.budget).filter(
    (key) => Object(wanted.budget)[key] !== Object(former.budget)[key],
  );
  assertAboveSpent(wanted.budget, newTotals, spent);

  const { job, settings: chosen } = asStored(wanted, former, thread);
  const settings = settingsFor(job, chosen, services, amendment);
  checkJob(job, services);
  const shown = (of: Job, { yes }: Settings) => ({ ...withProposals(of, state), "--yes": yes });
  const inForce = withChoices(job, settings);
  const changes = compareJobs(shown(former, before), shown(inForce, settings));
  // If the owner adopts the planner's proposal, the job in force is the same, but the change of author is saved.
  if (changes.length === 0) changes.push(...compareJobs(former, inForce));
  const answeredByAmendment = answers(state, former, inForce) ? state.waiting[0]?.id : before.answeredByAmendment;
  return {
    job,
    settings: { ...settings, answeredByAmendment },
    written: printed ? undefined : written?.job,
    changes,
    kept: written ? whatWasKept(written.job, printed ? withProposals(base, state) : base) : [],
    putBack: await newlyProtected(services, thread, job),
  };
}

function refuseIfStale(thread: Thread, madeOn: (string | undefined)[]): void {
  const { version } = jobInForce(thread);
  if (madeOn.some((named) => named !== undefined && named !== version))
    throw new UsageError(
      "The job has changed since this amendment was begun, so nothing was amended. Make it again on the job as it is now.",
    );
}

const whatWasKept = (written: Job, job: Job) =>
  compareJobs(written, job).filter(({ key, change }) => change === "added" && key !== "workspace.path");

/** Moves budget totals and grants from the settings into the job. If the models changed, model settings move too. */
function asStored(wanted: Job, former: Job, { row, state }: Thread): { job: Job; settings: Settings } {
  const { budget: _totals, granted: _granted, shares: _shares, ...settings } = settingsOf(row);
  if (sameJson(wanted.models, former.models)) return { job: { ...wanted, models: state.job.models }, settings };
  const { model: _m, prices: _p, windows: _w, outputLimits: _o, withoutVision: _v, ...rest } = settings;
  return { job: wanted, settings: rest };
}

function refuseWhatIsFixed(former: Job, job: Job, hasBegun: boolean): void {
  const problems: Problem[] = [];
  const fixed = (path: string[], value: (of: Job) => unknown, reason: string) => {
    if (value(former) === value(job)) return;
    problems.push({ path, message: `cannot be changed from ${value(former) ?? "none"}, as ${reason}` });
  };
  fixed(["workspace", "path"], ({ workspace }) => workspace.path, "the thread's snapshots are of that folder");
  if (hasBegun)
    fixed(["workspace", "isolation"], ({ workspace }) => workspace.isolation, "it says where the work so far is");
  fixed(["budget", "currency"], ({ budget }) => budget.currency, "the spend so far is counted in it");
  if (hasBegun) fixed(["setup"], ({ setup }) => setup, "it has run, and the work rests on it");
  if (problems.length > 0) throw new JobError(problems);
}

/** Whether the amendment replaces the decision that the thread awaits. Actions and approvals of work still need one. */
function answers({ waiting: [first] }: State, former: Job, job: Job): boolean {
  if (first?.kind === "plan") return asksForOtherWork(former, job);
  if (first?.kind !== "stopped") return first?.kind === "stuck" || first?.kind === "question";
  // A spent budget stays spent, unless it is raised or a cheaper model is chosen.
  return first.raise ? !sameJson([former.budget, former.models], [job.budget, job.models]) : !first.wake_at;
}

async function newlyProtected(services: Services, { row, state }: Thread, job: Job): Promise<string[]> {
  const { files, plan } = state;
  const patterns = patternsOf(job, plan);
  if (!files || sameJson(patterns, patternsOf(state.job, plan))) return [];
  const protection = new Protection(patterns);
  const trees = await openTrees(services, row.id, [files.baseline, files.snapshot]);
  return pathsOf((await trees.diff(files.baseline, files.snapshot)).filter((change) => protection.forbids(change)));
}
