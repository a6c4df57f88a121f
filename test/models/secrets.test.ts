import { expect, test } from "vitest";
import { call, httpError, making, obliging, shell } from "../support/calls.js";
import { world } from "../support/world.js";

test("each role calls its own model with its own key, and the key reaches nothing else", async () => {
  const key = "sk-0123456789abcdef0123";
  const w = await world(
    { executor: [shell("env; cat .env"), httpError(401, `Bad key ${key}`), obliging, obliging] },
    { ".env": `KEY=${key}` },
    { MY_KEY: key, OPENAI_API_KEY: "sk-the-default-key", UNRELATED: "private-value" },
  );
  const models = { executor: { model: "big", api_key_env: "MY_KEY", extra_body: { seed: 7 } } };
  const blocked = await w.run({ milestones: [making("a"), making("b")], models });
  expect(blocked).toMatchObject({ status: "blocked", reason: expect.stringContaining("Bad key [secret MY_KEY]") });
  await w.resume();

  expect(w.asked("executor")[0]).toMatchObject({
    headers: { authorization: `Bearer ${key}` },
    body: { model: "big", seed: 7 },
  });
  expect(w.asked("summarizer")[0]).toMatchObject({
    headers: { authorization: "Bearer sk-the-default-key" },
    body: { model: "scripted" },
  });
  expect(w.asked("executor")[1].latest).toContain("KEY=[secret MY_KEY]");
  const history = [];
  for await (const { values } of w.longhaul.graph.getStateHistory({ configurable: { thread_id: blocked.thread } }))
    history.push(values);
  const everything = JSON.stringify([w.model.requests.map(({ body }) => body), await w.longhaul.logs(w.name), history]);
  expect(everything).not.toMatch(/sk-0123|sk-the-default|private-value/);
});

const milestones = [making("m")];

test("a key is withheld from commands only if the job uses its provider, and is blanked out either way", async () => {
  const key = "sk-ant-0123456789abcdef";
  const w = await world({ executor: [call("shell", { command: "env" }), obliging] }, {}, { ANTHROPIC_API_KEY: key });
  const keys = { milestones, tools: { shell: { env: ["ANTHROPIC_API_KEY"] } } };
  await expect(w.run(keys, { model: "anthropic:x" })).rejects.toThrow("commands may not see it");

  expect((await w.run(keys)).status).toBe("complete");
  expect(w.model.requests[1].latest).toContain("ANTHROPIC_API_KEY=[secret ANTHROPIC_API_KEY]");
});
