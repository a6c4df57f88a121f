import { realpath } from "node:fs/promises";
import { homeFolder } from "../../base/environment.js";
import { UsageError } from "../../base/errors.js";
import { folderOf, inPlace, landsIn, realFolder } from "../../checkout/location.js";
import type { ThreadRow } from "../../db/threads.js";
import { hasEnded } from "../../db/threads.js";
import type { DriveOptions } from "../../graph/drive.js";
import { asOneThread, eachOf, onBranch } from "../../job/each.js";
import { weakerWithLogin } from "../../job/executors.js";
import { readJobFile } from "../../job/file.js";
import { whyInPlace } from "../../job/isolation.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { Settings } from "../../job/settings.js";
import { settingsOf } from "../../job/settings.js";
import { shellOf } from "../../job/shell.js";
import { describeModel, modelsOf } from "../../models/roles.js";
import { whySandboxIsNeeded } from "../../sandbox/missing-sandbox.js";
import { describeSandbox, openShell, type Shell } from "../../sandbox/shell.js";
import type { ThreadStatus } from "../../status/describe.js";
import { handleOf } from "../../status/next.js";
import type { Longhaul } from "../../threads/longhaul.js";
import { checkName } from "../../threads/names.js";
import { preflight } from "../../threads/preflight.js";
import { type SettingChanges, settingsFor } from "../../threads/settings.js";
import { withDatabase } from "../connect.js";
import { assertGoesWithFile, type JobFlags, withFlags, withGoalFile, withVars } from "../job-flags.js";
import { type DriveFlags, launch } from "../launch.js";
import { say, whoAmI } from "../output.js";
import { describeBudget } from "../views/status.js";
import type { ForgeFlags } from "./tasks.js";

export interface RunFlags extends DriveFlags, JobFlags {
  name?: string;
  dryRun?: boolean;
}

export async function run(file: string | undefined, flags: RunFlags & ForgeFlags & { again?: boolean }): Promise<void> {
  const { name, model, price, yes, wait, dryRun, again } = flags;
  const hasIssues = flags.issue !== undefined || flags.issues !== undefined;
  const given = await withGoalFile(flags);
  if (hasIssues && file === undefined) given.goal ??= "Resolve the issue below.";
  const { written, addFlags, locate } = await jobFrom(file, given);
  try {
    const job = addFlags(written);
    // A named thread may have finished before its deadline, and only the database can tell.
    preflight(asOneThread(job), { model, price }, { env: process.env }, name === undefined ? Date.now() : 0);
    const isOnBranches =
      eachOf(job) || flags.issues !== undefined || (flags.issue && (flags.pr || flags.issue.length > 1));
    await sayWhatWillRun(isOnBranches ? onBranch(job) : job, await tryShell(job, flags), { model, price });
    if (isOnBranches)
      say(
        `Start    ${flags.pr && hasIssues ? "the branch as origin has it" : "the last commit"}, without your uncommitted changes`,
      );
    const start = { written, addFlags, name, model, price, dryRun, again, by: whoAmI() };
    if (hasIssues || flags.pr || flags.watch || eachOf(job))
      return await (await import("./tasks.js")).runWithTasks({ ...start, job }, flags);
    await launch(async (longhaul, options, tell) => {
      const { findOrStart } = await import("../../threads/start.js");
      const { row, isNew } = await findOrStart(await servicesOf(longhaul), start);
      if (!isNew && !hasEnded(row) && row.hold !== "pause")
        tell(goingOn(await longhaul.status(row.id), name === undefined));
      return goOn(longhaul, row, { ...options, model, price, yes, wait });
    }, flags);
  } catch (error) {
    throw locate(error);
  }
}

const servicesOf = async (longhaul: Longhaul) => (await import("../../threads/longhaul.js")).servicesOf(longhaul);

async function goOn(longhaul: Longhaul, row: ThreadRow, options: DriveOptions): Promise<ThreadStatus> {
  return (await import("../../threads/run-to-stop.js")).runUnlessPaused(await servicesOf(longhaul), row, options);
}

function goingOn(status: ThreadStatus, isUnnamed: boolean): string {
  const found = `Resuming thread ${handleOf(status)}, which has this job and is unfinished.`;
  return `${found}${isUnnamed ? " To start anew, give --again." : ""}\nThe budget in force is ${describeBudget(status.budget)}`;
}

export async function followUp(thread: string, goal: string, flags: RunFlags): Promise<void> {
  const { name, model, price, yes, wait, dryRun } = flags;
  checkName(name);
  const given = withVars({ ...flags, goal });
  const { createFollowUp } = await import("../../threads/follow-up.js");
  const created = await withDatabase(async (services) => {
    const job = (inherited: Job) => withFlags(inherited, given);
    const { state } = await (await import("../../status/read.js")).openThread(services, thread);
    const shell = await tryShell(job(state.job), flags);
    const row = await createFollowUp(services, thread, { job, name, model, price, yes, dryRun });
    const settings = settingsOf(row);
    const stored: Job = JSON.parse(String(row.job));
    await sayWhatWillRun(stored, shell, {}, settings, folderOf(stored, services.home, row.id));
    return row;
  });
  await launch((longhaul, options) => goOn(longhaul, created, { ...options, model, price, yes, wait }), flags);
}

/** Reads the job from a file or from flags. With `--goal`, the goal and its checks count as the written job. */
async function jobFrom(file: string | undefined, flags: RunFlags) {
  const adding = (given: JobFlags) => (job: Job, proposed?: Job) => withFlags(job, given, proposed);
  if (file !== undefined) {
    assertGoesWithFile(flags);
    const { job, locate } = await readJobFile(file, flags.var);
    return { written: job, addFlags: adding(flags), locate };
  }
  if (flags.goal === undefined)
    throw new UsageError('Give a job file, or --goal "what to achieve". See: longhaul run --help');
  const { goal, check, repeat, minimize, maximize, target, ...others } = withVars(flags);
  const bare = parseJob({ goal, workspace: { path: "." } });
  const written = withFlags(bare, { check, repeat, minimize, maximize, target });
  return { written, addFlags: adding(others), locate: (error: unknown) => error };
}

/** Throws if the job needs a sandbox that this machine lacks, unless a worker on another machine can take it. */
async function tryShell(job: Job, { detach }: DriveFlags): Promise<Shell> {
  const { env } = process;
  const { path } = job.workspace;
  const shell = await openShell(shellOf(job), await realFolder(path ?? "."), homeFolder(env), env);
  const refusal = whySandboxIsNeeded(job, shell, env, "add --no-sandbox.");
  if (refusal && !(detach && path === undefined)) throw new UsageError(refusal);
  return shell;
}

async function sayWhatWillRun(
  job: Job,
  shell: Shell,
  changes: SettingChanges,
  inherited: Settings = {},
  own?: string,
): Promise<void> {
  const { env } = process;
  const folder = await realpath(job.workspace.path ?? ".");
  const settings = settingsFor(job, inherited, { env }, changes);
  const models = modelsOf(job, settings, { env }).map(({ model }) => model);
  say(`Folder   ${job.workspace.path ? `${folder}, ${describeIsolation(job)}` : own}`);
  say(`Model    ${[...new Set(models.map(describeModel))].join(", ")}`);
  const caveat = weakerWithLogin(job);
  if (caveat) say(`Login    ${caveat}`);
  say(`Sandbox  ${describeSandbox(shell)}`);
  say(`Budget   ${describeBudget(job.budget)}`);
  const unpriced = new Set(
    models.filter(({ price, agent }) => !price && !agent?.choosesModel && !agent?.login).map(({ name }) => name),
  );
  if (unpriced.size > 0)
    say(`Price    not known for ${[...unpriced].join(", ")}. To count the cost, give --price input=N,output=N`);
}

function describeIsolation(job: Job): string {
  const why = whyInPlace(job);
  if (why || inPlace(job)) return `in place${why ? `, as ${why}` : ""}`;
  return landsIn(job) ? "where the work lands once it has passed" : "which stays as it is. The work goes on a branch";
}
