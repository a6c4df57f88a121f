import { UsageError } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import { readJobFile } from "../../job/file.js";
import type { Job } from "../../job/schema.js";
import { describeJobChange } from "../../plan/job-changes.js";
import { decidingMilestone, doneWhen, patternsOf, trustedPatterns } from "../../plan/plan.js";
import type { State } from "../../state.js";
import * as threads from "../../threads/amend.js";
import type { SettingChanges } from "../../threads/settings.js";
import { withDatabase } from "../connect.js";
import { assertGoesWithFile, type JobFlags, withFlags, withVars } from "../job-flags.js";
import { type JsonOption, print, whoAmI } from "../output.js";
import { nextText, statusText } from "../views/status.js";

type AmendFlags = JobFlags & JsonOption & Pick<SettingChanges, "model" | "price" | "yes">;

export async function amend(thread: string, file: string | undefined, flags: AmendFlags): Promise<void> {
  const { json: _json, ...given } = flags;
  if (file === undefined && Object.keys(given).length === 0)
    throw new UsageError("Give a job file, or flags that say what is to change. See: longhaul amend --help");
  if (file !== undefined) assertGoesWithFile(flags);
  const written = file === undefined ? undefined : await readJobFile(file, flags.var);
  const job = (state: State) =>
    written ? withFlags(written.job, flags) : withFlags(withWhatFlagsAddTo(state, flags), withVars(flags));
  const { model, price, yes, budget } = flags;
  const amended = await withDatabase((services) =>
    threads.amend(services, thread, { job, model, price, yes, budget, by: whoAmI() }),
  ).catch((error) => Promise.reject(written ? written.locate(error) : error));

  const { changes, to_be_put_back: putBack } = amended;
  const hasLostCostLimit = amended.budget.cost === undefined && changes.some(({ key }) => key === "budget.cost");
  const blocks = [
    changes.length > 0 ? `Amended.\n${changes.map(describeJobChange).join("\n")}` : "The job is like that already.",
    hasLostCostLimit && `Its cost now has no limit. To set one: longhaul amend ${amended.thread} --budget cost=AMOUNT`,
    putBack.length > 0 &&
      `The model has changed files that are now protected. When it goes on, they go back to yours: ${listSome(putBack, 50)}`,
    amended.status === "needs_human" ? statusText(amended) : nextText(amended),
  ];
  print(flags, amended, blocks.filter(Boolean).join("\n\n"));
}

/** A flag adds to what is in force. Where that is the plan's, it becomes the job's, or the flag would replace it. */
function withWhatFlagsAddTo({ job, plan }: State, flags: JobFlags): Job {
  const last = decidingMilestone(plan);
  const deciding = doneWhen(job, plan).length > 0 || last?.for_each ? doneWhen(job, plan) : (last?.checks ?? []);
  const workspace = {
    ...job.workspace,
    ...(flags.protect && { protect: patternsOf(job, plan).protect }),
    ...(flags.trust && { trust: trustedPatterns(job, plan) }),
  };
  return { ...job, workspace, ...(flags.check && { done_when: deciding }) };
}
