import { CompiledStateGraph, isCommand, isGraphDrained, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { type BaseCheckpointSaver, uuid6 } from "@langchain/langgraph-checkpoint";
import { UsageError } from "../base/errors.js";
import { BACKGROUND_SAVE_KEY, LEASE_KEY } from "../db/saver.js";
import type { Services } from "../run/context.js";
import { announceFailure, announceStop } from "../status/notify.js";
import type { DriveChild } from "./child-runs.js";
import { parseInput } from "./input.js";
import { Run } from "./run.js";

/** The key in `configurable` under which nodes find their run. A driver that has opened one passes it here. */
export const RUN_KEY = "__longhaul_run";

export function runOf(config: LangGraphRunnableConfig): Run {
  const run = config.configurable?.[RUN_KEY];
  if (!(run instanceof Run)) throw new Error("This node was called outside a Longhaul graph.");
  return run;
}

/**
 * Makes every `invoke`, `stream` and `streamEvents` call on a graph hold the thread's lease until the call ends. All
 * three go through `_streamIterator`. A subclass overrides it, because a wrapper would be lost in `withConfig`.
 */
export function leased<Graph extends object>(graph: Graph, services: Services, driveChild: DriveChild<Run>): Graph {
  class LeasedGraph extends CompiledStateGraph<unknown, unknown> {
    override async *_streamIterator(input: unknown, options: LangGraphRunnableConfig = {}) {
      const { thread_id: thread, [RUN_KEY]: given } = options.configurable ?? {};
      if (!thread) throw new UsageError('A Longhaul graph needs "thread_id" in "configurable".');
      const admitted = parseInput(input, services.tools);
      const run = given instanceof Run ? given : await Run.open(services, String(thread));
      run.children.driveChild = driveChild;
      try {
        try {
          const configurable = { ...options.configurable, [RUN_KEY]: run, [LEASE_KEY]: run.lease.number };
          if (isCommand(input) && input.resume !== undefined && typeof this.checkpointer === "object") {
            Object.assign(configurable, await forkIfPast(this.checkpointer, configurable));
          }
          yield* super._streamIterator(admitted as null, {
            ...options,
            configurable: { ...configurable, [BACKGROUND_SAVE_KEY]: run.backgroundSave() },
          });
        } finally {
          await run.transcript.flush().finally(() => run !== given && run.close());
        }
        if (run === given) return;
        // The state is read through the graph, as a host such as `langgraphjs dev` may have given it another
        // checkpointer.
        const { values, config } = await this.getState({ configurable: { thread_id: thread } });
        if (values.job)
          await announceStop(services, run.row.id, { state: values, checkpoint: config.configurable?.checkpoint_id });
      } catch (error) {
        if (run !== given && !isGraphDrained(error)) await announceFailure(services, run.lastKnown, error);
        throw error;
      }
    }
  }
  return Object.setPrototypeOf(graph, LeasedGraph.prototype);
}

/**
 * A past checkpoint keeps the answer that it was given, and LangGraph would deliver that answer instead of the new one.
 * This function copies the checkpoint to the head without it, and returns the config that starts from the copy.
 */
async function forkIfPast(saver: BaseCheckpointSaver, configurable: Record<string, unknown>) {
  if (!configurable.checkpoint_id) return {};
  const past = await saver.getTuple({ configurable });
  const head = await saver.getTuple({ configurable: { thread_id: configurable.thread_id } });
  if (!past?.metadata || past.checkpoint.id === head?.checkpoint.id) return {};
  const copy = { ...past.checkpoint, id: uuid6(-1), ts: new Date().toISOString() };
  await saver.put({ configurable }, copy, { ...past.metadata, source: "fork", step: past.metadata.step + 1 }, {});
  return { checkpoint_id: undefined, checkpoint_map: undefined };
}
