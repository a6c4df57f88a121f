import { expect, test } from "vitest";
import { AGENT, agentWorld, fix } from "../support/agents.js";
import { hasSandbox, needs, until, writeFiles } from "../support/world.js";

test("an agent's false claim is sent back and mended, and its calls, words and plan are in the log", async () => {
  const w = await agentWorld(["All done.", fix, "Mended the sum."]);
  const status = await w.start();
  expect(status).toMatchObject({
    status: "complete",
    summary: "Mended the sum.",
    steps: 3,
    spent: { tokens: w.provider.tokens() },
  });
  expect(w.heard(1)).toContain("wrong sum");
  expect(w.read("src/add.sh")).toContain("+");
  expect(await w.logs("reply")).toMatchObject([
    { step: 1, text: "All done.\n\nIts plan:\n- […] Do the work" },
    { step: 2, calls: [{ name: "shell", args: expect.stringContaining("sed -i") }] },
    { step: 3, text: "Mended the sum." },
  ]);
  expect(w.model.requests).toEqual([]);
});

test("the agent finds neither the real key nor a hidden test, and the folder's secrets do not reach the provider", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const look = "cat .env .env.local held/*; env; cat /proc/*/environ /proc/*/cmdline | tr -d '\\0'";
  const w = await agentWorld([{ run: `(${look}) > seen; cat seen` }, fix, "Done."], {
    files: ({ key }) => ({
      ".env": "DB_PASSWORD=hunter2hunter2xyz\n",
      ".env.local": `OPENAI_API_KEY=${key}\n`,
      "held/a.sh": "HELD BACK",
    }),
  });
  expect((await w.start({ workspace: { hide: ["held"] } })).status).toBe("complete");
  expect(w.read("seen")).toMatch(/hunter2.*OPENAI_API_KEY=sk-longhaul-/s);
  for (const unseen of [w.provider.key, "HELD BACK"]) expect(w.read("seen")).not.toContain(unseen);
  expect(w.heard(1)).toContain("[secret DB_PASSWORD]");
  expect(w.heard(1) + JSON.stringify(await w.longhaul.logs(w.name))).not.toContain("hunter2");
});

test("requests side by side, to a second model and with a dropped stream, are counted as they are billed", async () => {
  const w = await agentWorld(["FLOOD", "DROP", fix, "Done."]);
  const { status, spent, steps } = await w.start();
  const rates = { "gpt-4.1": [2, 8], "gpt-4.1-mini": [0.4, 1.6] };
  const cost = w.provider.bill.reduce(
    (sum, { model, input, output }) => sum + (input * rates[model][0] + output * rates[model][1]) / 1e6,
    0,
  );
  expect({ status, steps }).toEqual({ status: "complete", steps: 17 });
  expect(spent).toMatchObject({ tokens: w.provider.tokens(), cost: expect.closeTo(cost, 8) });
});

test.each([{ steps: 7 }, { tokens: 4000 }, { cost: 0.012 }])(
  "a flood of requests ends within a budget of %j",
  async (budget) => {
    const w = await agentWorld(() => "FLOOD");
    const { status, spent, steps } = await w.start({ budget });
    expect({ status, steps, tokens: spent.tokens }).toEqual({
      status: "halted",
      steps: w.provider.bill.length,
      tokens: w.provider.tokens(),
    });
    const [[key, limit]] = Object.entries(budget);
    expect({ ...spent, steps }[key]).toBeLessThanOrEqual(limit);
  },
);

test("an agent that crashes, hangs or writes rubbish is started again with its finished work, and each costs an attempt", async () => {
  const w = await agentWorld([{ run: "echo kept > note" }, "CRASH", "HANG", "RUBBISH", fix, "Done."]);
  const status = await w.start({ budget: { attempts: 4 }, models: { default: { stall_timeout: "3s" } } });
  expect(status.status).toBe("complete");
  expect((await w.logs("setback")).map(({ text }) => text)).toEqual([
    expect.stringContaining("exited with code 7"),
    expect.stringContaining("it hung"),
    expect.stringContaining("not ACP: not json"),
  ]);
  expect([w.read("note"), w.heard(2)]).toEqual(["kept\n", expect.stringContaining("+kept")]);
});

test("a note and a pause each take effect at the agent's next request, which is not paid for", async () => {
  const after = (act) => () => act().then(() => ({ run: "sleep 0.7" }));
  const w = await agentWorld([
    after(() => w.longhaul.steer(w.name, "Use tabs.")),
    { run: "true" },
    after(() => w.longhaul.pause(w.name)),
    fix,
    "Done.",
  ]);
  const paused = await w.start({ agent: { command: [...AGENT, "--loads"] } });
  expect(paused).toMatchObject({ status: "paused", steps: 3, spent: { tokens: w.provider.tokens() } });
  expect(w.heard(2)).toContain("The owner says: Use tabs.");
  // Its session was loaded, so it was not briefed again.
  expect(w.heard(2)).not.toContain("Current milestone");
  expect((await w.resume()).status).toBe("complete");
});

test("a job is refused before it spends if its agent is missing, or needs what an agent cannot give", async () => {
  const w = await agentWorld([], { env: { PATH: "/usr/bin:/bin" } });
  const refusal = (keys) => w.start(keys).catch(({ message }) => message);
  expect(await refusal({ agent: "Codex" })).toContain("npm install --global @agentclientprotocol/codex-acp");
  expect(await refusal({ agent: "cursor" })).toContain("expected claude, codex, gemini, opencode");
  expect(await refusal({ done_when: [] })).toContain("The job has no check");
  expect(await refusal({ review: true })).toContain("needs a model of Longhaul's own");
  expect(await refusal({ agent: { command: AGENT, login: true }, budget: { cost: 5 } })).toContain(
    "budget.cost: cannot be kept",
  );
});

test("a note that comes during the agent's command is in its very next request", async () => {
  const w = await agentWorld([{ run: "touch started; until [ -e go ]; do sleep 0.05; done" }, fix, "Done."]);
  const running = w.start();
  await until(async () => (await w.listCheckout().catch(() => [])).includes("started"));
  const { checkout } = await w.longhaul.steer(w.name, "Use tabs.");
  writeFiles(checkout, { go: "" });
  await running;
  expect(w.heard(1)).toContain("Use tabs.");
});
