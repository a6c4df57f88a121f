import { ForgeError, messageOf, UsageError } from "../../base/errors.js";
import { GitRefused } from "../../checkout/repository/owners-git.js";
import type { DriveOptions } from "../../graph/drive.js";
import { eachOf } from "../../job/each.js";
import type { Job } from "../../job/schema.js";
import { settingsOf } from "../../job/settings.js";
import { durationMs, MAX_TIMER_MS } from "../../job/units.js";
import type { Services } from "../../run/context.js";
import { handleOf } from "../../status/next.js";
import { openThread } from "../../status/read.js";
import { servicesOf } from "../../threads/longhaul.js";
import { idFor } from "../../threads/names.js";
import { publishPull } from "../../threads/pulls/publish.js";
import type { ForgeSite } from "../../threads/pulls/site.js";
import { openForgeSite } from "../../threads/pulls/site.js";
import { readWork } from "../../threads/pulls/work.js";
import type { Start } from "../../threads/start.js";
import { findOrStart } from "../../threads/start.js";
import { tasksOfIssues } from "../../threads/tasks/issues.js";
import { tasksOfItems } from "../../threads/tasks/items.js";
import type { TaskOptions } from "../../threads/tasks/run-tasks.js";
import { runTasks } from "../../threads/tasks/run-tasks.js";
import type { Tasks } from "../../threads/tasks/task.js";
import { headCommit, linkForPull, taskOfThread } from "../../threads/tasks/task.js";
import { decideInPlace, driveWithProgress } from "../attend.js";
import { withDatabase, withLonghaul } from "../connect.js";
import type { JsonOption } from "../output.js";
import { EXIT_CODES, print, say } from "../output.js";
import { outcomesText, statusOfAll } from "../views/outcomes.js";
import { statusText } from "../views/status.js";

/* Issues, pull requests and `deliver: each`. */

export interface ForgeFlags {
  issue?: number[];
  issues?: string;
  pr?: boolean;
  watch?: boolean;
  every?: string;
}

type Flags = ForgeFlags & JsonOption & Pick<DriveOptions, "model" | "price" | "yes" | "wait" | "detach">;

export async function runWithTasks(start: Start & { job: Job }, flags: Flags): Promise<void> {
  const { job, name, again, dryRun } = start;
  const { issue: numbers = [], issues: query, pr, watch } = flags;
  const hasIssues = numbers.length > 0 || query !== undefined;
  if (hasIssues && (name !== undefined || again))
    throw new UsageError(
      "An issue's thread is named after it, so it takes neither --name nor --again. To start anew: longhaul rm THREAD",
    );
  if (hasIssues && eachOf(job))
    throw new UsageError("Each issue gets its own branch anyway. Take `deliver: each` out of the job.");
  if (watch && !pr && !hasIssues) throw new UsageError("--watch goes with --pr or --issue.");
  if (pr && dryRun) throw new UsageError("A dry run pushes nothing, so it does not go with --pr.");

  const isMany = query !== undefined || numbers.length > 1 || eachOf(job) !== undefined;
  await attend(flags, { isMany }, async (services) => {
    const site = pr || hasIssues ? await openForgeSite(services, job.workspace.path, say) : undefined;
    if (!site || eachOf(job)) return tasksOfItems(services, job, { name, again, dryRun, site });
    if (hasIssues) return tasksOfIssues(site, job, { numbers, query, pr, dryRun });
    const head = await headCommit(site.repository);
    const words = job.goal.toLowerCase().match(/[a-z0-9]{1,20}/g) ?? [];
    const own = [...words.slice(0, 4), idFor([start.written, head], again ? undefined : "").slice(0, 6)].join("-");
    const { row } = await findOrStart(services, {
      ...start,
      pull: { name: own, forge: await linkForPull(site, job, head) },
    });
    return { tasks: [taskOfThread(row)], site };
  });
}

/** Resumes a thread that has an issue or a pull request. Comments are read first, and the result is posted after. */
export function resumeWithForge(thread: string, flags: Flags & Pick<DriveOptions, "budget">): Promise<void> {
  return attend(flags, { isResume: true, budget: flags.budget }, (services) => tasksOfThread(services, thread));
}

async function tasksOfThread(services: Services, reference: string): Promise<Tasks & { site: ForgeSite }> {
  const { row, state } = await openThread(services, reference);
  const site = await openForgeSite(services, settingsOf(row).origin?.folder ?? state.job.workspace.path, say);
  return { tasks: [taskOfThread(row)], site };
}

export async function pr(thread: string, flags: Flags & { draft?: boolean }): Promise<void> {
  const pull = await withDatabase(async (services) => {
    const { site } = await tasksOfThread(services, thread);
    const work = await readWork(services, await openThread(services, thread));
    return publishPull(site, work, { draft: flags.draft, byOwner: true }).catch(asForgeError);
  });
  const kind = `${pull.pushed ? "" : "There was nothing new to push.\n"}${pull.draft ? "Draft pull request" : "Pull request"}`;
  const text = pull.state === "open" ? `${kind}: ${pull.url}` : `${pull.url} is ${pull.state}, so nothing was pushed.`;
  if (!flags.watch) return print(flags, pull, text);
  say(text);
  await attend(flags, {}, (services) => tasksOfThread(services, thread));
}

async function attend(
  flags: Flags,
  { isMany = false, ...more }: TaskOptions & { isMany?: boolean },
  list: (services: Services) => Promise<Tasks>,
): Promise<void> {
  const { model, price, yes, wait, watch, every = "1m", detach } = flags;
  if (detach)
    throw new UsageError(
      "No worker runs a list of tasks or talks to GitHub, so this does not go with --detach. Use nohup or cron.",
    );
  const everyMs = Math.min(readEvery(every), MAX_TIMER_MS);
  const outcomes = await withLonghaul(async (longhaul) => {
    const services = servicesOf(longhaul);
    const tasks = await list(services).catch(asForgeError);
    for (;;) {
      const ended = await driveWithProgress((shown, onNotice) =>
        runTasks(services, tasks, { ...shown, ...more, model, price, yes, wait, watch, everyMs, onNotice }),
      );
      const thread = isMany || watch ? undefined : ended[0]?.thread;
      if (!thread || !(await decideInPlace(longhaul, thread))) return ended;
    }
  });
  const status = statusOfAll(outcomes);
  const [{ thread, reason } = {}] = outcomes;
  if (isMany || !thread) print(flags, { status, tasks: outcomes }, outcomesText(outcomes));
  else if (reason)
    print(
      flags,
      { ...thread, status, reason },
      `${handleOf(thread)}: ${status}. ${reason}\n\nThe thread itself is ${thread.status}. Next: longhaul ${status === "blocked" ? "resume" : "diff"} ${handleOf(thread)}`,
    );
  else print(flags, thread, statusText(thread));
  process.exitCode = EXIT_CODES[status];
}

function asForgeError(error: unknown): never {
  throw error instanceof GitRefused ? new ForgeError(error.message) : error;
}

function readEvery(written: string): number {
  try {
    return Math.max(100, durationMs(written));
  } catch (error) {
    throw new UsageError(`--every: ${messageOf(error)}`);
  }
}
