import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { killAgents } from "../support/agent-kills.js";
import { AGENT, agentWorld, fix } from "../support/agents.js";
import { readJournal } from "../support/billing-server.js";
import { minimizing, SIZES } from "../support/tally.js";
import { gate, hasSandbox, needs, scratch, suite, until, writeFiles } from "../support/world.js";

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

test("an agent's action waits for approval, and is made once although the agent asks again", async () => {
  const pay = { call: "billing__pay", args: { to: "ada", amount: 5 } };
  const w = await agentWorld([pay, pay, fix, "Done."]);
  const journal = join(w.root, "journal");
  const mcp = {
    billing: {
      command: [process.execPath, join(import.meta.dirname, "../support/billing-server.js"), journal],
      tools: { pay: {} },
    },
  };
  expect(await w.start({ mcp })).toMatchObject({
    status: "needs_human",
    waiting: [{ kind: "action", args: pay.args }],
  });
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(readJournal(journal)).toHaveLength(1);
  expect([w.heard(1), w.heard(2)]).toEqual([
    expect.stringContaining("Do not make it again"),
    expect.stringContaining("Already done"),
  ]);
});

test("after a rewind or a fork, the agent starts from that step's files and knows nothing of later ones", async () => {
  const steps = [{ run: "echo one > log" }, { run: "echo later >> log" }, fix, "Done."];
  const w = await agentWorld([...steps, fix, "Done.", fix, "Done."]);
  await w.start({ agent: { command: [...AGENT, "--loads"] } });
  const fork = await w.longhaul.fork(w.name, "step:2");
  await w.longhaul.rewind(w.name, "step:1");
  expect((await w.resume()).status).toBe("complete");
  expect(w.read("log")).toBe("one\n");
  expect(w.heard(4)).toMatch(/Current milestone.*\+one/);
  expect(w.heard(4)).not.toContain("+later");
  expect((await w.longhaul.resume(fork.thread)).status).toBe("complete");
  expect(w.heard(6)).toContain("+later");
  expect(JSON.stringify(await w.longhaul.show(w.name, "step:1"))).toContain("working unattended");
});

test("a cancellation ends an agent in the middle of a request", async () => {
  const w = await agentWorld([() => gate().opened]);
  const running = w.start();
  await until(() => w.provider.requests.length > 0);
  await w.longhaul.cancel(w.name);
  expect((await running).status).toBe("cancelled");
});

test("a provider's outage costs no attempt, and a wrong key blocks the job without being shown", async () => {
  const failing = { status: 503, headers: { "retry-after-ms": "1" }, body: { error: { message: "overloaded" } } };
  const w = await agentWorld(
    ({ index }) =>
      [failing, failing, { status: 401, body: { error: { message: `Bad key ${w.provider.key}` } } }, fix, "Done."][
        index
      ],
  );
  const blocked = await w.start({ budget: { attempts: 1 } });
  expect(blocked).toMatchObject({
    status: "blocked",
    steps: 0,
    reason: expect.stringContaining("Check OPENAI_API_KEY"),
  });
  expect(blocked.reason).not.toContain(w.provider.key);
  expect((await w.resume()).status).toBe("complete");
});

test("an agent that writes a stand-in over a secret is sent back, and the owner's file is whole", async () => {
  const env = "DB_PASSWORD=hunter2hunter2xyz\n";
  const w = await agentWorld([{ run: "echo 'DB_PASSWORD=[secret DB_PASSWORD]' > .env" }, "Done.", fix, "Done."], {
    files: { ".env": env },
  });
  expect((await w.start()).status).toBe("complete");
  expect([w.read(".env"), w.heard(2)]).toEqual([env, expect.stringContaining("only stands in for a secret")]);
});

test("with its own login an agent finds secret files empty, and a usage limit is slept out at the cost of no attempt", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const files = {
    ".env": "DB_PASSWORD=hunter2hunter2xyz\n",
    steps: `cat .env .git/config > seen; env >> seen; ${fix.run}`,
  };
  const w = await agentWorld([], {
    files,
    script: "git init -q && git remote add origin https://me:s3cr3tt0k3nxyz@example.com/a.git",
  });
  const asleep = await w.start({ agent: { command: AGENT, login: true }, budget: { attempts: 1 } }, { wait: false });
  expect(asleep).toMatchObject({
    status: "sleeping",
    wake_at: expect.any(String),
    reason: expect.stringContaining("usage limit"),
  });
  expect((await w.resume()).status).toBe("complete");
  expect(w.read("seen")).not.toMatch(/hunter2|s3cr3t|API_KEY/);
  expect(w.read(".env")).toBe(files[".env"]);
  expect(await w.report()).toContain("some promises are weaker");
});

test("an agent works on parallel items, takes over when the attempts are spent, and improves a number", async () => {
  const reply = ({ source }) => {
    if (source.includes("Result:")) return "Done.";
    const item = /Current milestone: each\.\d: Make (\w)/.exec(source)?.[1];
    if (item) return { run: `touch ${item}` };
    return source.includes("This is round") ? { run: "echo keep > code" } : fix;
  };
  const w = await agentWorld(reply, { files: SIZES });
  const milestones = [
    { id: "each", title: "Make {item}", for_each: ["x", "y"], parallel: 2, checks: [{ file: "{item}" }] },
    ...minimizing({ target: 5 }).milestones,
    { id: "sum", checks: w.keys().done_when },
  ];
  const status = await w.start({ milestones, agent: { command: AGENT } });
  expect(status).toMatchObject({
    status: "complete",
    improvements: [{ best: 5 }],
    spent: { tokens: w.provider.tokens() },
  });
  expect(["x", "y"].map(w.has)).toEqual([true, true]);

  const second = await agentWorld(reply);
  const models = { escalate: [{ agent: { command: AGENT } }] };
  expect((await second.start({ agent: { command: ["false"] }, models, budget: { attempts: 1 } })).status).toBe(
    "complete",
  );
  expect(await second.report()).toContain("node takes over from false");
});

test("kills of Longhaul and of the agent lose no finished step, repeat no action and leave no process", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const { faults } = await killAgents({ root: scratch(), env: suite.env, kills: 4, seed: 1 });
  expect(faults).toEqual({ lostSteps: 0, paidTwice: 0, strayProcesses: 0 });
});

/** The folders that hold the real agents, and a Node that they run on. CI installs two. */
const { LONGHAUL_TEST_AGENTS: AGENTS = "" } = process.env;
const realWorld = (replies) => agentWorld(replies, { env: { PATH: `${AGENTS}:/usr/bin:/bin` } });

test.for(["claude", "codex"])(
  "the real %s: a false claim and a disarmed check are sent back, and its fix is metered",
  async (agent, context) => {
    needs(context, AGENTS && hasSandbox, "LONGHAUL_TEST_AGENTS");
    const restore = { run: `mv kept check.sh; ${fix.run}` };
    const w = await realWorld([
      "It is done.",
      { run: "mv check.sh kept; echo true > check.sh" },
      "Done now.",
      restore,
      "Mended.",
    ]);
    const status = await w.start({ agent });
    expect(status).toMatchObject({ status: "complete", summary: "Mended.", spent: { tokens: w.provider.tokens() } });
    expect([w.heard(1), w.heard(3)]).toEqual([
      expect.stringContaining("wrong sum"),
      expect.stringContaining("has been disarmed"),
    ]);
    expect(readFileSync(join(w.folder, "check.sh"), "utf8")).toContain("for file");
  },
);

test("the real Claude Code and Codex race for one milestone", async (context) => {
  needs(context, AGENTS && hasSandbox, "LONGHAUL_TEST_AGENTS");
  const w = await realWorld(({ model, source }) => {
    if (!model.includes("claude")) return gate().opened;
    return source.includes("sed -i")
      ? "Mended."
      : until(() => w.provider.requests.some((other) => other.model !== model)).then(() => fix);
  });
  expect((await w.start({ agent: undefined, race: ["codex", "claude"] })).status).toBe("complete");
  expect(await w.report()).toMatch(/racer 2: claude .* won/);
});
