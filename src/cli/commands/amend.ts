import { UsageError } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import { readJobFile } from "../../job/file.js";
import type { Job } from "../../job/schema.js";
import { describeJobChange } from "../../plan/job-changes.js";
import { nextText } from "../../status/next.js";
import { openThread } from "../../status/read.js";
import * as threads from "../../threads/amend.js";
import { jobInForce } from "../../threads/job-in-force.js";
import type { SettingChanges } from "../../threads/settings.js";
import { confirmAtTerminal } from "../confirm.js";
import { threadOrLatest, withDatabase } from "../connect.js";
import { assertGoesWithFile, type JobFlags, withFlags, withGoalFile, withVars } from "../job-flags.js";
import { type JsonOption, print, printText, say, whoAmI } from "../output.js";
import { statusText } from "../views/status.js";

type AmendFlags = JobFlags & JsonOption & Pick<SettingChanges, "model" | "price" | "yes"> & { dryRun?: boolean };

export async function amend(thread: string, file: string | undefined, typed: AmendFlags): Promise<void> {
  const flags = await withGoalFile(typed);
  const { json: _json, dryRun: _dryRun, sandbox, ...given } = flags;
  if (file === undefined && sandbox !== false && Object.keys(given).length === 0)
    throw new UsageError("Give a job file, or flags that say what is to change. See: longhaul amend --help");
  if (file !== undefined) assertGoesWithFile(flags);
  const written = file === undefined ? undefined : await readJobFile(file, flags.var);
  const change = (job: Job, proposed: Job) =>
    withFlags(job, written ? flags : withVars(flags), flags.check ? withDecidingChecks(proposed) : proposed);
  const { model, price, yes } = flags;
  const amendment = { written, change, model, price, yes, by: whoAmI() };

  await withDatabase(async (services) => {
    const preview = await threads.amend(services, thread, { ...amendment, dryRun: true });
    if (flags.dryRun) return print(flags, preview, describe(preview));
    (flags.json ? say : printText)(describe(preview));
    if (preview.changes.length > 0) await confirmAtTerminal("Amend the job?");
    const amended = await threads.amend(services, thread, { ...amendment, version: preview.version });
    const next = amended.status === "needs_human" ? statusText(amended) : nextText(amended);
    print(flags, amended, amended.changes.length > 0 ? `\nAmended.\n\n${next}` : `\n${next}`);
  }).catch((error) => Promise.reject(written ? written.locate(error) : error));
}

function describe({ thread, changes, kept, to_be_put_back: putBack }: threads.Amended): string {
  const blocks = [
    changes.length > 0 ? changes.map(describeJobChange).join("\n") : "The job is like that already.",
    kept.length > 0 &&
      [
        "These stay in force, as the file does not take them away by name:",
        ...kept.map(({ key, value }) => `  ${key}: ${value}`),
        `To take one away, write cost: none, hide: [] or review: false, or edit what this prints: longhaul job ${thread}`,
      ].join("\n"),
    putBack.length > 0 &&
      `The model has changed files that are now protected. When it goes on, they go back to yours: ${listSome(putBack, 50)}`,
  ];
  return blocks.filter(Boolean).join("\n\n");
}

/** Without `done_when`, the last milestone's checks decide. A new final check adds to them. */
function withDecidingChecks(job: Job): Job {
  const last = job.milestones?.at(-1);
  return job.done_when.length > 0 || !last || last.for_each ? job : { ...job, done_when: last.checks };
}

export async function job(thread: string | undefined, flags: JsonOption): Promise<void> {
  const inForce = await withDatabase(async (services) =>
    jobInForce(await openThread(services, await threadOrLatest(services, thread))),
  );
  print(flags, inForce, inForce.text.replace(/\n$/, ""));
}
