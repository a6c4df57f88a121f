import { type CompiledStateGraph, END, type LangGraphRunnableConfig, START, StateGraph } from "@langchain/langgraph";
import { UsageError } from "../base/errors.js";
import { Saver } from "../db/saver.js";
import { compactor } from "../nodes/compactor/compactor.js";
import { compensator } from "../nodes/compensator/compensator.js";
import { delegate } from "../nodes/delegate/delegate.js";
import { executor } from "../nodes/executor/executor.js";
import { human } from "../nodes/human/human.js";
import { planner } from "../nodes/planner/planner.js";
import { reporter } from "../nodes/reporter/reporter.js";
import { catchUp } from "../nodes/shared/recovery.js";
import { tools } from "../nodes/tools/tools.js";
import { verifier } from "../nodes/verifier/verifier.js";
import { currentMilestone } from "../plan/plan.js";
import { InputAnnotation, STATE_VERSION, type State, StateAnnotation, type Turn } from "../state.js";
import { guarded, type Node } from "./guard.js";
import { leased, runOf } from "./leased.js";
import { fromHuman, fromReporter, fromStart, type NodeName, route } from "./routes.js";
import type { Services } from "./run.js";

/** Hands a node its run, and stamps the state with its version in the first superstep. */
const bind = (node: Node) => async (state: State, config: LangGraphRunnableConfig) => {
  if (state.version > STATE_VERSION) throw new UsageError("A newer Longhaul saved this thread. Upgrade to resume it.");
  const run = runOf(config);
  // The checkpoint that this node starts from is on disk before it does anything.
  await run.transcript.flush();
  run.job = state.job;
  run.head = state.window.head;
  run.milestone = currentMilestone(state.plan)?.id ?? "";
  run.telemetry.enter(String(config.metadata?.langgraph_node), state);
  await catchUp(state, run);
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

const WORK = ["planner", "executor", "tools", "delegate", "verifier", "compactor"] as const;
/** Any node can be stopped or cancelled. */
const ASIDE = ["compensator", "reporter"] as const;

export function assembleGraph(services: Services): LonghaulGraph {
  const graph = new StateGraph({ state: StateAnnotation, input: InputAnnotation })
    .addNode("planner", bind(guarded(planner)))
    .addNode("executor", bind(guarded(executor)))
    .addNode("tools", bind(guarded(tools, { changesFiles: true })))
    .addNode("delegate", bind(guarded(delegate)))
    .addNode("verifier", bind(guarded(verifier, { changesFiles: true })))
    .addNode("compactor", bind(guarded(compactor)))
    .addNode("compensator", bind(guarded(compensator, { runsWhenStopped: true })))
    .addNode("human", bind(human))
    .addNode("reporter", bind(reporter))
    .addConditionalEdges(START, fromStart, ["planner", "human"])
    .addConditionalEdges("planner", route, ["planner", "verifier", "compactor", "human", ...ASIDE])
    .addConditionalEdges("executor", route, ["tools", "compactor", ...ASIDE])
    .addConditionalEdges("tools", route, [...WORK, "human", ...ASIDE])
    .addConditionalEdges("delegate", route, ["delegate", "tools", ...ASIDE])
    .addConditionalEdges("verifier", route, ["executor", "verifier", "compactor", "planner", "human", ...ASIDE])
    .addConditionalEdges("compactor", route, ["executor", "verifier", "planner", ...ASIDE])
    .addConditionalEdges("compensator", route, [...WORK, "human", ...ASIDE])
    .addConditionalEdges("human", fromHuman, [...WORK, "human", ...ASIDE])
    .addConditionalEdges("reporter", fromReporter, ["human", END])
    .compile({
      checkpointer: new Saver(services.db, ({ turn }) => (turn as Turn | undefined)?.point),
      name: "longhaul",
    });
  // Carried by the graph because LangGraph's server passes neither. Budgets, not a count of supersteps, end a run.
  return leased(graph, services).withConfig({ durability: "sync", recursionLimit: Number.MAX_SAFE_INTEGER } as object);
}
