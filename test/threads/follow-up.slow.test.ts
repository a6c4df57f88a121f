import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { claimFolder } from "../../src/db/folders.js";
import { Lease } from "../../src/db/lease.js";
import { billing, pay } from "../support/billing.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { database, world } from "../support/world.js";

const next = { goal: "Now make n.", milestones: [making("n")] };

test("a follow-up has the files and what was learned, and its own goal, checks and spend", async () => {
  const first = [[shell("echo the port is 48213"), write("m"), finish("I left the docs alone.")]];
  const w = await world({ executor: [...first, call("recall", { query: "port" }), obliging] });
  const job = { goal: "Make m.", milestones: [making("m")], done_when: [{ file: "m" }], budget: { steps: 2 } };
  const earlier = await w.longhaul.run(job, { name: w.name });
  const status = await w.longhaul.continue(w.name, next);
  expect(status).toMatchObject({ status: "complete", follows: earlier.thread, steps: 2, budget: { steps: 2 } });
  expect(readFileSync(join(status.workspace, "m"), "utf8")).toBe("x");
  const [, opening, recalled] = w.asked("executor");
  expect(opening.text).toMatch(/# Goal\nNow make n.*Its goal was: Make m.*I left the docs alone.*write_file `m`/s);
  expect([opening.text.includes("file `m`\n"), recalled.latest.includes("48213")]).toEqual([false, true]);
  expect((await w.longhaul.diff(status.thread)).files).toEqual([{ path: "n", status: "added" }]);

  expect(await w.longhaul.status(w.name)).toEqual(earlier);
  await w.longhaul.remove(w.name);
  expect((await w.longhaul.report(status.thread)).report).toContain("added   n");
});

test("a follow-up that comes while the finished run still holds the folder waits for it", async () => {
  const w = await world({ executor: obliging });
  const { thread } = await w.run({ milestones: [making("m")] });
  const lease = await Lease.claim(database(), thread, () => {});
  await claimFolder(lease, w.folder);
  const [status] = await Promise.all([w.longhaul.continue(thread, next), sleep(500).then(() => lease.release())]);
  expect(status.status).toBe("complete");
});

test("an action that the first thread sent needs approval, though its tool needs none", async () => {
  const b = await billing(
    { executor: ({ milestone }) => [pay("ann"), write(milestone), finish()] },
    { pay: { approve: false } },
  );
  const earlier = await b.start();
  const { thread, waiting } = await b.longhaul.continue(b.name, next, { yes: true });
  expect(waiting[0].warning).toMatch(`Thread ${earlier.thread} sent this very call`);
  expect((await b.longhaul.continue(b.name, next)).thread).toBe(thread);
  expect(b.journal()).toEqual(["pay ann 100"]);
  await expect(b.longhaul.continue(thread, "More.")).rejects.toThrow("only a finished one is followed up");

  await b.longhaul.decide(thread, { decision: "approve" });
  expect([(await b.longhaul.resume(thread)).status, b.journal().length]).toEqual(["complete", 2]);
  await expect(b.longhaul.continue(thread, next, { name: b.name })).rejects.toThrow("is taken");
});
