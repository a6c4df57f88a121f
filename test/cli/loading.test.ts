import { expect, test } from "vitest";
import { making, obliging } from "../support/calls.js";
import { RECORDING, recorded } from "../support/recorded.js";
import { world } from "../support/world.js";

const GRAPH_OR_DATABASE = /^(@langchain\/|@electric-sql\/|pg$)/;
const GRAPH_PROVIDER_OR_SERVER = /^(@langchain\/|@anthropic-ai\/|openai$|ollama$|@?hono|pg-boss$)/;

async function loadedBy(w, args) {
  const { exitCode, stderr } = await w.cli(args, { node: RECORDING });
  return {
    exitCode,
    contacts: recorded(stderr, "contact"),
    packages: (pattern) => recorded(stderr, "package").filter((name) => pattern.test(name)),
    folders: recorded(stderr, "folder").filter((name) => ["graph", "nodes", "server"].includes(name)),
  };
}

test.for([
  [["--help"], 0],
  [["run", "job.yaml"], 2],
])("%j loads neither the graph nor the database", async ([args, expected]) => {
  const w = await world({}, { "job.yaml": "goal: x\nworkspace: { path: nowhere }" });
  const { exitCode, packages, folders } = await loadedBy(w, args);
  expect([exitCode, packages(GRAPH_OR_DATABASE), folders]).toEqual([expected, [], []]);
  expect(packages(/^commander$/)).toHaveLength(1);
});

test("commands with no work to do load the database's driver, and no LangGraph, provider or server code", async () => {
  const w = await world({ executor: obliging });
  const running = await loadedBy(w, w.runArgs({ milestones: [making("m")] }));
  expect(running.packages(GRAPH_PROVIDER_OR_SERVER)).toEqual(
    expect.arrayContaining(["@langchain/langgraph", "@langchain/openai"]),
  );
  expect(running.folders.sort()).toEqual(["graph", "nodes"]);

  for (const args of [["ls"], ...["status", "report", "history", "resume"].map((command) => [command, w.name])]) {
    const { exitCode, packages, folders } = await loadedBy(w, args);
    expect([args, exitCode, packages(GRAPH_PROVIDER_OR_SERVER), folders]).toEqual([args, 0, [], []]);
    expect(packages(GRAPH_OR_DATABASE)).toEqual(["pg"]);
    expect(packages(/^(zod|fast-glob|@pydantic\/genai-prices)$/)).toEqual([]);
  }
});

test("a run contacts only its model and its database", async () => {
  const w = await world({ executor: obliging });
  const { contacts } = await loadedBy(w, w.runArgs({ milestones: [making("m")] }));
  const configured = [w.env.OPENAI_BASE_URL, w.env.LONGHAUL_DATABASE_URL].flatMap((url) =>
    url ? new URL(url).host : [],
  );
  expect(contacts.sort()).toEqual(configured.sort());
});
