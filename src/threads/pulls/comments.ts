import { UsageError } from "../../base/errors.js";
import { digest, oneLine } from "../../base/text.js";
import { bullets, sections } from "../../context/prompts/shared.js";
import { setHold } from "../../db/inbox.js";
import { readEvents } from "../../db/log.js";
import { hasEnded } from "../../db/threads.js";
import type { Comment } from "../../forge/forge.js";
import type { ThreadStatus, WaitingStatus } from "../../status/describe.js";
import type { Thread } from "../../status/read.js";
import { openThread, readStatus } from "../../status/read.js";
import { decide, openUnfinished, steer } from "../decide.js";
import { once, remembered } from "./once.js";
import type { ForgeSite } from "./site.js";
import { asShown, harmless, hasMark, MOST_CHARS, marked, quoted, verbatim } from "./text.js";

/* Posts what a thread waits for on an issue or a pull request, and acts on the commands in people's replies. */

/** The issue and pull request where a thread is discussed. Longhaul reads all `places`, and writes to the last. */
export interface Talk {
  site: ForgeSite;
  places: number[];
  /** Comments with an id up to this one are older than the thread. */
  after: number;
}

/** Writes a comment once, and returns its id. */
export function post({ site, places }: Talk, key: string, text: string): Promise<number> {
  const { forge, services } = site;
  const place = Number(places.at(-1));
  return once(services.db.query, `${site.key}:comment:${place}:${key}`, {
    make: async (mark) => (await forge.addComment(place, marked(mark, text))).id,
    find: async (mark) => (await forge.comments(place)).find(({ body }) => hasMark(body, mark))?.id,
  });
}

export async function readComments({ site, places, after }: Talk): Promise<Comment[]> {
  const all = await Promise.all(places.map((place) => site.forge.comments(place)));
  return all
    .flat()
    .filter(({ id, body }) => id > after && !hasMark(body))
    .sort((a, b) => a.id - b.id);
}

/** A posted request for a decision: its comment, and the entries that a later command decides. */
interface Posting {
  comment: number;
  entries: WaitingStatus[];
  /** Whether the text was too long for a comment, so that no reader has seen all that they would approve. */
  isCut: boolean;
}

const REASON_CHARS = 500;

const REPLIES: Partial<Record<WaitingStatus["kind"], string>> = {
  question: "Reply with `/longhaul answer TEXT`.",
  stuck:
    "Reply with `/longhaul answer TEXT` to give a hint, with `/longhaul approve` to have it try again, or with `/longhaul cancel`.",
  in_doubt: "This is settled in a terminal, with `longhaul resolve`.",
};

/** Posts what the thread waits for, unless it has been posted already. */
export async function postNeeds(
  talk: Talk,
  { row, state }: Thread,
  status: ThreadStatus,
): Promise<Posting | undefined> {
  const [first] = status.waiting;
  if (!first || first.kind === "stopped") return undefined;
  const entries = first.kind === "action" ? status.waiting.filter(({ kind }) => kind === "action") : [first];
  const shown = entries.map(({ kind, text, tool, args, warning }) =>
    kind === "action" ? sections(`${tool} ${JSON.stringify(args, null, 2)}`, warning) : text,
  );
  const redact = (text: string) => talk.site.redact(state.job, text);
  const whole = verbatim(redact(shown.join("\n\n")));
  const saysMore = shown.join().trim() !== status.reason || status.reason.length > REASON_CHARS;
  const isCut = whole.length > MOST_CHARS - 10_000;
  const reply =
    REPLIES[first.kind] ??
    `Reply with \`/longhaul approve\`${entries.length > 1 ? ` for all ${entries.length}` : ""}, or with \`/longhaul reject WHY\`.`;
  const text = sections(
    `**Longhaul needs a decision.** ${harmless(oneLine(redact(status.reason), REASON_CHARS))}`,
    first.kind === "stuck" && redact(await whatWasTried(talk, row.id)),
    isCut
      ? `It is too long for a comment. See it, and approve it, with \`longhaul status ${row.id.slice(0, 8)}\`.`
      : saysMore && whole,
    `${reply} Only people with write access count, and a reply is read when Longhaul next looks.`,
  );
  const key = `${row.id}:${digest([entries.map(({ id }) => id), shown])}`;
  return { comment: await post(talk, key, text), entries, isCut };
}

export async function postOutOfBudget(talk: Talk, { row, state }: Thread, status: ThreadStatus): Promise<void> {
  const text = sections("**Longhaul ran out of budget before this was done.**", await whatWasTried(talk, row.id));
  await post(talk, `${row.id}:halted:${status.steps}`, talk.site.redact(state.job, text));
}

async function whatWasTried({ site }: Talk, thread: string): Promise<string> {
  const setbacks = await readEvents(site.services.db.query, thread, "setback", 10);
  const lines = [...new Set(setbacks.map(({ text }) => harmless(oneLine(text, 300))))];
  // The last line ends the list. Without it, Markdown would treat a following block as part of the list.
  return lines.length > 0 ? `What was tried:\n\n${bullets(lines)}\n\nNothing of it has been pushed.` : "";
}

/** A command must start its comment, so that a quoted or mentioned command is ignored. */
export function readCommand(body: string): { verb: string; text: string } | undefined {
  const [, verb, text = ""] = /^\/longhaul(?:\s+|$)([a-z]*)[.!:,]?(.*)$/is.exec(asShown(body)) ?? [];
  // A reply by mail ends in a quotation of the comment that it answers.
  return verb === undefined
    ? undefined
    : {
        verb: verb.toLowerCase(),
        text: text
          .split(/^(?:On .* wrote:|>)/m, 1)
          .join()
          .trim(),
      };
}

/** Acts on each new command by a person with write access. */
export async function obey(talk: Talk, id: string): Promise<void> {
  const { services, forge, key } = talk.site;
  for (const comment of await readComments(talk)) {
    const command = readCommand(comment.body);
    if (!command) continue;
    await remembered(services.db.query, `${key}:command:${comment.id}`, async () => {
      if (!(await forge.canWrite(comment.author))) return false;
      try {
        await carryOut(talk, await openThread(services, id), comment, command);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        await post(
          talk,
          `refused:${comment.id}`,
          `${quoted(comment.body, 200)}\n\nThis changed nothing. ${harmless(error.message)}`,
        );
        return false;
      }
      return true;
    });
  }
}

async function carryOut(
  talk: Talk,
  thread: Thread,
  comment: Comment,
  { verb, text: given }: { verb: string; text: string },
) {
  const { services, forge } = talk.site;
  const { id } = thread.row;
  const text = talk.site.redact(thread.state.job, given);
  if (hasEnded(thread.row))
    throw new UsageError(
      `The thread is ${thread.row.status}. To ask for a change to a pull request that is being watched, write a plain comment or a review.`,
    );
  if (verb === "steer") await steer(services, id, text);
  else if (verb === "cancel") await setHold(services.db.query, (await openUnfinished(services, id)).row.id, "cancel");
  else if (verb === "approve" || verb === "reject" || verb === "answer") {
    const posting = await postNeeds(talk, thread, await readStatus(services, thread));
    if (!posting) throw new UsageError("Nothing waits for a decision now.");
    if (posting.comment > comment.id) throw new UsageError("What waits has changed since you wrote it.");
    if (verb === "approve" && posting.isCut) throw new UsageError("What waits was not shown here in full.");
    // Text after `approve` may be a condition or an exception, which the approval would ignore.
    if (verb === "approve" && text)
      throw new UsageError(
        "`/longhaul approve` takes nothing after it, and approves all that was posted. To refuse a part, reject it and say why.",
      );
    const [{ kind }] = posting.entries as [WaitingStatus];
    if (kind === "question" && verb !== "answer") throw new UsageError(REPLIES.question);
    if (verb === "reject" && !text) throw new UsageError("Say why, as in `/longhaul reject WHY`.");
    const ids = posting.entries.map((entry) => entry.id);
    await decide(services, id, {
      id: ids,
      decision: verb,
      text: text || undefined,
      by: `${comment.author}, in a comment`,
    });
  } else throw new UsageError("The commands are approve, reject WHY, answer TEXT, steer TEXT and cancel.");
  // The command has already taken effect, so a failed acknowledgement is ignored.
  await forge.acknowledge(comment.id).catch(() => {});
}
