import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { finish, shell } from "../../support/calls.js";
import { killFamilies } from "../../support/family-kills.js";
import { doing, each, itemOf } from "../../support/items.js";
import { copiesOf, together } from "../../support/parallel.js";
import { hasPs } from "../../support/processes.js";
import { openSite } from "../../support/site.js";
import { hasSandbox, needs, onServer, ownDatabase, scratch, until } from "../../support/world.js";

let site;
beforeAll(async () => {
  site = await openSite();
});
afterEach(() => site.stopAll());
afterAll(() => site.close());

const hasRoom = () =>
  until(
    async () =>
      (await site.db.query("select from longhaul.workers where room > 0 and seen_at > now() - interval '1s'")).length >
      0,
  );

test("one worker with one place finishes a job of parallel items", async () => {
  await site.worker(["--workers", "1"]);
  const executor = together(3, doing);
  const job = site.job(Array(3).fill(executor), { milestones: [each(3, { parallel: 3 })] });
  const { thread } = await site.longhaul.run(job, { detach: true });
  expect((await site.reaches(thread, "complete")).steps).toBe(3);
});

test("children run on a worker that has room, which leaves no copy behind", async () => {
  // A worker with a home of its own stands for another machine. It has only the database.
  const home = onServer ? scratch() : site.env.LONGHAUL_HOME;
  await site.worker([], { LONGHAUL_HOME: home, PLACE: "worker" });
  await hasRoom();
  const executor = (request) => [
    shell(`mkdir -p out; echo $PLACE $(cat node_modules/made) > out/${itemOf(request)}`),
    finish(),
  ];
  const keys = {
    setup: "mkdir node_modules; echo installed > node_modules/made",
    tools: { shell: { env: ["PLACE"] } },
  };
  const { status, workspace, thread } = await site.longhaul.run(
    site.job(Array(4).fill(executor), { ...keys, milestones: [each(4, { parallel: 2 })] }),
  );

  expect([status, readFileSync(join(workspace, "out/4"), "utf8")]).toEqual(["complete", "worker installed\n"]);
  await until(() => copiesOf({ env: { LONGHAUL_HOME: home } }, thread).length === 0);
});

test("kills of parents and workers lose no item, merge and pay none twice, and leave nothing behind", async (context) => {
  needs(context, hasSandbox && hasPs, "a sandbox or ps");
  const { env, drop } = await ownDatabase();
  onTestFinished(drop);
  const { totals, faults } = await killFamilies({ root: scratch(), env, kills: 4, items: 10, seed: 1 });
  expect(totals.parentKills + totals.workerKills).toBeGreaterThanOrEqual(4);
  expect(faults).toEqual({ paidTwice: 0, unpaid: 0, mergedTwice: 0, lost: 0, strayProcesses: 0, strayCopies: 0 });
});
