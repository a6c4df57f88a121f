import { setTimeout as sleep } from "node:timers/promises";
import { UsageError } from "../../base/errors.js";
import { hasCommit } from "../../checkout/repository/commits.js";
import { sections } from "../../context/prompts/shared.js";
import type { ThreadRow } from "../../db/threads.js";
import { findThread, hasEnded } from "../../db/threads.js";
import { isOnlyAPart, settingsOf } from "../../job/settings.js";
import type { ThreadStatus } from "../../status/describe.js";
import type { Thread } from "../../status/read.js";
import { openThread, statusOf } from "../../status/read.js";
import { withThoseBefore } from "../commit/commit.js";
import type { Talk } from "./comments.js";
import { obey, post, postNeeds, postOutOfBudget } from "./comments.js";
import { describeUpdate, titleOf } from "./describe.js";
import { beginFollowUp, startOf, withFollowUps } from "./follow-ups.js";
import { remembered } from "./once.js";
import { branchOnOrigin, publishPull } from "./publish.js";
import type { ForgeSite } from "./site.js";
import { harmless } from "./text.js";
import { NotPushed, readWork } from "./work.js";

/* One pass over a thread with an issue or a pull request: read the commands, run the thread, publish the result. */

export interface Tending {
  /** Whether to follow up reviews, CI failures and changes to the base branch. */
  watches: boolean;
  everyMs: number;
  /** Runs a thread if it can make progress, and returns its status. */
  run(row: ThreadRow): Promise<ThreadStatus>;
}

export interface Tended {
  /** The status of the first thread, or of its latest follow-up. */
  status: ThreadStatus;
  /** Why complete work was not pushed, or only as a draft. */
  refused?: string;
  /** Whether nothing is left to do, because the pull request is merged or closed, or there will be none. */
  isOver: boolean;
}

export async function tend(site: ForgeSite, id: string, tending: Tending): Promise<Tended> {
  const { services, forge } = site;
  const first = await openThread(
    services,
    settingsOf(await findThread(services.db.query, id)).forge?.followUp?.of ?? id,
  );
  const [root = first] = await withThoseBefore(services, first);
  const branch = branchOnOrigin(root.row);
  const { forge: link } = settingsOf(root.row);
  if (link && link.repository.toLowerCase() !== forge.repository.toLowerCase())
    throw new UsageError(`The thread belongs to ${link.repository}, and origin is now ${forge.repository}.`);

  for (;;) {
    let pull = await forge.pullFrom(branch);
    const row = (await withFollowUps(services.db.query, first.row)).at(-1) as ThreadRow;
    const withPull = (status: ThreadStatus) => ({ ...status, ...(pull && { pull_request: pull.url }) });
    if (pull && pull.state !== "open")
      return { status: withPull(await statusOf(services, first.row.id)), isOver: true };
    const talk = () => ({
      site,
      places: [link?.issue?.number, pull?.number].flatMap((place) => place ?? []),
      after: link?.issue?.lastComment ?? 0,
    });

    const status = await runAndListen(talk(), row, tending);
    const thread = await openThread(services, row.id);
    if (status.status !== "complete" && status.status !== "cancelled") {
      if (talk().places.length > 0) await postStop(talk(), thread, status);
      return { status: withPull(status), isOver: false };
    }
    const wantsPull = status.status === "complete" && (pull !== undefined || link?.base !== undefined);
    const { refused, whyDraft }: HandedOver = wantsPull ? await handOver(talk(), thread) : {};
    if (wantsPull && !pull) pull = await forge.pullFrom(branch);
    if (!pull) return { status, refused, isOver: true };
    if (!tending.watches || !(await beginFollowUp(talk(), first, pull, branch)))
      return { status: withPull(status), refused: pull.isDraft ? whyDraft : undefined, isOver: false };
  }
}

/** Commands are read before the run, and while it lasts. */
async function runAndListen(talk: Talk, row: ThreadRow, { run, everyMs }: Tending): Promise<ThreadStatus> {
  const { site } = talk;
  await obey(talk, row.id);
  const { startAt, forge } = settingsOf(row);
  if (startAt && !hasEnded(row) && !(await hasCommit(site.repository.git, startAt))) {
    for (const branch of [forge?.base, forge?.followUp?.branch]) if (branch) await site.origin.tipOf(branch);
    if (forge?.followUp) await startOf(site, forge.followUp.parents);
  }
  const ended = new AbortController();
  const listening = (async () => {
    // A forge error must not stop the work. The next pass of `tend` reports it.
    while (await sleep(everyMs, true, { signal: ended.signal }).catch(() => false))
      await obey(talk, row.id).catch(() => {});
  })();
  return run(await findThread(site.services.db.query, row.id)).finally(() => {
    ended.abort();
    return listening;
  });
}

/** Posts why the thread stopped. Machine and provider problems go only to the owner's terminal and hook. */
async function postStop(talk: Talk, thread: Thread, status: ThreadStatus): Promise<void> {
  if (status.status === "halted" && status.spent.tokens > 0 && !isOnlyAPart(settingsOf(thread.row).shares))
    await postOutOfBudget(talk, thread, status);
  else await postNeeds(talk, thread, status);
}

interface HandedOver {
  refused?: string;
  whyDraft?: string;
}

/** Publishes complete work. A comment reports the result, unless a new pull request already shows it. */
function handOver(talk: Talk, thread: Thread): Promise<HandedOver> {
  const { site } = talk;
  const { row, state } = thread;
  const key = `${row.id}:${state.files?.verified}`;
  const tell = async (text: string) => talk.places.length > 0 && post(talk, key, site.redact(state.job, text));
  return remembered(site.services.db.query, `${site.key}:handed:${key}`, async () => {
    const { followUp } = settingsOf(row).forge ?? {};
    try {
      const work = await readWork(site.services, thread);
      const isMerge = followUp?.parents.length === 2;
      if (work.paths.length === 0 && !isMerge) {
        await tell(sections("**Longhaul changed nothing.**", await describeUpdate(site.services, work)));
        return followUp ? {} : { refused: "The work changes no file." };
      }
      await publishPull(site, work);
      if (followUp)
        await tell(
          sections(`**Longhaul pushed a commit:** ${titleOf(thread)}`, await describeUpdate(site.services, work)),
        );
      return work.status.status === "complete"
        ? {}
        : { whyDraft: `The pull request is a draft. ${work.status.reason}` };
    } catch (error) {
      if (!(error instanceof NotPushed)) throw error;
      await tell(`**Longhaul's work passed its checks, and was not pushed.** ${harmless(error.message)}`);
      return { refused: error.message };
    }
  });
}
