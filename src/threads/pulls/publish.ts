import { BusyError } from "../../base/errors.js";
import { clip, digest } from "../../base/text.js";
import { branchName } from "../../checkout/branches/branch.js";
import type { ThreadRow } from "../../db/threads.js";
import { logUnowned } from "../../db/transcript.js";
import type { Event } from "../../events/events.js";
import { wordEvent } from "../../events/events.js";
import type { Pull } from "../../forge/forge.js";
import { settingsOf } from "../../job/settings.js";
import { notify } from "../../status/notify.js";
import { describePull, titleOf } from "./describe.js";
import { once, remembered } from "./once.js";
import { pushWork } from "./push.js";
import type { ForgeSite } from "./site.js";
import { findBase } from "./site.js";
import { hasMark, MOST_CHARS, marked } from "./text.js";
import type { Work } from "./work.js";
import { NotPushed } from "./work.js";

export interface PullRequest {
  thread: string;
  number: number;
  url: string;
  state: Pull["state"];
  branch: string;
  draft: boolean;
  /** Whether this call has added a commit. */
  pushed: boolean;
}

/** Names the branch on origin for a thread and its follow-ups. Any machine can derive the name for an issue. */
export function branchOnOrigin(first: ThreadRow): string {
  const { issue, followUp } = settingsOf(first).forge ?? {};
  return followUp?.branch ?? (issue ? branchForIssue(issue.number) : branchName(first));
}

export const branchForIssue = (number: number): string => `longhaul/issue-${number}`;

/** Pushes the work, and opens or updates its pull request. A repeated call changes nothing. */
export async function publishPull(
  site: ForgeSite,
  work: Work,
  { draft = false, byOwner = false } = {},
): Promise<PullRequest> {
  const { services, forge } = site;
  const { threads, last, status } = work;
  const first = threads[0].row;
  const { forge: link, origin, dryRun } = settingsOf(first);
  const branch = branchOnOrigin(first);
  const isComplete = status.status === "complete";
  const result = ({ number, url, state, isDraft }: Pull, pushed = false) => ({
    thread: last.row.id,
    number,
    url,
    state,
    branch,
    draft: isDraft,
    pushed,
  });

  if (dryRun) throw new NotPushed("It was a dry run, so nothing is pushed.");
  if (last.row.live) throw new BusyError("The thread is running. Pause it first.", last.row.id);
  const known = await forge.pullFrom(branch);
  if (known && known.state !== "open") return result(known);
  if (known && !known.isDraft && !isComplete)
    throw new NotPushed(`Unfinished work can only be a draft, and ${known.url} is none. ${status.reason}`);
  if (link?.followUp && !isComplete) throw new NotPushed("A follow-up is pushed only when it is complete.");
  if (work.paths.length === 0 && !link?.followUp)
    throw new NotPushed("The work changes no file, so there is nothing to push.");

  const base = known?.base ?? link?.base ?? (await findBase(site, origin?.branches?.[0], work.start)).branch;
  const { commit, isNew } = await pushWork(site, work, branch, byOwner);
  const redact = (text: string) => site.redact(last.state.job, text);
  const body = sealed(redact(await describePull(services, work)));
  const pull =
    known ??
    (await once(services.db.query, `${site.key}:pull:${branch}`, {
      make: () =>
        forge.openPull({ head: branch, base, title: redact(titleOf(threads[0])), body, draft: draft || !isComplete }),
      find: () => forge.pullFrom(branch),
    }));
  if (!link?.followUp && isUntouched(pull.body) && sealOf(pull.body) !== sealOf(body))
    await forge.setPullText(pull.number, body);
  await remembered(services.db.query, `${site.key}:told:${commit}`, async () => {
    const record = (event: Event) => logUnowned(services.db.query, last.row.id, event);
    const event = { type: "pushed" as const, commit, url: pull.url };
    await record(event);
    site.tell(wordEvent(event).text);
    await notify(services.env, last.state.job, { ...status, pull_request: pull.url }, "pull_request", record);
    return true;
  });
  return result(pull, isNew);
}

/* A description begins with its own digest, so that Longhaul can detect a person's edit and leave it in place. */

const digestOf = (text: string) => digest(text.replaceAll("\r\n", "\n").trim());
const sealed = (text: string) => marked(digestOf(clip(text, MOST_CHARS)), text);
const sealOf = (body: string) => body.split(/\r?\n/, 1).join();
const isUntouched = (body: string) => hasMark(body, digestOf(body.slice(sealOf(body).length)));
