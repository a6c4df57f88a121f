import { UsageError } from "../base/errors.js";
import { canonicalJson } from "../base/text.js";
import { callWorker } from "../db/due.js";
import { fileDecision, readDecisions } from "../db/inbox.js";
import { redactor } from "../models/secrets.js";
import {
  answerable,
  type Decision,
  decisionSchema,
  MAX_NOTE_CHARS,
  problemWith,
  undecided,
} from "../status/decisions.js";
import { standingDecisions, type Thread } from "../status/read.js";
import type { ThreadServices } from "./services.js";

/** Without an `id`, a decision covers all that waits: one thing, or one batch of actions. */
export type DecisionInput = Omit<Decision, "id" | "at"> & { id?: string };

/** A process that decides and then resumes the thread itself is not to be overtaken by a worker. */
const RESUME_GRACE_MS = 1000;

const gist = ({ decision, text, args, except = [] }: Decision) => canonicalJson({ decision, text, args, except });

/** Puts a decision in the thread's inbox. The same one twice is harmless, and a different one is refused. */
export async function recordDecision(services: ThreadServices, thread: Thread, input: DecisionInput): Promise<void> {
  const { row, state, checkpoint } = thread;
  const { query } = services.db;
  const waiting = answerable(state.waiting);
  const open = undecided(waiting, await standingDecisions(services, thread));
  const id = input.id ?? (open[0] ?? waiting[0])?.id;
  if (id === undefined) throw new UsageError(`Nothing is waiting. See: longhaul status ${row.id}`);
  const parsed = decisionSchema.safeParse({
    ...input,
    id,
    text: input.text && redactor(state.job, services.env)(input.text),
    except: input.except ?? (input.id === undefined && open.length > 1 ? [] : undefined),
    at: new Date().toISOString(),
  });
  if (!parsed.success) throw new UsageError(`That is no decision, or its text is over ${MAX_NOTE_CHARS} characters.`);
  const decision = parsed.data;

  let [standing] = open.some((entry) => entry.id === id) ? [] : await readDecisions(query, row.id, [id]);
  if (!standing) {
    const problem = problemWith(open, decision);
    if (problem)
      throw new UsageError(problem + (open[0]?.kind === "stopped" ? ` The thread is ${state.status}: resume it.` : ""));
    standing = await services.db.transaction(async (query) => {
      await callWorker(query, row.id, RESUME_GRACE_MS);
      return fileDecision(query, row.id, checkpoint, id, JSON.stringify(decision));
    });
  }
  const earlier: Decision = JSON.parse(standing);
  if (gist(earlier) !== gist(decision)) throw new UsageError(`${id} has already been decided: ${earlier.decision}.`);
}
