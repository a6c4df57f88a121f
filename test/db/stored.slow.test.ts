import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { embeddedAddress } from "../../src/db/embedded/launch.js";
import { sampleSteps } from "../../src/db/spend.js";
import { defineTool } from "../../src/index.js";
import { finish, shell } from "../support/calls.js";
import { emptyDatabase } from "../support/empty-database.js";
import { database, hasSandbox, REPOSITORY, scratch, world } from "../support/world.js";

const folder = join(REPOSITORY, "test/stored");

test.for(readdirSync(folder).filter((name) => name.endsWith(".sql.gz")))(
  "what %s stored opens whole, and resumes",
  async (name) => {
    const { env, drop } = await emptyDatabase(scratch());
    onTestFinished(drop);
    const client = new pg.Client(env.LONGHAUL_DATABASE_URL ?? (await embeddedAddress(env.LONGHAUL_HOME).locate()));
    await client.connect();
    await client.query(gunzipSync(readFileSync(join(folder, name))).toString());
    await client.query("update longhaul.threads set lease_expires_at = now() where owner is not null");
    await client.end();

    const paid = [];
    const pay = defineTool({
      name: "pay",
      description: "Pay.",
      schema: z.object({ to: z.string() }),
      run: ({ to }) => paid.push(to),
    });
    const { longhaul } = await world({ executor: () => [shell("echo two >> log"), finish()] }, {}, env, {
      tools: [pay],
    });
    expect(await database(env).query("select name, status from longhaul.threads order by created_at")).toEqual([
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
  },
);
