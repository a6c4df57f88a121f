import { type CompiledStateGraph, END, START, StateGraph } from "@langchain/langgraph";
import { Saver } from "../db/saver.js";
import { compactor } from "../nodes/compactor/compactor.js";
import { compensator } from "../nodes/compensator/compensator.js";
import { delegate } from "../nodes/delegate/delegate.js";
import { executor } from "../nodes/executor/executor.js";
import { human } from "../nodes/human/human.js";
import { planner } from "../nodes/planner/planner.js";
import { reporter } from "../nodes/reporter/reporter.js";
import { reviewer } from "../nodes/reviewer/reviewer.js";
import { tools } from "../nodes/tools/tools.js";
import { verifier } from "../nodes/verifier/verifier.js";
import type { Services } from "../run/context.js";
import type { Turn } from "../run/turn.js";
import { InputAnnotation, type State, StateAnnotation } from "../state.js";
import { graphNode } from "./guard.js";
import { leased } from "./leased.js";
import { fromHuman, fromReporter, fromStart, type NodeName, route } from "./routes.js";

export type LonghaulGraph = CompiledStateGraph<
  State,
  typeof StateAnnotation.Update,
  NodeName | typeof START,
  typeof InputAnnotation,
  typeof StateAnnotation.spec
>;

const WORK = ["planner", "executor", "tools", "delegate", "verifier", "reviewer", "compactor"] as const;
/** Every node has an edge to these, as any node can be stopped or cancelled, or have to ask about the files. */
const ASIDE = ["human", "compensator", "reporter"] as const;

export function assembleGraph(services: Services): LonghaulGraph {
  const graph = new StateGraph({ state: StateAnnotation, input: InputAnnotation })
    .addNode("planner", graphNode(planner))
    .addNode("executor", graphNode(executor))
    .addNode("tools", graphNode(tools, { changesFiles: true }))
    .addNode("delegate", graphNode(delegate))
    .addNode("verifier", graphNode(verifier, { changesFiles: true }))
    .addNode("reviewer", graphNode(reviewer))
    .addNode("compactor", graphNode(compactor))
    .addNode("compensator", graphNode(compensator, { runsWhenStopped: true }))
    .addNode("human", graphNode(human, { unguarded: true }))
    .addNode("reporter", graphNode(reporter, { unguarded: true }))
    .addConditionalEdges(START, fromStart, ["planner", "human"])
    .addConditionalEdges("planner", route, ["planner", "executor", "verifier", "compactor", ...ASIDE])
    .addConditionalEdges("executor", route, ["tools", "planner", "compactor", ...ASIDE])
    .addConditionalEdges("tools", route, [...WORK, ...ASIDE])
    .addConditionalEdges("delegate", route, ["delegate", "tools", ...ASIDE])
    .addConditionalEdges("verifier", route, ["executor", "verifier", "reviewer", "compactor", "planner", ...ASIDE])
    .addConditionalEdges("reviewer", route, ["reviewer", "verifier", "planner", "compactor", ...ASIDE])
    .addConditionalEdges("compactor", route, ["executor", "verifier", "planner", ...ASIDE])
    .addConditionalEdges("compensator", route, [...WORK, ...ASIDE])
    .addConditionalEdges("human", fromHuman, [...WORK, ...ASIDE])
    .addConditionalEdges("reporter", fromReporter, ["human", END])
    .compile({
      checkpointer: new Saver(services.db, ({ turn }) => (turn as Turn | undefined)?.point),
      name: "longhaul",
    });
  // The graph carries both settings, because LangGraph's server passes neither. Budgets, not a count of supersteps, end
  // a run.
  return leased(graph, services).withConfig({ durability: "sync", recursionLimit: Number.MAX_SAFE_INTEGER } as object);
}
