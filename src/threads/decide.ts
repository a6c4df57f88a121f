import { UsageError } from "../base/errors.js";
import { canonicalJson } from "../base/text.js";
import { requestWorker } from "../db/due.js";
import { fileDecision, postSteering, readDecisions, setHold } from "../db/inbox.js";
import { redactor } from "../models/secrets.js";
import type { Services } from "../run/context.js";
import { answerable } from "../run/waiting.js";
import { type Decision, decisionSchema, MAX_NOTE_CHARS, problemWith } from "../status/decisions.js";
import type { ThreadStatus } from "../status/describe.js";
import {
  openThread,
  type Reader,
  readStatus,
  standingDecisions,
  statusOf,
  type Thread,
  undecided,
} from "../status/read.js";

/* What the owner can tell a thread from any process: decisions, notes and pauses. Nothing here loads the graph. */

/** Without an `id`, a decision covers all that waits: one thing, or one batch of actions. */
export type DecisionInput = Omit<Decision, "id" | "at"> & { id?: string };

/** Workers wait this long after a decision, so that the process which made it can resume the thread itself. */
const RESUME_GRACE_MS = 1000;

const decisionKey = ({ decision, text, args, except = [] }: Decision) =>
  canonicalJson({ decision, text, args, except });

/** Puts a decision in the thread's inbox. The same one twice is harmless, and a different one is refused. */
export async function decide(services: Services, reference: string, input: DecisionInput): Promise<ThreadStatus> {
  const thread = await openThread(services, reference);
  const { row, state, checkpoint } = thread;
  const { query } = services.db;
  const waiting = answerable(state.waiting);
  const open = undecided(waiting, await standingDecisions(services, thread));
  const id = input.id ?? (open[0] ?? waiting[0])?.id;
  if (id === undefined) throw new UsageError(`Nothing is waiting. See: longhaul status ${row.id}`);
  if (input.args === null) throw new UsageError("An edit must be a set of keys, and this one is null.");
  const parsed = decisionSchema.safeParse({
    ...input,
    id,
    text: input.text && redactor(state.job, services.env)(input.text),
    except: input.except ?? (input.id === undefined && open.length > 1 ? [] : undefined),
    at: new Date().toISOString(),
  });
  if (!parsed.success)
    throw new UsageError(
      `The decision has a missing or invalid field, or its text is over ${MAX_NOTE_CHARS} characters.`,
    );
  const decision = parsed.data;

  let [standing] = open.some((entry) => entry.id === id) ? [] : await readDecisions(query, row.id, [id]);
  if (!standing) {
    const problem = problemWith(open, decision);
    if (problem)
      throw new UsageError(problem + (open[0]?.kind === "stopped" ? ` The thread is ${state.status}: resume it.` : ""));
    const entry = open.find((each) => each.id === id);
    // The tools' code is loaded only for an edit, so that other decisions start sooner.
    const misfit =
      entry &&
      decision.args &&
      (await import("./edited-decisions.js")).problemWithEdit(services, state, entry, decision.args);
    if (misfit) throw new UsageError(misfit);
    standing = await services.db.transaction(async (query) => {
      await requestWorker(query, row.id, RESUME_GRACE_MS);
      return fileDecision(query, row.id, checkpoint, id, JSON.stringify(decision));
    });
  }
  const earlier: Decision = JSON.parse(standing);
  if (decisionKey(earlier) !== decisionKey(decision))
    throw new UsageError(`${id} has already been decided: ${earlier.decision}.`);
  return statusOf(services, row.id);
}

export async function steer(services: Services, reference: string, text: string): Promise<ThreadStatus> {
  if (!text.trim() || text.length > MAX_NOTE_CHARS)
    throw new UsageError(`A note has 1 to ${MAX_NOTE_CHARS} characters.`);
  const { row, state } = await openUnfinished(services, reference);
  await postSteering(services.db.query, row.id, redactor(state.job, services.env)(text));
  return statusOf(services, row.id);
}

export async function pause(services: Services, reference: string): Promise<ThreadStatus> {
  const { row } = await openUnfinished(services, reference);
  await setHold(services.db.query, row.id, "pause");
  return statusOf(services, row.id);
}

export async function openUnfinished(reader: Reader, reference: string): Promise<Thread> {
  const thread = await openThread(reader, reference);
  const { status } = await readStatus(reader, thread);
  if (status === "complete" || status === "cancelled") throw new UsageError(`The thread is ${status}.`);
  return thread;
}
