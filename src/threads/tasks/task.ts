import { UsageError } from "../../base/errors.js";
import { commitAtHead } from "../../checkout/repository/commits.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import type { ThreadRow } from "../../db/threads.js";
import { JobError } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { ForgeLink, Totals } from "../../job/settings.js";
import { shellOf } from "../../job/shell.js";
import { FORGE_VARIABLES, shownSecret } from "../../models/secrets.js";
import type { Status } from "../../state-types.js";
import type { ThreadStatus } from "../../status/describe.js";
import type { ForgeSite } from "../pulls/site.js";
import { findBase } from "../pulls/site.js";

/** A piece of work with a thread of its own: an issue, an item of `deliver: each`, or a whole job. */
export interface Task {
  label: string;
  /** The name or id of its thread. */
  member: string;
  /** Finds or creates the task's thread. A string result says why the task needs no thread. */
  open(): Promise<ThreadRow | string>;
}

export interface Tasks {
  tasks: Task[];
  /** The budget that all the tasks share. Without it, each thread keeps its own budget. */
  total?: Totals;
  parallel?: number;
  site?: ForgeSite;
}

/** What became of a task. */
export interface Outcome {
  task: string;
  /** The thread's status, unless the task was skipped or there is a problem. */
  status: Status | "skipped";
  /** Missing if the task was skipped or not begun. */
  thread?: ThreadStatus;
  /** Why the task was skipped, was not begun, or has no pull request although its thread is complete. */
  reason?: string;
}

export const MOST_TASKS = 500;

export const taskOfThread = (row: ThreadRow): Task => ({
  label: row.name ?? row.id,
  member: row.name ?? row.id,
  open: async () => row,
});

export const totalsOf = ({ steps, tokens, cost, time }: Totals): Totals => ({ steps, tokens, cost, time });

/** Returns the forge link for a future pull request. Throws, before anything is spent, if none could be opened. */
export async function linkForPull(site: ForgeSite, job: Job, start: string): Promise<ForgeLink> {
  assertTokenStaysOut(job);
  const { branch } = await findBase(site, await currentBranch(site), start);
  return { repository: site.forge.repository, base: branch };
}

export const currentBranch = ({ repository }: ForgeSite): Promise<string> =>
  repository.git.ask(["symbolic-ref", "--quiet", "--short", "HEAD"]);

export async function headCommit({ git }: Repository): Promise<string> {
  const head = await commitAtHead(git);
  if (!head) throw new UsageError(`${git.folder} has no commit to start from.`);
  return head;
}

export function assertTokenStaysOut(job: Job): void {
  const shown = shellOf(job).env.find((name) => FORGE_VARIABLES.includes(name));
  if (shown) throw new JobError([shownSecret(shown)]);
}
