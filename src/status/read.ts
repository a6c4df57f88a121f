import { UsageError } from "../base/errors.js";
import { isProven } from "../checks/proof.js";
import { readHead } from "../db/head.js";
import { readDecisions } from "../db/inbox.js";
import { readSpent } from "../db/spend.js";
import { findThread, type ThreadRow } from "../db/threads.js";
import { INITIAL } from "../initial-state.js";
import type { Settings } from "../job/settings.js";
import { describeOutage } from "../model-calls/outage.js";
import type { Services } from "../run/context.js";
import { upgradeTurn } from "../run/turn.js";
import { answerable, covers, upgradeWaiting, type Waiting } from "../run/waiting.js";
import type { State, Status } from "../state.js";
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
  const job = values.job ?? JSON.parse(row.job ?? "null");
  if (!job) return undefined;
  const state: State = { ...INITIAL, messages: [], ...values, job };
  return {
    row,
    checkpoint,
    state: { ...state, turn: upgradeTurn(state.turn), waiting: state.waiting.map(upgradeWaiting) },
  };
}

export async function openThread(services: Reader, reference: string): Promise<Thread> {
  const row = await findThread(services.db.query, reference);
  const thread = await loadThread(services, row);
  if (!thread) throw new UsageError(`Thread ${row.id} has no checkpoint in this database.`);
  return thread;
}

export const statusOf = async (services: Reader, reference: string): Promise<ThreadStatus> =>
  readStatus(services, await openThread(services, reference));

export const undecided = (waiting: Waiting[], decisions: Decision[]): Waiting[] =>
  waiting.filter((entry) => !decisions.some((decision) => covers(decision, entry)));

/** The decisions that have been filed on what is waiting, and that no run has acted on yet. */
export async function standingDecisions(
  { db }: Pick<Reader, "db">,
  { row, state, checkpoint }: Thread,
): Promise<Decision[]> {
  const ids = answerable(state.waiting).map(({ id }) => id);
  return (await readDecisions(db.query, row.id, ids, checkpoint)).map((json) => JSON.parse(json));
}

/**
 * A thread's real status. State cannot know that its process died, that a person has decided, or that it was edited.
 */
export async function readStatus(services: Reader, thread: Thread): Promise<ThreadStatus> {
  const { row, state } = thread;
  const { query } = services.db;
  const waiting = undecided(answerable(state.waiting), await standingDecisions(services, thread));
  const settings: Settings = JSON.parse(row.settings);
  const described = describeState(services.home, row, { ...state, waiting }, settings, await readSpent(query, row.id));
  const instead = (status: Status, reason: string) => ({
    ...described,
    status,
    reason,
    waiting: [],
    wake_at: undefined,
  });

  const crashed = (reason: string) => ({ ...instead("paused", reason), crashed: true });

  if (state.status === "cancelled" || (state.status === "complete" && (await isProven(query, row.id, state))))
    return described;
  if (row.live && state.status !== "sleeping") {
    const { outage } = settings;
    return outage ? { ...instead("running", describeOutage(outage)), outage } : instead("running", "");
  }
  if (row.queued === "running") return crashed("Its worker has died. The next one will take it over.");
  if (row.queued && state.status !== "sleeping") return instead("running", "It is waiting for a worker.");
  if (state.status === "complete")
    return instead(
      "paused",
      "Its state says that it is complete, but no record shows that its final checks passed. Resume it to go on.",
    );
  if (state.status === "sleeping" && row.hold) return instead("paused", "It was paused while it slept.");
  if (state.waiting.length === 0)
    return crashed("The process that ran it died. Resume it to go on from its last checkpoint.");
  return waiting.length === 0 ? instead("paused", "The decision is recorded.") : described;
}
