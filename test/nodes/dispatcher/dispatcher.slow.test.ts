import { expect, test } from "vitest";
import { call, finish, giveUp, plan, shell, write } from "../../support/calls.js";
import { doing, each, itemOf } from "../../support/items.js";
import { isFirstCall, isRedo, together } from "../../support/parallel.js";
import { world } from "../../support/world.js";

test("items that all append to one file end with every change, and a clash costs no attempt", async () => {
  const executor = together(3, (request) => [shell(`echo ${itemOf(request)} >> list`), finish()]);
  const w = await world({ executor }, { list: "first\n" });
  const milestones = [each(["a", "b", "c"], { parallel: 3, checks: [{ run: "grep -qx {item} list" }] })];

  expect((await w.run({ milestones, budget: { attempts: 1, replans: 0 } })).status).toBe("complete");
  expect(w.read("list").trim().split("\n").sort()).toEqual(["a", "b", "c", "first"]);
  expect(w.asked("executor").filter(isRedo)).toHaveLength(2);
  expect((await w.logs("clash")).map(({ text }) => text.replace(/^\S+ /, ""))).toEqual([
    "other work has changed the same part of list. It is redone on the merged files.",
    "other work has changed the same part of list. It will be redone alone, at the end.",
  ]);
});

test("items that pass alone and fail together are redone, and the folder never holds the pair", async () => {
  const executor = together(2, (request) => [
    write(`port/${itemOf(request)}`, isRedo(request) ? "81\n" : "80\n"),
    finish(),
  ]);
  const w = await world({ executor }, { "port/none": "" });
  const seen = new Set();
  const watcher = setInterval(
    () => seen.add(["a", "b"].map((item) => w.has(`port/${item}`) && w.read(`port/${item}`)).join()),
    2,
  );
  const status = await w.run({
    milestones: [each(["a", "b"], { parallel: 2, checks: [{ file: "port/{item}" }] })],
    invariants: [{ run: 'sleep 0.1; test -z "$(cat port/* | sort | uniq -d)"' }],
  });
  clearInterval(watcher);

  expect([status.status, [w.read("port/a"), w.read("port/b")].sort()]).toEqual(["complete", ["80\n", "81\n"]]);
  expect(seen).not.toContain("80\n,80\n");
  expect(w.asked("executor").at(-1).text).toMatch(/merged with the other items' work, the check run .* failed/);
});

test("a stuck item holds up no other, the end names it, and help tries only it again", async () => {
  const executor = (request) =>
    itemOf(request) === "b" && !request.text.includes("try harder")
      ? [write("junk"), giveUp("too hard")]
      : doing(request);
  const w = await world({ executor });
  const stuck = await w.run({ milestones: [each(["a", "b", "c"], { parallel: 2 })] });
  expect(stuck).toMatchObject({
    status: "needs_human",
    waiting: [{ kind: "stuck", text: expect.stringMatching(/2 of 3 items done. Not done: b \(.*too hard/) }],
  });
  expect([await w.listCheckout(), await w.listCheckout("out")]).toEqual([["out"], ["a", "c"]]);

  await w.decide("answer", "try harder");
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor").map(itemOf).sort()).toEqual(["a", "b", "b", "c"]);
});

test("children's questions wait on the parent in one list, and one that is answered goes on without the other", async () => {
  const executor = (request) =>
    isFirstCall(request) && itemOf(request) !== "c"
      ? call("ask_human", { question: `Which ${itemOf(request)}?` })
      : doing(request);
  const w = await world({ executor });
  const { waiting, children } = await w.run({ milestones: [each(["a", "b", "c"], { parallel: 2 })] });
  expect(waiting.map(({ item, text }) => `${item}: ${text}`)).toEqual(["a: Which a?", "b: Which b?"]);
  expect([children.map(({ status }) => status), (await w.listCheckout("out")).includes("c")]).toEqual([
    ["needs_human", "needs_human"],
    true,
  ]);
  await expect(w.decide("answer", "this one")).rejects.toThrow(`Name one of ${waiting[0].id}, ${waiting[1].id}`);

  await w.decide("answer", "the blue one", waiting[1].id);
  expect(await w.resume()).toMatchObject({ status: "needs_human", waiting: [{ id: waiting[0].id }] });
  expect([(await w.listCheckout("out")).includes("b"), w.asked("executor").at(-1).latest]).toEqual([
    true,
    "the blue one",
  ]);
  await w.decide("answer", "the red one");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.report()).toMatch(/## Decisions[^#]*the blue one[^#]*the red one/);
});

test("the planner may choose parallel up to budget.parallel, and the plan shows it", async () => {
  const planner = [plan([each(["a", "b"], { parallel: 8 })]), plan([each(["a", "b"], { parallel: 4, batch: 2 })])];
  const w = await world({ planner });
  const { waiting } = await w.run({ approve: ["plan"], budget: { parallel: 4 } });
  expect(w.asked("planner")[0].text).toContain("may set parallel up to 4");
  expect(w.asked("planner")[1].latest).toContain('"all" may have parallel up to 4');
  expect(waiting[0].text).toContain("(for each of a, b, in batches of 2, 4 at once)");
});
