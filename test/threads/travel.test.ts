import { execa } from "execa";
import { expect, test } from "vitest";
import { billing, draft, pay } from "../support/billing.js";
import { finish, making, obliging, shell, write } from "../support/calls.js";
import { WAYS } from "../support/travel.js";
import { world } from "../support/world.js";

const milestones = [making("m")];
const sh = async (cwd, script) => (await execa("sh", ["-c", script], { cwd })).stdout;
const tree = (folder) =>
  sh(folder, "find . -type f -exec cksum {} + | sort; find . -type f -perm -u+x; find . ! -type f | sort");

test.for(Object.keys(WAYS))("going back by %s takes files and conversation along, and refunds nothing", async (way) => {
  const seen = [];
  const look = (reply) => async () => seen.push(await tree((await w.longhaul.status(w.name)).checkout)) && reply;
  const later = shell(
    "echo new > new; echo changed > a; chmod +x b; rm -r dir; mkdir -p x/y; touch x/y/z; echo FUTURE",
  );
  const w = await world(
    { executor: [write("one"), look(later), obliging, look([write("m"), finish()])] },
    { a: "a\r\n", b: "b", "dir/c": "c" },
  );
  const before = await w.run({ milestones });
  await WAYS[way](w, "step:1");

  expect(seen[1]).toBe(seen[0]);
  expect(w.asked("executor")[3].text).not.toContain("FUTURE");
  const after = await w.longhaul.status(w.name);
  expect([after.status, after.steps, after.spent.tokens > before.spent.tokens]).toEqual(["complete", 4, true]);
});

test.for(Object.keys(WAYS))(
  "going back by %s undoes drafts, pays nothing again, and asks about a reworded payment",
  async (way) => {
    const w = await billing(
      { executor: [write("one"), [draft("x"), pay("ann"), draft("y")], obliging, [pay("ann"), pay("Ann")]] },
      { pay: { approve: false } },
    );
    await w.start();
    await WAYS[way](w, "step:1");

    expect(w.journal()).toEqual(["draft x", "pay ann 100", "draft y", "delete y", "delete x"]);
    expect(w.asked("executor")[3].latest).toMatch(/already happened.*billing__pay \{"amount":100,"to":"ann"\}/s);
    expect((await w.longhaul.status(w.name)).waiting).toMatchObject([
      { args: { to: "Ann" }, text: expect.stringContaining("reworded") },
    ]);
  },
);

test("a fork to before a payment is told of it, does not pay again, and undoes nothing", async () => {
  const w = await billing(
    { executor: [write("one"), [draft("x"), pay("ann")], obliging, pay("ann"), obliging] },
    { pay: { approve: false } },
  );
  const parent = await w.start();
  const fork = await w.longhaul.fork(w.name, "step:1");
  expect(fork).toMatchObject({ status: "paused", spent: { tokens: parent.spent.tokens } });

  expect((await w.longhaul.resume(fork.thread)).status).toBe("complete");
  expect(w.asked("executor")[3].latest).toContain("already happened");
  expect(w.journal()).toEqual(["draft x", "pay ann 100"]);
});

test("the history says of each checkpoint what LangGraph's own history does", async () => {
  const w = await world({ executor: [write("one"), obliging, obliging] });
  const { thread } = await w.run({ milestones });
  await WAYS.rewind(w, "step:1");
  const expected = [];
  for await (const snapshot of w.longhaul.graph.getStateHistory({ configurable: { thread_id: thread } })) {
    const { config, parentConfig, createdAt, next, values } = snapshot;
    const parent = parentConfig?.configurable.checkpoint_id ?? null;
    const checkpoint = config.configurable.checkpoint_id;
    expected.push({ checkpoint, parent, at: createdAt, next: next[0] ?? null, status: values.status });
  }
  const history = await w.longhaul.history(w.name);
  expect(history).toMatchObject(expected);
  const points = history.flatMap(({ point }) => point ?? []);
  expect(points.sort()).toEqual(["milestone:m", "step:0", "step:1", "step:2", "step:3"]);
  expect(await w.longhaul.history(w.name, { before: history[1].checkpoint, limit: 2 })).toEqual(history.slice(2, 4));
});
