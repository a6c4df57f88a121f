import { realpath } from "node:fs/promises";
import { UsageError } from "../base/errors.js";
import { inPlace } from "../checkout/location.js";
import { isProven } from "../checks/proof.js";
import { hasNewNote } from "../context/steering.js";
import { readChildren } from "../db/children.js";
import type { Query } from "../db/database.js";
import { folderHolder } from "../db/folders.js";
import { readHead } from "../db/head.js";
import { readDecisions } from "../db/inbox.js";
import { readSpent, readSpentAndReserved } from "../db/spend.js";
import { findThread, type ThreadRow } from "../db/threads.js";
import { INITIAL } from "../initial-state.js";
import { settingsOf } from "../job/settings.js";
import { describeOutage } from "../model-calls/outage.js";
import type { Services } from "../run/context.js";
import { answerable, stopIn, undecided } from "../run/waiting.js";
import type { State } from "../state.js";
import { MIGRATION } from "../state-migration.js";
import type { Status } from "../state-types.js";
import { describeChild, matchRows, needsOf, type Seen } from "./children.js";
import type { Decision } from "./decisions.js";
import { describeState, type ThreadStatus } from "./describe.js";

/** All that it takes to read a thread. */
export type Reader = Pick<Services, "db" | "home">;

/** A thread at its head. Its state lacks `messages`. */
export interface Thread {
  row: ThreadRow;
  state: State;
  checkpoint: string;
}

/** Undefined for a thread of which nothing is known, as when another checkpointer holds its state. */
export async function loadThread({ db }: Pick<Reader, "db">, row: ThreadRow): Promise<Thread | undefined> {
  const { checkpoint, values } = await readHead(db.query, row.id);
  // A thread that was cut off before its first checkpoint has its job only in its row.
  const job = JSON.parse(row.amendedJob ?? "null") ?? values.job ?? JSON.parse(row.job ?? "null");
  if (!job) return undefined;
  const state = stateFrom({ ...values, job });
  const { granted } = settingsOf(row);
  if (!granted) return { row, checkpoint, state };
  // Few threads have grants, and the glob libraries that apply them would slow every `status`.
  const { withGrants } = await import("../plan/grants.js");
  return { row, checkpoint, state: { ...state, job: withGrants(job, state.plan, granted) } };
}

/** The state at a checkpoint, by default the head, without `messages`. Undefined if there is no such checkpoint. */
export async function readState(query: Query, thread: string, checkpoint?: string): Promise<State | undefined> {
  const { values } = await readHead(query, thread, checkpoint);
  return values.job ? stateFrom(values) : undefined;
}

/** Fills in the channels that a checkpoint lacks, and brings the others to today's shape. */
export function stateFrom(values: Record<string, unknown>): State {
  const state = { ...INITIAL, messages: [], ...values } as unknown as State;
  const { turn, waiting, delivery } = MIGRATION;
  return { ...state, turn: turn(state.turn), waiting: waiting(state.waiting), delivery: delivery(state.delivery) };
}

export async function openThread(services: Reader, reference: string): Promise<Thread> {
  const row = await findThread(services.db.query, reference);
  const thread = await loadThread(services, row);
  if (!thread) throw new UsageError(`Thread ${row.id} has no checkpoint in this database.`);
  return thread;
}

export const statusOf = async (services: Reader, reference: string): Promise<ThreadStatus> =>
  readStatus(services, await openThread(services, reference));

/** The decisions that have been filed on what is waiting, and that no run has acted on yet. */
export async function standingDecisions(
  { db }: Pick<Reader, "db">,
  { row, state, checkpoint }: Thread,
): Promise<Decision[]> {
  const ids = answerable(state.waiting).map(({ id }) => id);
  if (!state.waiting[0]?.thread)
    return (await readDecisions(db.query, row.id, ids, checkpoint)).map((json) => JSON.parse(json));
  // A child's decisions are in its own inbox. Its parent need only go on.
  const open = new Set(needsOf(await lookAtChildren(db.query, row.id, state)).map(({ id }) => id));
  return ids.filter((id) => !open.has(id)).map((id) => ({ id, decision: "continue" }));
}

export async function lookAtChildren(query: Query, parent: string, { children }: State): Promise<Seen[]> {
  return children.open.length > 0 ? matchRows(children.open, await readChildren(query, parent), Date.now()) : [];
}

/** What can be decided now: the thread's own needs or, if it has none, its children's. They can be while it runs. */
export async function openNeeds(services: Pick<Reader, "db">, thread: Thread) {
  const { row, state } = thread;
  const children = await lookAtChildren(services.db.query, row.id, state);
  const own = answerable(state.waiting).filter((entry) => !entry.thread);
  const waiting = own.length > 0 ? undecided(own, await standingDecisions(services, thread)) : needsOf(children);
  return { waiting, children };
}

/**
 * A thread's real status. State cannot know that its process died, that a person has decided, or that it was edited.
 */
export async function readStatus(services: Reader, thread: Thread): Promise<ThreadStatus> {
  const { row, state } = thread;
  const { query } = services.db;
  const { waiting, children } = await openNeeds(services, thread);
  const settings = settingsOf(row);
  const [spent, reserved] = row.live ? await readSpentAndReserved(query, row.id) : [await readSpent(query, row.id)];
  const described = {
    ...describeState(services.home, row, { ...state, waiting }, settings, spent, reserved),
    ...(children.length > 0 && { children: children.map(describeChild) }),
  };
  const instead = (status: Status, reason: string) => ({
    ...described,
    status,
    reason,
    waiting: described.waiting.filter((entry) => entry.thread),
    wake_at: undefined,
    summary: undefined,
  });

  const crashed = (reason: string) => ({ ...instead("paused", reason), crashed: true });

  const proven = state.status === "complete" && (await isProven(query, row.id, state));
  if (state.status === "cancelled" || (proven && !(await hasNewNote(query, row.id, state)))) return described;
  if (row.retired && !stopIn(state.waiting)?.final)
    return instead("cancelled", "Its parent has given up this try at its item.");
  if (row.live && state.status !== "sleeping") {
    const { outage } = settings;
    return outage ? { ...instead("running", describeOutage(outage)), outage } : instead("running", "");
  }
  if (row.queued === "running") return crashed("Its worker has died. The next one will take it over.");
  if (row.queued && state.status !== "sleeping") return instead("running", await whyQueued(query, thread));
  if (proven) return instead("paused", "Your note came as it finished. Resume it, and the model reads the note first.");
  if (state.status === "complete")
    return instead(
      "paused",
      "Its state says that it is complete, but no record shows that its final checks passed. Resume it to go on.",
    );
  if (state.status === "sleeping" && row.hold) return instead("paused", "It was paused while it slept.");
  if (state.waiting.length === 0)
    return crashed("The process that ran it died. Resume it to go on from its last checkpoint.");
  if (waiting.length === 0) return instead("paused", "The decision is recorded.");
  return waiting[0]?.id === settings.answeredByAmendment ? instead("paused", "The job has been amended.") : described;
}

async function whyQueued(query: Query, { row, state }: Thread): Promise<string> {
  const folder = inPlace(state.job);
  const other = folder && (await folderHolder(query, row.id, await realpath(folder).catch(() => folder)));
  return other
    ? `It is waiting for thread ${other.id}, which is working in ${other.path}.`
    : "It is waiting for a worker.";
}
