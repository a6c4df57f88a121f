import { type CompiledStateGraph, END, type LangGraphRunnableConfig, START, StateGraph } from "@langchain/langgraph";
import { UsageError } from "../base/errors.js";
import { Saver } from "../db/saver.js";
import { guarded, type Node } from "../engine/guard.js";
import type { Services } from "../engine/run.js";
import { compactor } from "../nodes/compactor.js";
import { executor } from "../nodes/executor.js";
import { human } from "../nodes/human.js";
import { planner } from "../nodes/planner.js";
import { reporter } from "../nodes/reporter.js";
import { tools } from "../nodes/tools.js";
import { verifier } from "../nodes/verifier.js";
import { InputAnnotation, STATE_VERSION, type State, StateAnnotation } from "../state.js";
import { owned, runOf } from "./owned.js";
import { fromHuman, fromReporter, fromStart, type NodeName, route } from "./routes.js";

/** Hands a node its run, and stamps the state with its version in the first superstep. */
const bind = (node: Node) => async (state: State, config: LangGraphRunnableConfig) => {
  if (state.version > STATE_VERSION) throw new UsageError("A newer Longhaul saved this thread. Upgrade to resume it.");
  const run = runOf(config);
  run.job = state.job;
  const update = await node(state, run);
  if (state.version > 0) return update;
  return { ...update, version: STATE_VERSION, heard: state.messages.findLast(({ type }) => type === "human")?.id };
};

export type LonghaulGraph = CompiledStateGraph<
  State,
  typeof StateAnnotation.Update,
  NodeName | typeof START,
  typeof InputAnnotation,
  typeof StateAnnotation.spec
>;

export function assembleGraph(services: Services): LonghaulGraph {
  const graph = new StateGraph({ state: StateAnnotation, input: InputAnnotation })
    .addNode("planner", bind(guarded(planner)))
    .addNode("executor", bind(guarded(executor)))
    .addNode("tools", bind(guarded(tools, { changesFiles: true })))
    .addNode("verifier", bind(guarded(verifier, { changesFiles: true })))
    .addNode("compactor", bind(guarded(compactor)))
    .addNode("human", bind(human))
    .addNode("reporter", bind(reporter))
    .addConditionalEdges(START, fromStart, ["planner", "human"])
    .addConditionalEdges("planner", route, ["planner", "verifier", "compactor", "human", "reporter"])
    .addConditionalEdges("executor", route, ["tools", "compactor", "reporter"])
    .addConditionalEdges("tools", route, ["tools", "executor", "verifier", "compactor", "planner", "human", "reporter"])
    .addConditionalEdges("verifier", route, ["executor", "verifier", "compactor", "planner", "human", "reporter"])
    .addConditionalEdges("compactor", route, ["executor", "verifier", "planner", "reporter"])
    .addConditionalEdges("human", fromHuman, [
      "human",
      "planner",
      "executor",
      "tools",
      "verifier",
      "compactor",
      "reporter",
    ])
    .addConditionalEdges("reporter", fromReporter, ["human", END])
    .compile({ checkpointer: new Saver(services.db), name: "longhaul" });
  // Carried by the graph because LangGraph's server passes neither. Budgets, not a count of supersteps, end a run.
  return owned(graph, services).withConfig({ durability: "sync", recursionLimit: Number.MAX_SAFE_INTEGER } as object);
}
