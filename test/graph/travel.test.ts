import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Command } from "@langchain/langgraph";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { billing, draft, pay } from "../support/billing.js";
import { finish, making, obliging, read, shell, write } from "../support/calls.js";
import { gate, until, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];
const sh = async (cwd, script) => (await execa("sh", ["-c", script], { cwd })).stdout;
const tree = (folder) =>
  sh(folder, "find . -type f -exec cksum {} + | sort; find . -type f -perm -u+x; find . ! -type f | sort");
const checkpointOf = async (w, point) => ({
  configurable: {
    thread_id: (await w.longhaul.status(w.name)).thread,
    checkpoint_id: (await w.longhaul.show(w.name, point)).checkpoint,
  },
});

/** Three ways of going back to a point and on from there. */
const WAYS = {
  rewind: (w, point) => w.longhaul.rewind(w.name, point).then(() => w.resume()),
  invoke: async (w, point) => w.longhaul.graph.invoke(null, await checkpointOf(w, point)),
  async updateState(w, point) {
    const { graph } = w.longhaul;
    return graph.invoke(null, await graph.updateState(await checkpointOf(w, point), { steering: ["Edited."] }));
  },
};

test.for(Object.keys(WAYS))("going back by %s takes files and conversation along, and refunds nothing", async (way) => {
  const seen = [];
  const look = (reply) => async () => seen.push(await tree(w.folder)) && reply;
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

test("one checkpoint forked twice with different edits, then a restart: each branch reads its own", async () => {
  const executor = (request) => {
    if (request.index === 0) return shell("seq 20000; echo parent > note");
    return request.latest.includes("A person changed")
      ? [read("note"), read(/result:\d+/.exec(request.text)[0], { limit: 1 })]
      : obliging(request);
  };
  const w = await world({ executor }, { ".gitignore": "built" });
  await w.run({ milestones, setup: "echo ran >> setup.log; touch built" });
  const forks = [];
  for (const side of ["left", "right"]) {
    const { stdout } = await w.cli(["fork", w.name, "step:1", "--name", `${w.name}-${side}`, "--json"]);
    forks.push(JSON.parse(stdout));
    expect(await sh(forks.at(-1).workspace, "ls; cat note setup.log")).toBe("built\nnote\nsetup.log\nparent\nran");
    writeFiles(forks.at(-1).workspace, { note: side });
  }
  const restarted = new Longhaul({ env: w.env });
  onTestFinished(() => restarted.close());
  for (const { thread } of forks) expect((await restarted.resume(thread)).status).toBe("complete");

  expect([3, 5].map((index) => w.asked("executor")[index].latest.split("\n[")[0])).toEqual([
    "left\nExit code 0",
    "right\nExit code 0",
  ]);
  expect(w.read("note")).toBe("parent\n");
  await expect(w.longhaul.fork(w.name, "step:1", { name: w.name })).rejects.toThrow("is taken");
});

test("history, show and diff tell the past exactly, and a rewind can itself be undone", async () => {
  const w = await world({ executor: [write("a", "1\n"), finish(), write("a", "2\n"), obliging] });
  await w.run({ milestones: [making("a"), making("b")], budget: { milestone_steps: 6 } });
  const history = JSON.parse((await w.cli(["history", w.name, "--json"])).stdout);
  expect(history.flatMap(({ point }) => point ?? [])).toEqual([
    "milestone:b",
    "step:4",
    "step:3",
    "milestone:a",
    "step:2",
    "step:1",
    "step:0",
  ]);

  for (const [index, { body }] of w.asked("executor").entries()) {
    const { prompt } = await w.longhaul.show(w.name, `step:${index + 1}`);
    expect(prompt).toEqual({ messages: body.messages, tools: body.tools.map((tool) => tool.function) });
  }
  expect((await w.cli(["show", w.name, "Step:3"])).stdout).toMatch(
    /=== State.*=== Prompt.*Current milestone: b.*=== Reply.*Wrote a/s,
  );
  expect((await w.cli(["diff", w.name, "milestone:a", "step:3"])).stdout).toContain("-1\n+2");
  expect((await w.longhaul.diff(w.name, "step:3")).files).toEqual([{ path: "b", status: "added" }]);
  expect(await w.cli(["rewind", w.name, "step:99"])).toMatchObject({ exitCode: 2 });

  w.write({ mine: "a later edit" });
  const rewound = await w.cli(["rewind", w.name, "milestone:a", "--json"]);
  expect(rewound).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("To recover what this replaced") });
  expect(JSON.parse(rewound.stdout)).toMatchObject({
    status: "paused",
    milestones: [{ status: "done" }, { status: "pending" }],
  });
  expect([w.read("a"), w.has("b"), w.has("mine")]).toEqual(["1\n", false, false]);

  await w.longhaul.rewind(w.name, "milestone:b");
  expect([w.read("a"), (await w.resume()).status]).toEqual(["2\n", "complete"]);
  w.model.assertFollowed();
});

test("going back to a question that was answered asks it again", async () => {
  const w = await world({ executor: obliging });
  const { thread } = await w.run({ milestones, approve: ["milestones"] });
  await w.decide("approve");
  await w.resume();

  await w.longhaul.rewind(w.name, "milestone:m");
  const [again] = (await w.resume()).waiting;
  expect([again.kind, again.id === "m1"]).toEqual(["milestone", false]);

  await WAYS.invoke(w, "milestone:m");
  expect(await w.resume()).toMatchObject({ status: "needs_human", waiting: [{ id: "m1" }] });
  const resume = { id: "m1", decision: "reject", text: "A different answer." };
  const replayed = await w.longhaul.graph.invoke(new Command({ resume }), await checkpointOf(w, "milestone:m"));
  expect(replayed.steering).toEqual([expect.stringContaining("A different answer.")]);
  expect((await w.longhaul.status(thread)).status).toBe("needs_human");
});

test("rewinding a live thread exits 7, and forking it works", async () => {
  const held = gate();
  const w = await world({ executor: [write("one"), (request) => held.opened.then(() => obliging(request))] });
  const running = w.run({ milestones });
  await until(() => w.model.requests.length === 2);

  expect((await w.cli(["rewind", w.name, "step:0"])).exitCode).toBe(7);
  expect((await w.longhaul.fork(w.name, "step:1")).status).toBe("paused");
  held.open();
  expect((await running).status).toBe("complete");
});

const IDENTITY = "-c user.name=t -c user.email=t@localhost";

test("a copy leaves the checkout untouched, and delivers one commit per verified milestone", async () => {
  const w = await world(
    {
      executor: [
        [shell("cat dirty; rm old"), write("a"), finish()],
        finish(),
        obliging,
        [write("b", "again"), finish()],
      ],
    },
    { "pkg/old": "", "pkg/dirty": "committed", other: "" },
  );
  await sh(w.folder, `git init -q && git add . && git ${IDENTITY} commit -qm start`);
  w.write({ "pkg/dirty": "uncommitted", "pkg/untracked": "" });
  const checkout = () => sh(w.folder, "git status --short --branch; git rev-parse HEAD; ls . pkg; cat pkg/dirty");
  const before = await checkout();
  const workspace = { path: join(w.folder, "pkg"), isolation: "copy" };
  const { branch, workspace: copy } = await w.run({
    milestones: [making("a"), making("b")],
    workspace,
    budget: { steps: 2 },
  });

  // The copy is rebuilt from Postgres if it goes missing.
  rmSync(copy, { recursive: true });
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(readFileSync(join(copy, "dirty"), "utf8")).toBe("uncommitted");
  expect(await checkout()).toBe(before);
  const log = () =>
    sh(w.folder, `git log --format=%s --no-renames --name-status ${branch} --not HEAD; git fsck --no-dangling`);
  expect(await log()).toBe("b: Make b\n\nA\tpkg/b\na: Make a\n\nA\tpkg/a\nD\tpkg/old");

  await w.longhaul.rewind(w.name, "milestone:a");
  expect(await log()).toBe("a: Make a\n\nA\tpkg/a\nD\tpkg/old");
  await sh(
    w.folder,
    `git update-ref refs/heads/${branch} $(git ${IDENTITY} commit-tree -p ${branch} -m mine ${branch}^{tree})`,
  );
  await w.resume();
  expect(await log()).toMatch(/^mine\n/);
  expect(await sh(w.folder, `git show refs/delivered/${branch}:pkg/b`)).toBe("again");
});
