import { randomUUID } from "node:crypto";
import type { AssistantsRepo, Run, RunsRepo } from "@langchain/langgraph-api/storage";
import { insertThread, labelThread } from "../../db/api-threads.js";
import { deleteRun, findRun, GRAPH_ID, listRuns, type QueuedRun } from "../../db/runs.js";
import { findById } from "../../db/threads.js";
import { interrupt, submit } from "../../threads/workers/submit.js";
import { type Backend, paging, readAs, refuse } from "../backend.js";
import { checkRequest } from "../requests.js";
import { followRun, isOver } from "./follow.js";

const NO_ROLLBACK =
  "`rollback` is not supported, as what a run has done outside cannot be taken back. Use `interrupt`.";

function described(run: QueuedRun): Run {
  const { id, thread, assistant, status, strategy, metadata, created_at, updated_at } = run;
  const { stream, checkpoint_id, input, command, context } = run.request;
  const config = {
    configurable: { run_id: id, thread_id: thread, assistant_id: assistant, graph_id: GRAPH_ID, checkpoint_id },
  };
  const kwargs = { input, command: command as Run["kwargs"]["command"], context, config, resumable: true, ...stream };
  return {
    run_id: id,
    thread_id: thread,
    assistant_id: assistant,
    status,
    multitask_strategy: strategy,
    metadata,
    kwargs,
    created_at,
    updated_at,
  };
}

/** `next`, `setStatus` and `publish` belong to LangGraph's own worker loop, which is not used. */
type Used = Omit<RunsRepo, "next" | "setStatus" | "stream"> & { stream: Pick<RunsRepo["stream"], "join"> };

/** @param requestSignal Gives a signal that fires when the client of the current request has gone. */
export function runs(backend: Backend, assistants: AssistantsRepo, requestSignal: () => AbortSignal): Used {
  const { db, graph } = backend;
  const find = async (id: string, thread?: string) => {
    const run = await findRun(db.query, id);
    return thread === undefined || run?.thread === thread ? run : undefined;
  };
  const existing = async (id: string, thread?: string) =>
    (await find(id, thread)) ?? refuse(404, `There is no run ${id}.`);

  const cancel: Used["cancel"] = async (thread, ids, { action }) => {
    if (action === "rollback") refuse(400, NO_ROLLBACK);
    const found = await Promise.all(ids.map((id) => existing(id, thread)));
    await db.transaction((query) => interrupt(query, found));
  };

  /** Returns the state in which the run left its thread. This must not throw, as the response has already begun. */
  const wait = async (id: string) => {
    for await (const _ of followRun(db.query, id, undefined, requestSignal()));
    const run = await find(id);
    if (!run || run.error) return { __error__: { error: "Error", message: run?.error ?? "The run was deleted." } };
    const { values, tasks } = await graph.getState({
      configurable: { thread_id: run.thread, checkpoint_id: run.checkpoint ?? undefined },
    });
    const interrupts = tasks.flatMap((task) => task.interrupts);
    return interrupts.length > 0 ? { ...values, __interrupt__: interrupts } : values;
  };

  return {
    cancel,
    wait,

    /** A run without a thread gets a new thread, which is kept because it records what was done and spent. */
    async put(id, assistantId, kwargs, options) {
      const { threadId, multitaskStrategy: strategy = "enqueue", afterSeconds = 0, metadata = {} } = options;
      if (strategy === "rollback") refuse(400, NO_ROLLBACK);
      const assistant = await assistants.get(assistantId, undefined);
      const row = threadId === undefined ? undefined : await findById(db.query, threadId);
      if (!row && threadId !== undefined && options.ifNotExists !== "create")
        refuse(404, `There is no thread ${threadId}.`);
      const context = { ...Object(assistant.context), ...Object(kwargs.context) };
      const request = await checkRequest(backend, row?.id, { ...kwargs, context });
      const thread = threadId ?? randomUUID();

      const run = await db.transaction(async (query) => {
        await insertThread(query, thread, metadata);
        const queued = await submit(query, {
          id,
          thread,
          assistant: assistantId,
          strategy,
          request,
          metadata,
          waitMs: afterSeconds * 1000,
        });

        await labelThread(query, thread, { assistant_id: assistantId });
        return queued;
      });
      backend.nudge();
      return [described(run)];
    },

    async get(id, thread) {
      const run = await find(id, thread);
      return run ? described(run) : null;
    },

    async search(thread, { status, limit, offset }) {
      const page = readAs(paging, { limit: limit ?? undefined, offset: offset ?? undefined });
      return (await listRuns(db.query, { thread, status: status ?? undefined, ...page })).map(described);
    },

    /** Deletes a run, but keeps the checkpoints that it made. */
    async delete(id, thread) {
      const run = await existing(id, thread);
      if (!isOver(run)) refuse(409, "The run has not ended. Cancel it first.");
      await deleteRun(db.query, run);
      return id;
    },

    join: async (id, thread) => wait((await existing(id, thread)).id),

    stream: {
      async *join(id, thread, { lastEventId, cancelOnDisconnect }) {
        const signal = requestSignal();
        try {
          yield* followRun(db.query, id, Number.parseInt(lastEventId ?? "", 10) || 0, signal);
        } finally {
          if (signal.aborted && cancelOnDisconnect) await cancel(thread, [id], {}, undefined);
        }
      },
    },
  };
}
