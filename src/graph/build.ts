import { type CompiledStateGraph, END, START, StateGraph } from "@langchain/langgraph";
import { Saver } from "../db/saver.js";
import { compactor } from "../nodes/compactor.js";
import { compensator } from "../nodes/compensator.js";
import { dispatcher } from "../nodes/dispatcher.js";
import { executor } from "../nodes/executor.js";
import { human } from "../nodes/human/human.js";
import { planner } from "../nodes/planner/planner.js";
import { reporter } from "../nodes/reporter.js";
import { reviewer } from "../nodes/reviewer.js";
import { verifier } from "../nodes/verifier/verifier.js";
import type { Services } from "../run/context.js";
import type { Turn } from "../run/turn.js";
import { InputAnnotation, type State, StateAnnotation } from "../state.js";
import { type Driver, drive } from "./drive.js";
import { graphNode } from "./guard.js";
import { leased } from "./leased.js";
import { fromHuman, fromReporter, fromStart, type NodeName, route } from "./routes.js";
import type { Run } from "./run.js";

export type LonghaulGraph = CompiledStateGraph<
  State,
  typeof StateAnnotation.Update,
  NodeName | typeof START,
  typeof InputAnnotation,
  typeof StateAnnotation.spec
>;

const WORK = ["planner", "executor", "tools", "delegate", "verifier", "reviewer", "compactor", "dispatcher"] as const;
/** Every node has an edge to these, as any node can be stopped or cancelled. */
const ASIDE = ["human", "compensator", "reporter"] as const;

export function assembleGraph(services: Services): LonghaulGraph {
  const graph = new StateGraph({ state: StateAnnotation, input: InputAnnotation })
    .addNode("planner", graphNode(planner))
    .addNode("executor", graphNode(executor))
    .addNode("tools", graphNode(executor, { changesFiles: true }))
    .addNode("delegate", graphNode(executor))
    .addNode("verifier", graphNode(verifier, { changesFiles: true }))
    .addNode("reviewer", graphNode(reviewer))
    .addNode("compactor", graphNode(compactor))
    .addNode("dispatcher", graphNode(dispatcher, { changesFiles: true }))
    .addNode("compensator", graphNode(compensator, { runsWhenStopped: true }))
    .addNode("human", graphNode(human, { unguarded: true }))
    .addNode("reporter", graphNode(reporter, { unguarded: true }))
    .addConditionalEdges(START, fromStart, ["planner", "human"])
    .addConditionalEdges("planner", route, ["planner", "executor", "verifier", "compactor", "dispatcher", ...ASIDE])
    .addConditionalEdges("executor", route, ["executor", "tools", "verifier", "planner", "compactor", ...ASIDE])
    .addConditionalEdges("tools", route, [...WORK, ...ASIDE])
    .addConditionalEdges("delegate", route, ["delegate", "tools", "verifier", ...ASIDE])
    .addConditionalEdges("verifier", route, [
      "executor",
      "verifier",
      "reviewer",
      "compactor",
      "planner",
      "dispatcher",
      ...ASIDE,
    ])
    .addConditionalEdges("reviewer", route, ["reviewer", "verifier", "planner", "compactor", ...ASIDE])
    .addConditionalEdges("compactor", route, ["executor", "verifier", "planner", "dispatcher", ...ASIDE])
    .addConditionalEdges("dispatcher", route, ["dispatcher", "executor", "verifier", "compactor", "planner", ...ASIDE])
    .addConditionalEdges("compensator", route, [...WORK, ...ASIDE])
    .addConditionalEdges("human", fromHuman, [...WORK, ...ASIDE])
    .addConditionalEdges("reporter", fromReporter, ["human", END])
    .compile({
      checkpointer: new Saver(services.db, ({ turn }) => (turn as Turn | undefined)?.point),
      name: "longhaul",
    });
  // Children get a graph of their own, as a host such as `langgraphjs dev` may replace this graph's checkpointer.
  let forChildren: LonghaulGraph | undefined;
  const driveChild = (run: Run) => {
    const own = forChildren ?? assembleGraph(services);
    forChildren = own;
    const invoke: Driver["invoke"] = async (input, config) => void (await own.invoke(input as null, config));
    return drive(own, run, JSON.parse(run.row.amendedJob ?? String(run.row.job)), {}, { invoke, resumesStop: true });
  };
  // The graph carries both settings, because LangGraph's server passes neither. Budgets, not a count of supersteps, end
  // a run.
  return leased(graph, services, driveChild).withConfig({
    durability: "sync",
    recursionLimit: Number.MAX_SAFE_INTEGER,
  } as object);
}
