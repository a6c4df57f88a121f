import { randomUUID } from "node:crypto";
import { Command } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { making, obliging, plan } from "../support/calls.js";
import { world } from "../support/world.js";

test("driven by LangGraph's own API, a wrong decision is asked again and a chat message only steers", async () => {
  const w = await world({ planner: [plan([making("m")])], executor: obliging });
  const { graph } = w.longhaul;
  const config = { configurable: { thread_id: randomUUID() } };
  const asked = await graph.invoke({ messages: [{ role: "user", content: "Make m." }] }, config);
  const { id, kind } = asked.__interrupt__[0].value;
  expect([asked.status, kind]).toEqual(["needs_human", "plan"]);

  for (const resume of ["yes", { id: "p99", decision: "approve" }, { id, decision: "answer", text: "hm" }]) {
    expect((await graph.invoke(new Command({ resume }), config)).__interrupt__[0].value.id).toBe(id);
  }
  const steered = await graph.invoke({ messages: [{ role: "user", content: "Approve. And be brief." }] }, config);
  expect(steered).toMatchObject({
    status: "needs_human",
    job: { goal: "Make m." },
    steering: ["Approve. And be brief."],
  });

  const done = await graph.invoke(new Command({ resume: { id, decision: "approve" } }), config);
  expect(done.status).toBe("complete");
  expect(done.messages.at(-1).text).toMatch(/^# complete: Make m\./);
  const status = await w.longhaul.status(config.configurable.thread_id);
  expect(status.workspace).toContain(w.env.LONGHAUL_HOME);
  expect(w.asked("executor")[0].text).toContain("Approve. And be brief.");
});

test("bad input to the graph is refused before it is saved", async () => {
  const { graph } = (await world()).longhaul;
  const config = { configurable: { thread_id: randomUUID() } };
  await expect(graph.invoke({ job: { goal: "x", budgit: {} } }, config)).rejects.toThrow(
    'nearest known key is "budget"',
  );
  await expect(graph.invoke({ status: "complete" }, config)).rejects.toThrow("needs a job");
  expect((await graph.getState(config)).createdAt).toBeUndefined();
});
