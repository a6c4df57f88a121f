import { realpath } from "node:fs/promises";
import { UsageError } from "../base/errors.js";
import { sameJson, shellWord } from "../base/text.js";
import { inPlace } from "../checkout/location.js";
import type { Query } from "../db/database.js";
import { assertFolderFree } from "../db/folders.js";
import { createThread, findByName, hasEnded, listUnfinishedIn, lockCreation, type ThreadRow } from "../db/threads.js";
import { withIsolationChosen } from "../job/isolation.js";
import { parseJob } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import type { ForgeLink, Settings } from "../job/settings.js";
import { settingsOf } from "../job/settings.js";
import type { Services } from "../run/context.js";
import { amend } from "./amend.js";
import { checkName } from "./names.js";
import { preflight } from "./preflight.js";
import type { SettingChanges } from "./settings.js";

/* Repeating a command resumes its thread, because a second thread would repeat the first one's spend and actions. */

export interface Start extends Pick<SettingChanges, "model" | "price"> {
  /** The job without its flags. */
  written: Job;
  addFlags?(job: Job, proposed: Job): Job;
  name?: string;
  dryRun?: boolean;
  /** Starts a new thread although an unfinished one has this job and folder. */
  again?: boolean;
  /** Set if the job is to become a pull request. A repeated command finds the thread by `name`, even after it ends. */
  pull?: { name: string; forge: ForgeLink };
  /** Who is starting it, for the record. */
  by?: string;
}

/** Finds the thread with this name, or an unfinished thread with this job and folder. Otherwise creates a thread. */
export async function findOrStart(services: Services, start: Start): Promise<{ row: ThreadRow; isNew: boolean }> {
  const { written, addFlags = (job) => job, name, model, price, dryRun = false, by, pull } = start;
  checkName(name);
  const job = withIsolationChosen(addFlags(written, written), services.tools);
  const folder = inPlace(job);
  const { row, isNew } = await services.db.transaction(async (query) => {
    await lockCreation(query);
    const found =
      name === undefined
        ? ((pull && !start.again ? await findByName(query, pull.name) : undefined) ??
          (await findUnfinished(query, job, start)))
        : await findByName(query, name);
    if (found) return { row: found, isNew: false };
    preflight(job, { model, price }, services);
    if (folder) await assertFolderFree(query, "", await realpath(folder));
    const settings = JSON.stringify({ dryRun, forge: pull?.forge } satisfies Settings);
    const options = { written: JSON.stringify(written) };
    return { row: await createThread(query, name ?? pull?.name, JSON.stringify(job), settings, options), isNew: true };
  });
  if (isNew) return { row, isNew };

  if (start.again) throw new UsageError(`The name "${name}" is taken. To start anew, choose another.`);
  if (dryRun !== isDryRun(row))
    throw new UsageError(`"${name}" is ${dryRun ? "not " : ""}a dry run. Choose another name.`);
  if (holds(row.amendedJob ?? row.job, job) || beganInPlace(row, job)) return { row, isNew };
  if (!holds(row.writtenJob, written)) throw new UsageError(jobHasChanged(row));
  if (holds(row.job, job) || sameJson(job, written)) return { row, isNew };
  if (hasEnded(row)) throw new UsageError(jobHasChanged(row));
  await amend(services, row.id, { change: addFlags, model, price, by });
  return { row, isNew };
}

/** A job without a folder gets a new folder on each run, so its thread can be found again only by name. */
async function findUnfinished(query: Query, job: Job, { written, again, dryRun = false }: Start) {
  const { path } = job.workspace;
  if (again || path === undefined) return undefined;
  const beganAlike = (first: Job) => first.workspace.isolation === job.workspace.isolation && first.setup === job.setup;
  return (await listUnfinishedIn(query, path)).find(
    (row) =>
      isDryRun(row) === dryRun &&
      (beganInPlace(row, job) ||
        (beganAlike(JSON.parse(String(row.job))) &&
          (holds(row.job, job) || holds(row.amendedJob, job) || holds(row.writtenJob, written)))),
  );
}

/** The stored job is parsed again, so that a default added by a later release does not count as a change. */
const holds = (stored: string | null, job: Job) => stored !== null && sameJson(parseJob(JSON.parse(stored)), job);

/** Up to schema 9, a job that named no isolation worked in place. The same command must still find such a thread. */
const beganInPlace = ({ writtenJob, amendedJob, job: first }: ThreadRow, job: Job) =>
  writtenJob === null &&
  job.workspace.isolation === "merge" &&
  holds(amendedJob ?? first, { ...job, workspace: { ...job.workspace, isolation: "none" } });

const isDryRun = (row: ThreadRow) => Boolean(settingsOf(row).dryRun);

function jobHasChanged(row: ThreadRow): string {
  const handle = shellWord(row.name ?? row.id);
  const anew = row.name ? "choose another name" : "start anew with --again";
  const choices = hasEnded(row)
    ? `That thread is ${row.status}. Choose another name, or follow it up: longhaul continue ${handle} "a new goal"`
    : `Resume that thread as it is, ${anew}, or give it the changed job: longhaul amend ${handle} JOB`;
  return `The job has changed since "${row.name ?? row.id}" ${row.amendedJob ? "was amended" : "started"}. ${choices}`;
}
