import { createReadStream } from "node:fs";
import { text } from "node:stream/consumers";
import { messageOf, UsageError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { agentOf } from "../job/executors.js";
import { parseJob } from "../job/parse.js";
import type { Job, JobInput } from "../job/schema.js";
import { shellOf, withSandbox } from "../job/shell.js";
import { fillVars } from "../job/vars.js";
import { distinct } from "../plan/plan.js";

/** The flags with which `run`, `amend` and `continue` define a job. */
export interface JobFlags {
  goal?: string;
  goalFile?: string;
  check?: string[];
  repeat?: string;
  protect?: string[];
  freeze?: string[];
  hide?: string[];
  trust?: string[];
  reveal?: string[];
  /** False with `--no-sandbox`. */
  sandbox?: boolean;
  review?: boolean;
  var?: Record<string, string>;
  budget?: Record<string, string>;
  network?: boolean;
  allowHost?: string[];
  allowPath?: string[];
  branch?: boolean;
  inPlace?: boolean;
  setup?: string;
  agent?: string;
  agentLogin?: boolean;
  race?: string;
  escalate?: string[];
  minimize?: string;
  maximize?: string;
  target?: string;
  notify?: string;
}

/** The flags with the text of `--goal-file` as the goal. */
export async function withGoalFile<Flags extends JobFlags>({
  goalFile,
  ...flags
}: Flags): Promise<Omit<Flags, "goalFile">> {
  if (goalFile === undefined) return flags;
  if (flags.goal !== undefined) throw new UsageError("Give --goal or --goal-file, not both.");
  const read = await text(goalFile === "-" ? process.stdin : createReadStream(goalFile)).catch((error) => {
    throw new UsageError(`Cannot read the goal from ${goalFile}: ${messageOf(error)}`);
  });
  return { ...flags, goal: read.replaceAll("\r\n", "\n").trim() };
}

/** Throws if a job file comes with flags that belong in it. */
export function assertGoesWithFile({ goal, check, minimize, maximize }: JobFlags): void {
  if (minimize ?? maximize)
    throw new UsageError("--minimize and --maximize go with --goal. In a job file, they are keys of a milestone.");
  if (goal !== undefined) throw new UsageError("Give a job file or --goal, not both.");
  if (check) throw new UsageError("--check goes with --goal: a job file has `done_when`.");
}

/** The flags with `--var` filled in, for a job that has no file. */
export function withVars(flags: JobFlags): JobFlags {
  const { goal, check, protect, setup, minimize, maximize } = flags;
  const written = { goal, protect, setup, minimize, maximize, checks: check?.map((run) => ({ run })) };
  const { checks, ...filled } = fillVars(written, flags.var ?? {}) as typeof written;
  return { ...flags, ...filled, check: checks?.map(({ run }) => run) };
}

/**
 * Applies flags to a job. A list flag adds to the job's list, and any other flag replaces the job's value.
 * @param proposed The job with the planner's proposals. A proposed list that a flag extends becomes the owner's.
 */
export function withFlags(job: Job, flags: JobFlags, proposed = job): Job {
  const { goal = job.goal, review = job.review, setup = job.setup, check = [] } = flags;
  if (flags.repeat && !flags.check)
    throw new UsageError("--repeat goes with --check. In a job file, a check has `repeat`.");
  if (flags.repeat && !/^[1-9]\d*$/.test(flags.repeat))
    throw new UsageError(`--repeat takes a number from 1 up, not "${flags.repeat}".`);
  if (flags.branch && flags.inPlace) throw new UsageError("Give --branch or --in-place, not both.");
  const isolation = (flags.branch && "copy") || (flags.inPlace && "none") || job.workspace.isolation;
  const workspace = { ...job.workspace, isolation };
  for (const key of ["protect", "freeze", "hide", "trust", "reveal"] as const) {
    if (flags[key]) workspace[key] = [...new Set([...(proposed.workspace[key] ?? []), ...flags[key]])];
  }
  if ((flags.allowHost || flags.allowPath) && !job.tools.shell)
    throw new UsageError(`--allow-${flags.allowHost ? "host" : "path"} needs the shell, and the job turns it off.`);
  const written = flags.sandbox === false ? withSandbox(job, "off") : job.tools.shell;
  const paths = flags.allowPath && { paths: [...(shellOf(job).paths ?? []), ...flags.allowPath] };
  const shell =
    job.tools.shell && written ? { ...written, ...paths, network: withHosts(written.network, flags) } : written;
  const added = parseJob({ goal, done_when: check.map((run) => ({ run, repeat: flags.repeat })) }).done_when;
  const milestones = withMetric({ ...job, goal }, flags);
  const checks = milestones?.some(({ minimize, maximize }) => minimize ?? maximize)
    ? { invariants: distinct([...job.invariants, ...added]) }
    : added.length > 0 && { done_when: distinct([...proposed.done_when, ...added]) };
  const flagged = parseJob({
    ...{ ...job, goal, review, setup, workspace, milestones, ...checks },
    notify: flags.notify === undefined ? job.notify : { ...job.notify, url: flags.notify },
    agent: flags.agent ?? job.agent,
    race: flags.race ?? job.race,
    models: { ...job.models, escalate: flags.escalate ?? job.models.escalate },
    tools: { ...job.tools, shell },
    budget: { ...job.budget, ...flags.budget },
  });
  if (!flags.agentLogin) return flagged;
  const agent = agentOf(flagged);
  if (!agent) throw new UsageError("--agent-login goes with --agent.");
  return { ...flagged, agent: { ...agent, login: true } };
}

/** A metric flag turns the goal into one milestone. `--target` alone applies to the milestones that have a metric. */
function withMetric({ goal, milestones }: Job, { minimize, maximize, target }: JobFlags): JobInput["milestones"] {
  if (minimize !== undefined && maximize !== undefined)
    throw new UsageError("Give --minimize or --maximize, not both.");
  const run = minimize ?? maximize;
  if (run !== undefined)
    return [{ id: "improve", title: oneLine(goal, 500), [minimize ? "minimize" : "maximize"]: { run, target } }];
  if (target === undefined) return milestones;
  if (!milestones?.some((each) => each.minimize ?? each.maximize))
    throw new UsageError("--target goes with --minimize or --maximize.");
  return milestones.map((each) => ({
    ...each,
    minimize: each.minimize && { ...each.minimize, target },
    maximize: each.maximize && { ...each.maximize, target },
  }));
}

function withHosts(written: boolean | string[], { network, allowHost = [] }: JobFlags): boolean | string[] {
  return network || written === true || [...(written || []), ...allowHost];
}
