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
  /** Finds its thread, or makes it. A text says why it needs none. */
  open(): Promise<ThreadRow | string>;
}

export interface Tasks {
  tasks: Task[];
  /** The one budget of them all. Without it, each thread keeps to what it has. */
  total?: Totals;
  parallel?: number;
  site?: ForgeSite;
}

/** What became of a task. */
export interface Outcome {
  task: string;
  /** Its thread's, unless it was skipped or there is a problem. */
  status: Status | "skipped";
  /** Missing if it was skipped, or not begun. */
  thread?: ThreadStatus;
  /** Why it was skipped, was not begun, or has no pull request although its thread is complete. */
  reason?: string;
}

export const MOST_TASKS = 500;

export const taskOfThread = (row: ThreadRow): Task => ({
  label: row.name ?? row.id,
  member: row.name ?? row.id,
  open: async () => row,
});

export const totalsOf = ({ steps, tokens, cost, time }: Totals): Totals => ({ steps, tokens, cost, time });

/** A link for work that is to become a pull request. Throws before anything is spent if it could not. */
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
