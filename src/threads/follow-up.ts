import { randomUUID } from "node:crypto";
import { realpath } from "node:fs/promises";
import { UsageError } from "../base/errors.js";
import { inPlace } from "../checkout/location.js";
import { inheritRules } from "../checkout/storage.js";
import { pin } from "../db/checkpoints.js";
import { assertFolderFree } from "../db/folders.js";
import {
  createThread,
  findById,
  findByName,
  listUnfinishedWithJob,
  lockCreation,
  type ThreadRow,
} from "../db/threads.js";
import { withIsolationChosen } from "../job/isolation.js";
import { JobError, parseJob } from "../job/parse.js";
import type { Job, JobInput } from "../job/schema.js";
import { budgetOf, type Settings, settingsOf } from "../job/settings.js";
import type { Services } from "../run/context.js";
import { openThread, readStatus, type Thread } from "../status/read.js";
import { afterLettingGo } from "./letting-go.js";
import { idFor } from "./names.js";
import { checkJob } from "./preflight.js";
import { type SettingChanges, settingsFor } from "./settings.js";

export interface FollowUp extends SettingChanges {
  /** Builds the new job from the inherited job, which has no milestones, final checks or deadline. */
  job(inherited: Job): JobInput;
  name?: string;
  /** An idempotency key. The same follow-up with the same key is created only once, even after it has ended. */
  key?: string;
  dryRun?: boolean;
}

/**
 * Creates the thread that follows up a finished thread, or returns an identical follow-up that is still unfinished. The
 * new thread's first node inherits what was learned: see nodes/shared/inheritance.ts.
 */
export async function createFollowUp(services: Services, reference: string, followUp: FollowUp): Promise<ThreadRow> {
  const earlier = await openThread(services, (await afterLettingGo(services, reference)).id);
  const { status, thread: id } = await readStatus(services, earlier);
  if (status !== "complete" && status !== "cancelled")
    throw new UsageError(`The thread is ${status}, and only a finished one is followed up. Amend its job instead.`, {
      onCommandLine: "longhaul amend --help",
    });
  const job = jobAfter(earlier, followUp);
  const json = JSON.stringify(job);
  const dryRun = Boolean(followUp.dryRun || settingsOf(earlier.row).dryRun);
  const isThisOne = (row: ThreadRow) =>
    row.job === json && settingsOf(row).follows?.thread === id && settingsOf(row).dryRun === dryRun;

  const { name } = followUp;
  const newId = idFor([id, json, name], followUp.key);
  const row = await services.db.transaction(async (query) => {
    await lockCreation(query);
    const found =
      name === undefined
        ? (await listUnfinishedWithJob(query, earlier.row.root, json)).find(isThisOne)
        : await findByName(query, name);
    const begun = found ?? (await findById(query, newId));
    if (begun) return begun;
    checkJob(job, services);
    const settings = settingsFor(job, { ...inheritedSettings(earlier), dryRun }, services, followUp);
    const folder = inPlace(job);
    if (folder) await assertFolderFree(query, "", await realpath(folder));
    await pin(query, id, earlier.checkpoint);
    return createThread(query, name, json, JSON.stringify(settings), { root: earlier.row.root, id: newId });
  });
  if (!isThisOne(row)) throw new UsageError(`The name "${name}" is taken.`);
  if (row.status === null && job.workspace.path === undefined) await inheritRules(services.home, id, row.id);
  return row;
}

function jobAfter({ row, state }: Thread, followUp: FollowUp): Job {
  const { milestones: _milestones, ...earlier } = parseJob(state.job);
  const { deadline: _deadline, ...budget } = budgetOf(earlier, settingsOf(row));
  const job = withIsolationChosen(parseJob(followUp.job({ ...earlier, done_when: [], budget })));
  const { path, isolation } = earlier.workspace;
  if (job.workspace.path !== path || (isolation === "copy" && job.workspace.isolation !== "copy"))
    throw new JobError([{ path: ["workspace"], message: "a follow-up goes on where its thread's work is" }]);
  return job;
}

/** A follow-up inherits the owner's choices and what was learned about the models, but none of the progress. */
function inheritedSettings({ row, checkpoint }: Thread): Settings {
  const { model, prices, yes, environment, project, keyScope, windows, outputLimits, withoutVision } = settingsOf(row);
  return {
    ...{ model, prices, yes, environment, project, keyScope, windows, outputLimits, withoutVision },
    follows: { thread: row.id, checkpoint },
    actionScope: randomUUID(),
  };
}
