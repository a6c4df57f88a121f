import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { Git } from "../../src/checkout/snapshots/git.js";
import { ensureTrees } from "../../src/checkout/snapshots/packs.js";
import { embeddedAddress } from "../../src/db/embedded/launch.js";
import { sampleSteps } from "../../src/db/spend.js";
import { defineTool } from "../../src/index.js";
import { finish, shell, write } from "../support/calls.js";
import { database, hasSandbox, onServer, ownDatabase, REPOSITORY, scratch, world } from "../support/world.js";

const folder = join(REPOSITORY, "test/stored");
const fixtures = readdirSync(folder).filter((name) => name.endsWith(".sql.gz"));
/** These have an amended and a parallel thread too. */
const fullFixtures = fixtures.filter((name) => !/^\d\.sql/.test(name));

function paying() {
  const paid = [];
  const schema = z.object({ to: z.string() });
  return { paid, tools: [defineTool({ name: "pay", description: "Pay.", schema, run: ({ to }) => paid.push(to) })] };
}

/** The environment of a new database that holds a fixture, at the fixture's own schema version. */
async function restored(name, moreSql = "") {
  const { env, drop } = await ownDatabase();
  onTestFinished(drop);
  const client = new pg.Client(env.LONGHAUL_DATABASE_URL ?? (await embeddedAddress(env.LONGHAUL_HOME).locate()));
  await client.connect();
  await client.query(gunzipSync(readFileSync(join(folder, name))).toString());
  await client.query(`update longhaul.threads set lease_expires_at = now() where owner is not null; ${moreSql}`);
  await client.end();
  return env;
}

/** Those of the releases are opened on both kinds of database, and the rest on the embedded one. */
const RELEASED = ["5.sql.gz", "9-e93f880.sql.gz"];

test.for(onServer ? RELEASED : fixtures)("what %s stored opens whole, and resumes", async (name) => {
  const env = await restored(name);

  const { paid, tools } = paying();
  const { longhaul } = await world({ executor: () => [shell("echo two >> log"), finish()] }, {}, env, { tools });
  expect(await database(env).query("select name, status from longhaul.threads order by created_at limit 3")).toEqual([
    { name: "finished", status: "complete" },
    { name: "waiting", status: "needs_human" },
    { name: "killed", status: "running" },
  ]);
  expect((await longhaul.report("finished")).report).toMatch(/^# complete/);
  expect((await longhaul.diff("finished", "step:1")).patch).toContain("+two");
  expect((await longhaul.show("finished", "step:2")).prompt.messages[0].content).toContain("Keep a log.");

  const { thread, spent } = await longhaul.status("finished");
  expect(spent.input_tokens).toBeGreaterThan(spent.tokens / 2);
  expect(await sampleSteps(database(env).query, thread, 10, false)).toMatchObject([
    { step: 1 },
    { step: 2, tokens: spent.tokens },
  ]);

  await longhaul.decide("waiting", { decision: "approve" });
  for (const [thread, log] of [
    ["waiting", "one\ntwo\n"],
    ["killed", "one\nhalf\ntwo\n"],
  ]) {
    const { status, workspace } = await longhaul.resume(thread);
    // Without a sandbox the command that was cut off is not run again.
    expect([status, readFileSync(join(workspace, "log"), "utf8")]).toEqual([
      "complete",
      hasSandbox ? log : "one\ntwo\n",
    ]);
  }
  expect(paid).toEqual(["ann"]);
  const verified = `select from longhaul.transcript where thread_id = $1 and body like '%"type":"milestone_verified"%'`;
  expect(await database(env).query(verified, [thread])).toHaveLength(1);
});

test.for(fullFixtures)(
  "the amended thread of %s keeps its amendment, and what was chosen at a resume",
  async (name) => {
    const executor = () => [shell("echo three >> log"), finish()];
    const { longhaul, asked } = await world({ executor }, {}, await restored(name));
    const before = await longhaul.status("amended");
    expect(before.budget).toMatchObject({ steps: 2, cost: 8 });

    const { status, spent, workspace } = await longhaul.resume("amended", { budget: { steps: 10 } });
    expect([status, readFileSync(join(workspace, "log"), "utf8")]).toEqual(["complete", "one\ntwo\nthree\n"]);
    expect(asked("executor").map(({ body }) => body.model)).toEqual(["other"]);
    expect(spent.tokens).toBeGreaterThan(before.spent.tokens);
    expect((await longhaul.report("amended")).report).toMatch(/Final checks.*containing "three".*was amended/s);
  },
);

test.for(fullFixtures)(
  "the parallel thread of %s keeps its merged items, and its waiting child goes on",
  async (name) => {
    const { paid, tools } = paying();
    const { longhaul } = await world({ executor: [[write("c", "c"), finish()]] }, {}, await restored(name), { tools });
    expect((await longhaul.status("parallel")).waiting).toMatchObject([{ tool: "pay", args: { to: "cy" } }]);

    await longhaul.decide("parallel", { decision: "approve" });
    const { status, workspace } = await longhaul.resume("parallel");
    expect({ status, files: readdirSync(workspace), paid }).toEqual({
      status: "complete",
      files: ["a", "b", "c"],
      paid: ["cy"],
    });
  },
);

test("a thread that schema 5 stored is amended, and one that it finished is followed up and stays finished", async () => {
  const lostNote = `insert into longhaul.steering (thread_id, body) select id, '"Too late."' from longhaul.threads where name = 'finished'`;
  const executor = () => [shell("echo two >> log; echo three >> log"), finish()];
  const { longhaul } = await world({ executor }, {}, await restored("5.sql.gz", lostNote));
  const three = [{ file: "log", contains: "three" }];
  await longhaul.amend("killed", { done_when: three });
  expect((await longhaul.resume("killed")).status).toBe("complete");
  expect((await longhaul.report("killed")).report).toMatch(/Final checks.*containing "three".*was amended/s);

  const { status, workspace } = await longhaul.continue("finished", {
    goal: "More.",
    milestones: [{ id: "m", checks: three }],
  });
  expect([status, readFileSync(join(workspace, "log"), "utf8")]).toEqual(["complete", "one\ntwo\ntwo\nthree\n"]);
  expect((await longhaul.report("finished")).report).toMatch(/^# complete.*no model may have read it: Too late/s);
});

test("prune keeps the snapshot that a restore stored by schema 5 names only in its recovery command", async () => {
  // The files of "finished" after its first step, whose checkpoint prune deletes.
  const snapshot = "29e680d0310cfd1679765431b8845ae8151b9bd9";
  const detail = `git --git-dir /longhaul/snapshots/old.git archive -o rescued.tar ${snapshot}`;
  const event = JSON.stringify({ kind: "restore", text: "Undid an interrupted step: log", detail });
  const env = await restored(
    "5.sql.gz",
    `insert into longhaul.transcript (thread_id, kind, body)
     select id, 'restore', '${event}' from longhaul.threads where name = 'finished'`,
  );
  const { longhaul } = await world({}, {}, env);
  const [{ thread, snapshots_thinned }] = await longhaul.prune("finished", { keep: 1 });
  expect(snapshots_thinned).toBe(true);

  const git = await Git.open(scratch(), scratch());
  await ensureTrees({ db: database(env), thread }, git, [snapshot]);
  expect(await git.run(["show", `${snapshot}:log`])).toBe("one\n");
});
