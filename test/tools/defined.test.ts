import { tool } from "@langchain/core/tools";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineCheck, defineTool } from "../../src/index.js";
import { call, finish, making, obliging } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];
const lastResult = (w) => w.asked("executor").at(-1).latest;

test("a program's own tool keeps a name that Longhaul also uses", async () => {
  const own = (name) =>
    defineTool({ name, description: "Mine.", effect: "read", schema: z.object({}), run: () => `my ${name}` });
  const names = ["recall", "remember", "delegate"];
  const w = await world(
    { executor: [names.map((name) => call(name, {})), obliging] },
    {},
    {},
    { tools: names.map(own) },
  );
  await w.run({ milestones });
  expect(lastResult(w)).toBe("my recall\nmy remember\nmy delegate");
});

test("defined tools, LangChain tools and defined checks work together, each under its own effect", async () => {
  const made = [];
  const schema = z.object({ to: z.string() });
  const tools = [
    defineTool({ name: "look", description: "Looks.", schema, effect: "read", run: ({ to }) => ({ seen: to }) }),
    defineTool({
      name: "book",
      description: "Books.",
      schema,
      approve: false,
      run: ({ to }, { refuse }) => (to === "full" ? refuse("sold out") : made.push(to)),
    }),
    defineTool({
      tool: tool(({ to }) => `weather in ${to}`, { name: "weather", description: "Reads.", schema }),
      effect: "read",
    }),
    tool(({ to }) => `mailed ${made.push(`mail ${to}`)}`, { name: "mail", description: "Mails.", schema }),
  ];
  const checks = [
    defineCheck({
      name: "count",
      schema: z.object({ least: z.number() }),
      run: ({ least }) => ({ pass: made.length >= least, evidence: `only ${made.length}` }),
    }),
  ];
  const calls = [
    ["look", "a"],
    ["weather", "b"],
    ["book", "full"],
    ["book", "c"],
    ["book", 7],
  ].map(([name, to]) => call(name, { to }));
  const w = await world(
    { executor: [calls, finish(), [call("mail", { to: "d" }), finish()]] },
    {},
    {},
    { tools, checks },
  );
  const job = (check) => ({ milestones: [{ id: "m", checks: [check] }] });
  await expect(w.run(job({ use: "count", with: { least: "two" } }))).rejects.toThrow("expected number");
  await expect(w.run(job({ use: "amount" }))).rejects.toThrow('no check "amount"');

  expect((await w.run(job({ use: "count", with: { least: 2 } }))).waiting).toMatchObject([
    { kind: "action", tool: "mail" },
  ]);
  expect(w.asked("executor")[1].latest).toMatch(/^\{"seen":"a"\}\nweather in b\nsold out\n1\nWrong arguments/);
  expect(w.asked("executor")[2].latest).toContain("only 1");
  await w.decide("approve");
  expect([(await w.resume()).status, made]).toEqual(["complete", ["c", "mail d"]]);
});
