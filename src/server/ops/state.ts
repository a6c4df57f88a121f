import type { StateSnapshot } from "@langchain/langgraph";
import type { RunnableConfig, ThreadsStateRepo } from "@langchain/langgraph-api/storage";
import { showFiles } from "../../attempts/files/open.js";
import { unfinishedRuns } from "../../db/runs.js";
import { LEASE_KEY } from "../../db/saver.js";
import { Run } from "../../graph/run.js";
import { type Backend, paging, readAs, refuse } from "../backend.js";
import { checkEdit, stateOf } from "../requests.js";

export function threadState(backend: Backend, mustExist: (thread: string) => Promise<unknown>): ThreadsStateRepo {
  const { db, graph } = backend;
  /** The graph has no subgraphs, so a thread and a checkpoint id identify a state. */
  const configurableOf = async ({ configurable }: RunnableConfig) => {
    const thread_id = String(configurable?.thread_id);
    await mustExist(thread_id);
    const checkpoint_id = configurable?.checkpoint_id ? String(configurable.checkpoint_id) : undefined;
    return { thread_id, checkpoint_ns: "", checkpoint_id };
  };

  return {
    async get(config) {
      const configurable = await configurableOf(config);
      const snapshot = await graph.getState({ configurable });
      return configurable.checkpoint_id && !snapshot.createdAt
        ? refuse(404, "The thread has no such checkpoint.")
        : snapshot;
    },

    async list(config, { limit, before, metadata }) {
      const page: StateSnapshot[] = [];
      const options = {
        limit: readAs(paging, { limit }).limit,
        before: typeof before === "string" ? { configurable: { checkpoint_id: before } } : before,
        filter: metadata,
      };
      for await (const snapshot of graph.getStateHistory({ configurable: await configurableOf(config) }, options))
        page.push(snapshot);
      return page;
    },

    async post(config, values, asNode) {
      const configurable = await configurableOf(config);
      const { thread_id, checkpoint_id } = configurable;
      if (asNode && !Object.hasOwn(graph.nodes, asNode)) refuse(422, `The graph has no node "${asNode}".`);
      if ((await unfinishedRuns(db.query, thread_id)).length > 0)
        refuse(409, "The thread is running. Cancel its run first.");
      const run = await Run.open(backend, thread_id);
      try {
        const state =
          (await stateOf(backend, thread_id, checkpoint_id)) ??
          refuse(409, "The thread has not started at that point.");
        const edit = checkEdit(values, state);
        // Whatever node is named, what runs next follows from state. Only `human` has an edge to every node.
        const saved = await graph.updateState(
          { configurable: { ...configurable, [LEASE_KEY]: run.lease.number } },
          edit,
          "human",
        );
        const context = run.contextFor(state);
        await context.record({ type: "state_edited", channels: Object.keys(edit).join(", ") });
        await showFiles({ ...state, ...edit }, context);
        return { checkpoint: { ...configurable, checkpoint_id: saved.configurable?.checkpoint_id } };
      } finally {
        await run.close();
      }
    },

    bulk: async () => refuse(400, "A thread cannot be made from supersteps. Start it with a run, or copy one."),
  };
}
