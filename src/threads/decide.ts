import { UsageError } from "../base/errors.js";
import { canonicalJson, listSome } from "../base/text.js";
import { FolderSecrets } from "../checkout/secrets/folder-secrets.js";
import type { Query } from "../db/database.js";
import { requestWorker } from "../db/due.js";
import { fileDecision, findDecision, postSteering, setHold } from "../db/inbox.js";
import { assertNoChild } from "../db/threads.js";
import { redactor } from "../models/secrets.js";
import type { Services } from "../run/context.js";
import { answerable, type Waiting } from "../run/waiting.js";
import type { State } from "../state.js";
import {
  type Decision,
  decisionSchema,
  MAX_NOTE_CHARS,
  oneByOne,
  problemWith,
  takingDecision,
} from "../status/decisions.js";
import type { ThreadStatus } from "../status/describe.js";
import { openNeeds, openThread, type Reader, readState, readStatus, statusOf, type Thread } from "../status/read.js";

/* What the owner can tell a thread from any process: decisions, notes and pauses. Nothing here loads the graph. */

/**
 * A list of ids decides exactly those actions, and none that arrived later. Without an `id`, a decision covers
 * everything that is waiting, which is either one request or one batch of actions.
 */
export type DecisionInput = Omit<Decision, "id" | "at" | "each"> & { id?: string | string[] };

/** Workers wait this long after a decision, so that the process which made it can resume the thread itself. */
export const RESUME_GRACE_MS = 1000;

const keyOf = ({ decision, text, args, except = [], each }: Decision) =>
  canonicalJson({ decision, text, args, except, each });
const agree = (a: Decision, b: Decision) => keyOf(a) === keyOf(b);

/** Files a decision in the inbox of the thread or its child. A repeat is harmless, and a conflicting one is refused. */
export async function decide(services: Services, reference: string, input: DecisionInput): Promise<ThreadStatus> {
  const thread = await openThread(services, reference);
  const { row, state } = thread;
  const { waiting: open } = await openNeeds(services, thread);
  const listed = Array.isArray(input.id) ? input.id : batchOfChild(open, input);
  if (listed?.length === 0) throw new UsageError("The list of ids is empty.");
  const decision = readDecision(services, thread, open, { ...input, id: [input.id].flat()[0] });
  if (listed && (listed.length > 1 || decision.except)) return decideListed(services, thread, open, listed, decision);
  const { id } = decision;

  let standing = open.some((entry) => entry.id === id) ? undefined : await findDecision(services.db.query, row.id, id);
  if (!standing) {
    const problem = problemWith(open, decision);
    if (problem)
      throw new UsageError(problem + (open[0]?.kind === "stopped" ? ` The thread is ${state.status}: resume it.` : ""));
    if (decision.args)
      await checkEdit(services, state, open.find((entry) => entry.id === id) as Waiting, decision.args);
    standing = await services.db.transaction((query) => file(query, thread, open, decision));
  }
  const earlier: Decision = JSON.parse(standing);
  if (!agree(earlier, decision)) throw new UsageError(`${id} has already been decided: ${earlier.decision}.`);
  return statusOf(services, row.id);
}

/** Limits a batch decision to one child's actions, since its siblings may have added theirs after the owner looked. */
function batchOfChild(open: Waiting[], { id, except, args }: DecisionInput): string[] | undefined {
  const child = open.find((entry) => entry.id === id)?.thread;
  return child && except && !args ? open.filter(({ thread }) => thread === child).map((entry) => entry.id) : undefined;
}

/** Decides all the listed actions or none. Each must still be waiting, or must already have this same decision. */
async function decideListed(services: Services, thread: Thread, open: Waiting[], ids: string[], decision: Decision) {
  const { row, checkpoint } = thread;
  const { except = [], ...given } = decision;
  if (given.args) throw new UsageError("An edit changes one action. Name it by its id.");
  if (except.length > 0 && given.decision !== "approve") throw new UsageError("Exceptions go with approving actions.");
  await services.db.transaction(async (query) => {
    await requestWorker(query, row.parent ?? row.id, RESUME_GRACE_MS);
    for (const id of new Set([...ids, ...except])) {
      const own: Decision = { ...given, id, decision: except.includes(id) ? "reject" : given.decision };
      const entry = open.find((each) => each.id === id);
      const earlier = entry ? undefined : await findDecision(query, row.id, id);
      const problem = earlier ? undefined : problemWith(open, own);
      if (problem) throw new UsageError(problem);
      const [inbox, head] = entry?.thread ? [entry.thread, ""] : [row.id, checkpoint];
      const standing: Decision = JSON.parse(
        earlier ?? (await fileDecision(query, inbox, head, id, JSON.stringify(own))),
      );
      if (!agree(standing, own)) throw new UsageError(`${id} has already been decided: ${standing.decision}.`);
    }
  });
  return statusOf(services, row.id);
}

function readDecision(
  services: Services,
  { row, state }: Thread,
  open: Waiting[],
  input: DecisionInput & { id?: string },
): Decision {
  const fitting = open[0]?.thread ? takingDecision(open, input.decision) : open;
  const id = input.id ?? (fitting[0] ?? open[0] ?? answerable(state.waiting)[0])?.id;
  if (id === undefined) throw new UsageError("Nothing is waiting.", { onCommandLine: `longhaul status ${row.id}` });
  if (input.id === undefined && fitting.length > 1 && fitting.some(({ kind }) => kind !== "action"))
    throw new UsageError(
      `Several items are waiting. Name one of ${listSome(
        fitting.map((entry) => entry.id),
        20,
      )}.`,
    );
  if (input.args === null) throw new UsageError("An edit must be a set of keys, and this one is null.");
  const parsed = decisionSchema.safeParse({
    ...input,
    id,
    text: input.text && withoutSecrets(input.text, state, services),
    except: input.except ?? (input.id === undefined && fitting.length > 1 ? [] : undefined),
    at: new Date().toISOString(),
  });
  if (parsed.success) return parsed.data;
  throw new UsageError(
    `The decision has a missing or invalid field, or its text is over ${MAX_NOTE_CHARS} characters.`,
  );
}

async function checkEdit(services: Services, state: State, entry: Waiting, edit: Record<string, unknown>) {
  // The tools' code is loaded only for an edit, so that other decisions start sooner.
  const { problemWithEdit } = await import("./edited-decisions.js");
  const childs = entry.thread && (await readState(services.db.query, entry.thread));
  const misfit = problemWithEdit(services, childs || state, entry, edit);
  if (misfit) throw new UsageError(misfit);
}

/** Returns the decision in force for the id. A child's entries are decided one by one, so later ones stay undecided. */
async function file(query: Query, { row, checkpoint }: Thread, open: Waiting[], decision: Decision): Promise<string> {
  await requestWorker(query, row.parent ?? row.id, RESUME_GRACE_MS);
  if (!open[0]?.thread) return fileDecision(query, row.id, checkpoint, decision.id, JSON.stringify(decision));
  for (const { entry, decision: own } of oneByOne(open, decision)) {
    const earlier: Decision = JSON.parse(
      await fileDecision(query, String(entry.thread), "", entry.id, JSON.stringify(own)),
    );
    if (!agree(earlier, own)) throw new UsageError(`${entry.id} has already been decided: ${earlier.decision}.`);
  }
  return JSON.stringify(decision);
}

export async function steer(services: Services, reference: string, text: string): Promise<ThreadStatus> {
  if (!text.trim() || text.length > MAX_NOTE_CHARS)
    throw new UsageError(`A note has 1 to ${MAX_NOTE_CHARS} characters.`);
  const { row, state } = await openUnfinished(services, reference);
  await postSteering(services.db.query, row.id, withoutSecrets(text, state, services));
  return statusOf(services, row.id);
}

export async function pause(services: Services, reference: string): Promise<ThreadStatus> {
  const { row } = await openUnfinished(services, reference);
  assertNoChild(row);
  await setHold(services.db.query, row.id, "pause");
  return statusOf(services, row.id);
}

export async function openUnfinished(reader: Reader, reference: string): Promise<Thread> {
  const thread = await openThread(reader, reference);
  const { status } = await readStatus(reader, thread);
  if (status === "complete" || status === "cancelled") throw new UsageError(`The thread is ${status}.`);
  return thread;
}

const withoutSecrets = (text: string, { job }: State, { env }: Pick<Services, "env">): string =>
  new FolderSecrets(job.workspace).redact(redactor(job, env)(text));
