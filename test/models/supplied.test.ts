import { ChatOpenAICompletions } from "@langchain/openai";
import { expect, onTestFinished, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { making, obliging, plan, shell } from "../support/calls.js";
import { world } from "../support/world.js";

test("a LangChain chat model can take every role, and its usage is counted", async () => {
  const w = await world({
    planner: [plan([making("a"), making("b")])],
    executor: [shell("false"), obliging, obliging],
  });
  const model = new ChatOpenAICompletions({
    model: "supplied",
    apiKey: "none",
    configuration: { baseURL: w.env.OPENAI_BASE_URL },
  });
  const longhaul = new Longhaul({
    env: { ...w.env, LONGHAUL_MODEL: undefined, OPENAI_BASE_URL: undefined },
    models: { default: model },
  });
  onTestFinished(() => longhaul.close());
  const { status, spent } = await longhaul.run(w.job());

  expect([status, spent.tokens > 3000]).toEqual(["complete", true]);
  w.model.assertFollowed();
  expect(w.model.requests.map(({ body }) => body.model)).toEqual(Array(5).fill("supplied"));
});
