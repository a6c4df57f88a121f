import { resolve } from "node:path";
import { UsageError } from "../../base/errors.js";
import { filesMatching } from "../../base/globs.js";
import { isWithin } from "../../base/paths.js";
import { repositoryAround } from "../../checkout/repository/owners-git.js";
import { createThread, listWithFollowUps } from "../../db/threads.js";
import { asOneThread, eachOf, onBranch } from "../../job/each.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { Settings } from "../../job/settings.js";
import { settingsOf } from "../../job/settings.js";
import { listItems, milestoneFor } from "../../plan/items.js";
import { newMilestone } from "../../plan/milestone.js";
import type { Services } from "../../run/context.js";
import { checkName, idFor } from "../names.js";
import { checkJob } from "../preflight.js";
import type { ForgeSite } from "../pulls/site.js";
import type { Task, Tasks } from "./task.js";
import { headCommit, linkForPull, MOST_TASKS, totalsOf } from "./task.js";

/** Returns a task for each item of a job with `deliver: each`. All items start from the same commit. */
export async function tasksOfItems(
  services: Services,
  job: Job,
  { name, again, dryRun = false, site }: { name?: string; again?: boolean; dryRun?: boolean; site?: ForgeSite },
): Promise<Tasks> {
  const { query } = services.db;
  const [each, folder] = [eachOf(job), job.workspace.path];
  if (!each) throw new UsageError("The job has no milestone with `deliver: each`.");
  checkName(name);
  checkJob(asOneThread(job), services);
  const repository = folder && (await repositoryAround(folder, services.env));
  if (!repository) throw new UsageError("`deliver: each` makes branches, so it takes a workspace in a git repository.");
  const items = await listItems(each.for_each ?? [], (glob) =>
    filesMatching(folder, [glob], async (path) => isWithin(folder, resolve(folder, path))),
  );
  if (items.length === 0) throw new UsageError(`No file matches ${each.for_each}.`);
  if (items.length > MOST_TASKS)
    throw new UsageError(`There are ${items.length} items, and \`deliver: each\` takes ${MOST_TASKS}.`);

  // The same command finds the same threads, whatever its budget.
  const sameWork = idFor([job.goal, folder, { ...each, parallel: 1 }, items, dryRun], again ? undefined : "").slice(
    0,
    6,
  );
  const names = items.map((_, index) => `${name ?? `${each.id}-${sameWork}`}-${index + 1}`);
  const [earlier] = await listWithFollowUps(query, names);
  const startAt = (earlier && settingsOf(earlier).startAt) ?? (await headCommit(repository));
  const settings: Settings = { dryRun, startAt, forge: site && (await linkForPull(site, job, startAt)) };

  const group = newMilestone(each, "owner");
  const tasks = items.map((item, index): Task => {
    const { title, instructions, checks, tools } = milestoneFor(group, [index + 1, item]);
    const milestones = [{ id: each.id, title, instructions, checks, tools, race: each.race, approve: each.approve }];
    const own = parseJob({
      ...onBranch(job),
      goal: `${title}\n\nThis is one item of a larger job: ${job.goal}`,
      milestones,
    });
    const member = String(names[index]);
    async function open() {
      const row = await createThread(query, member, JSON.stringify(own), JSON.stringify(settings));
      if (JSON.parse(String(row.job)).goal !== own.goal)
        throw new UsageError(`The name "${member}" is taken by other work. Choose another.`);
      return row;
    }
    return { label: item, member, open };
  });
  return { tasks, total: totalsOf(job.budget), parallel: each.parallel, site };
}
