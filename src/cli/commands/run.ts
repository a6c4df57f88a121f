import { realpath } from "node:fs/promises";
import { homeFolder } from "../../base/environment.js";
import { UsageError } from "../../base/errors.js";
import { type JobFile, readJobFile } from "../../job/file.js";
import { parseJob } from "../../job/parse.js";
import { type Job, shellOf } from "../../job/schema.js";
import { fillVars } from "../../job/vars.js";
import { resolveModel, rolesOf } from "../../models/resolve.js";
import type { ThreadStatus } from "../../status/describe.js";
import type { DriveOptions } from "../../threads/drive.js";
import type { Longhaul } from "../../threads/longhaul.js";
import { preflight } from "../../threads/preflight.js";
import { type SettingChanges, settingsFor } from "../../threads/settings.js";
import { describeSandbox, openShell } from "../../workspace/commands/shell.js";
import { withLonghaul } from "../connect.js";
import { EXIT_CODES, type JsonOption, print, say } from "../output.js";
import { describeBudget, statusText } from "../views/status.js";

interface ResumeFlags extends JsonOption {
  model?: string;
  price?: DriveOptions["price"];
  yes?: boolean;
  wait?: boolean;
  detach?: boolean;
  budget?: Record<string, string>;
}

interface RunFlags extends ResumeFlags {
  goal?: string;
  check?: string[];
  protect?: string[];
  freeze?: string[];
  hide?: string[];
  trust?: string[];
  review?: boolean;
  name?: string;
  var?: Record<string, string>;
  network?: boolean;
  allowHost?: string[];
  dryRun?: boolean;
}

export async function run(file: string | undefined, flags: RunFlags): Promise<void> {
  const { name, model, price, yes, wait, dryRun } = flags;
  const { job: written, locate } = await jobFrom(file, flags);
  const job = withFlags(written, flags);
  try {
    // A named thread may have finished before its deadline, and only the database can tell.
    preflight(job, { model, price }, { env: process.env }, name === undefined ? Date.now() : 0);
    await sayWhatWillRun(job, { model, price });
    await launch(
      (longhaul, options) => longhaul.run(job, { ...options, name, model, price, yes, wait, dryRun }),
      flags,
    );
  } catch (error) {
    throw locate(error);
  }
}

export async function resume(thread: string, flags: ResumeFlags): Promise<void> {
  const { model, price, yes, budget, wait } = flags;
  await launch((longhaul, options) => longhaul.resume(thread, { ...options, model, price, yes, budget, wait }), flags);
}

function launch(start: (longhaul: Longhaul, options: DriveOptions) => Promise<ThreadStatus>, flags: ResumeFlags) {
  return withLonghaul(async (longhaul) => {
    if (!flags.detach)
      return (await import("../attend.js")).driveInTerminal(longhaul, (options) => start(longhaul, options), flags);
    const status = await start(longhaul, { detach: true });
    const handedOn = await (await import("../background-worker.js")).ensureWorker(longhaul, status.thread);
    if (!handedOn) process.exitCode = EXIT_CODES[status.status];
    print(flags, status, statusText(status));
  });
}

async function jobFrom(file: string | undefined, flags: RunFlags): Promise<JobFile> {
  const { goal, check = [], protect } = flags;
  if (file !== undefined) {
    if (goal === undefined && check.length === 0 && !protect) return readJobFile(file, flags.var);
    throw new UsageError("Give a job file or --goal, not both. --check and --protect go with --goal.");
  }
  if (goal === undefined)
    throw new UsageError('Give a job file, or --goal "what to achieve". See: longhaul run --help');
  const written = { goal, workspace: { path: ".", protect }, done_when: check.map((run) => ({ run })) };
  return { job: parseJob(fillVars(written, flags.var ?? {})), locate: (error) => error };
}

function withFlags(job: Job, flags: RunFlags): Job {
  const { budget, review = job.review } = flags;
  const workspace = { ...job.workspace };
  for (const key of ["freeze", "hide", "trust"] as const) {
    if (flags[key]) workspace[key] = [...(workspace[key] ?? []), ...flags[key]];
  }
  if (flags.allowHost && !job.tools.shell)
    throw new UsageError("--allow-host needs the shell, and the job turns it off.");
  const shell = job.tools.shell && { ...job.tools.shell, network: withHosts(job.tools.shell.network, flags) };
  return parseJob({ ...job, workspace, review, tools: { ...job.tools, shell }, budget: { ...job.budget, ...budget } });
}

function withHosts(written: boolean | string[], { network, allowHost = [] }: RunFlags): boolean | string[] {
  return network || written === true || [...(written || []), ...allowHost];
}

async function sayWhatWillRun(job: Job, changes: SettingChanges): Promise<void> {
  const { env } = process;
  const folder = await realpath(job.workspace.path ?? ".");
  const settings = settingsFor(job, {}, { env }, changes);
  const models = rolesOf(job).map((role) => resolveModel(role, job, settings, { env }));
  const shell = await openShell(shellOf(job), folder, homeFolder(env), env);
  if (job.workspace.hide?.length && !shell.sandbox)
    throw new UsageError(`The job hides files, which takes a sandbox, and ${shell.problem}.`);
  say(`Folder   ${job.workspace.isolation === "copy" ? "a private copy of " : ""}${folder}`);
  say(`Model    ${[...new Set(models.map(({ name, baseUrl }) => `${name} at ${baseUrl}`))].join(", ")}`);
  say(`Sandbox  ${describeSandbox(shell)}`);
  say(`Budget   ${describeBudget(job.budget)}`);
  const unpriced = new Set(models.filter(({ price }) => !price).map(({ name }) => name));
  if (unpriced.size > 0)
    say(`Price    not known for ${[...unpriced].join(", ")}. To count the cost, give --price input=N,output=N`);
}
