import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseChannel, StateSnapshot } from "@langchain/langgraph";
import { isProven } from "../checks/verify.js";
import { readDecisions } from "../db/inbox.js";
import { readSpent } from "../db/spend.js";
import { findThread, type ThreadRow } from "../db/threads.js";
import { logUnowned } from "../db/transcript.js";
import type { Services } from "../graph/run.js";
import type { Settings } from "../job/settings.js";
import { describeOutage } from "../model-calls/retries.js";
import type { State, Status } from "../state.js";
import { answerable, type Decision, undecided } from "./decisions.js";
import { describeState, type ThreadStatus } from "./describe.js";
import { notify } from "./notify.js";

/** All that it takes to read a thread. */
export interface Reader extends Services {
  graph: { getState(config: RunnableConfig): Promise<StateSnapshot>; channels: Record<string, BaseChannel> };
}

/** A thread at its head. */
export interface Thread {
  row: ThreadRow;
  state: State;
  checkpoint: string;
}

/** Undefined for a thread of which nothing is known, as when another checkpointer holds its state. */
export async function loadThread({ graph }: Reader, row: ThreadRow): Promise<Thread | undefined> {
  const { values, config } = await graph.getState({ configurable: { thread_id: row.id } });
  if (values.job) return { row, state: values, checkpoint: config.configurable?.checkpoint_id };
  if (!row.job) return undefined;
  // It was cut off before its first checkpoint.
  const blank = Object.entries(graph.channels).flatMap(([key, channel]) =>
    channel.isAvailable() ? [[key, channel.get()]] : [],
  );
  return { row, state: { ...Object.fromEntries(blank), job: JSON.parse(row.job) }, checkpoint: "" };
}

/** The decisions that have been filed on what is waiting, and that no run has acted on yet. */
export async function standingDecisions({ db }: Services, { row, state, checkpoint }: Thread): Promise<Decision[]> {
  const ids = answerable(state.waiting).map(({ id }) => id);
  return (await readDecisions(db.query, row.id, ids, checkpoint)).map((json) => JSON.parse(json));
}

/** A thread as it really is. State cannot know that its owner died, that a person has decided, or that it was edited. */
export async function readStatus(services: Services, thread: Thread): Promise<ThreadStatus> {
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
    return instead("paused", "Its state says that it is done, but no checks bear that out.");
  if (state.status === "sleeping" && row.hold) return instead("paused", "It was paused while it slept.");
  if (state.waiting.length === 0) return crashed("The process that ran it ended without a word.");
  return waiting.length === 0 ? instead("paused", "The decision is recorded.") : described;
}

/** Tells the owner's hook of a stop. By now the lease is free and the checkpoint saved, so the hook can act on it. */
export async function announceStop(reader: Reader, id: string): Promise<void> {
  const thread = await loadThread(reader, await findThread(reader.db.query, id));
  if (!thread?.state.job.notify || thread.state.status === "running") return;
  await notify(reader, thread.state.job, await readStatus(reader, thread), "stop", (event) =>
    logUnowned(reader.db.query, id, event),
  );
}
