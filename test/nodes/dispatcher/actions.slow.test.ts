import { expect, test } from "vitest";
import { billing, draft, pay } from "../../support/billing.js";
import { finish, shell } from "../../support/calls.js";
import { doing, each, itemOf } from "../../support/items.js";
import { isFirstCall, isRedo, together } from "../../support/parallel.js";
import { gate, inPlace, until } from "../../support/world.js";

const paying = (request) => [pay(itemOf(request)), ...doing(request)];
const listing = (more) => ({
  milestones: [each(["ann", "bob"], { parallel: 2, checks: [{ run: "grep -qx {item} list" }] })],
  ...more,
});
const append = (request) => [shell(`echo ${itemOf(request)} >> list`), finish()];

test("approvals wait in one list, past the number of places, and one decision covers it", async () => {
  const w = await billing({ executor: (request) => (isFirstCall(request) ? paying(request) : doing(request)) });
  const { waiting } = await w.start({ milestones: [each(["ann", "bob", "cy", "di"], { parallel: 2 })] });
  expect(waiting.map(({ item, args }) => [item, args.to])).toEqual(
    ["ann", "bob", "cy", "di"].map((name) => [name, name]),
  );
  expect((await w.cli(["status", w.name])).stdout).toMatch(/ID +ITEM +TOOL +amount +to\na\d+ +ann +billing__pay/);

  await expect(w.decide("approve", undefined, waiting[0].id, { args: { to: "ann" } })).rejects.toThrow("does not fit");
  await w.decide("approve", undefined, waiting[0].id, { args: { to: "ann", amount: 7 } });
  await w.decide("approve", undefined, undefined, { except: [waiting[2].id] });
  await expect(w.decide("approve", undefined, waiting[2].id)).rejects.toThrow("already been decided: reject");
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal().sort()).toEqual(["pay ann 7", "pay bob 100", "pay di 100"]);
  expect((await w.report()).match(/done: billing__pay/g)).toHaveLength(3);
});

test("an approval can be given while other items are at work, and covers none that comes later", async () => {
  const held = gate();
  const w = await billing({
    executor: (request) => (itemOf(request) === "bob" ? held.opened.then(() => paying(request)) : paying(request)),
  }).then(inPlace);
  const running = w.start({ milestones: [each(["ann", "bob"], { parallel: 2 })] });
  await until(() =>
    w.longhaul.status(w.name).then(
      ({ waiting }) => waiting.length === 1,
      () => false,
    ),
  );
  expect((await w.decide("approve", undefined, undefined, { except: [] })).status).toBe("running");
  await until(() => w.has("out/ann"));

  held.open();
  expect(await running).toMatchObject({ status: "needs_human", waiting: [{ item: "bob" }] });
  expect(w.journal()).toEqual(["pay ann 100"]);
});

test("a decision that names ids covers no other item's action, and is refused whole if one of them is stale", async () => {
  const w = await billing({ executor: (request) => (isFirstCall(request) ? paying(request) : doing(request)) });
  const { waiting } = await w.start({ milestones: [each(["ann", "bob", "cy", "di"], { parallel: 4 })] });
  const [ann, bob, cy, di] = ["ann", "bob", "cy", "di"].map((name) => waiting.find(({ item }) => item === name).id);
  const stillWaiting = async () => (await w.longhaul.status(w.name)).waiting.map(({ item }) => item);
  expect((await w.cli(["status", w.name])).stdout).toContain(`approve ${w.name} ${waiting.map(({ id }) => id)} &&`);

  await w.decide("approve", undefined, ann, { except: [] });
  expect(await stillWaiting()).toEqual(["bob", "cy", "di"]);
  await expect(w.decide("reject", "No.", [bob, ann])).rejects.toThrow(`${ann} has already been decided: approve`);
  await expect(w.decide("approve", undefined, [bob, "a99"])).rejects.toThrow('"a99" is not waiting');
  expect(await stillWaiting()).toEqual(["bob", "cy", "di"]);
  await w.cli(["approve", w.name, `${bob},${cy}`, "--except", cy]);
  expect((await w.resume()).waiting).toMatchObject([{ id: di }]);
  expect(w.journal().sort()).toEqual(["pay ann 100", "pay bob 100"]);
});

test("siblings that make the same call at once make it once", async () => {
  const w = await billing(
    { executor: together(3, (request) => [pay("ann"), ...doing(request)]) },
    { pay: { approve: false } },
  );
  expect((await w.start({ milestones: [each(3, { parallel: 3 })] })).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 100"]);
});

test("a redo is a rewind: drafts are undone, payments are shown, and a reworded one needs approval", async () => {
  const first = together(2, (request) => [draft(itemOf(request)), pay(itemOf(request)), ...append(request)]);
  const redo = (request) =>
    isFirstCall(request) ? [draft(itemOf(request)), pay(itemOf(request), 101)] : append(request);
  const w = await billing(
    { executor: (request) => (isRedo(request) ? redo : first)(request) },
    { pay: { approve: false } },
  );
  const { waiting } = await w.start(listing());
  const [{ item: name, warning }] = waiting;
  expect(warning).toContain("not the same action reworded");
  expect(w.asked("executor").at(-1).text).toMatch(new RegExp(`already happened.*\n.*billing__pay.*${name}`));

  await w.decide("reject", "It is paid.");
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal().filter((line) => line.includes(name))).toEqual([
    `draft ${name}`,
    `pay ${name} 100`,
    `delete ${name}`,
    `draft ${name}`,
  ]);
});

test("a rewind undoes the drafts of later items and of those at work, and cancel --undo the rest", async () => {
  const executor = (request) => [draft(itemOf(request)), ...(itemOf(request) === "cy" ? paying : doing)(request)];
  const w = await billing({ executor }).then(inPlace);
  await w.start({ milestones: [each(["ann", "bob", "cy"], { parallel: 2 })] });
  const [later, earlier] = (await w.longhaul.history(w.name, { limit: 200 })).filter(({ point }) =>
    point?.startsWith("milestone:"),
  );
  const nameAt = ({ point }) => (point.endsWith("1") ? "ann" : "bob");
  const deleted = () =>
    w
      .journal()
      .filter((line) => line.startsWith("delete"))
      .sort();

  expect((await w.longhaul.rewind(w.name, earlier.point)).waiting).toMatchObject([{ kind: "stopped" }]);
  expect(deleted()).toEqual([`delete ${nameAt(later)}`, "delete cy"]);
  expect([w.has(`out/${nameAt(earlier)}`), w.has(`out/${nameAt(later)}`)]).toEqual([true, false]);

  expect(await w.resume()).toMatchObject({ waiting: [{ item: "cy" }], milestones: [{ items: { done: 2 } }] });
  expect((await w.longhaul.cancel(w.name, { undo: true })).status).toBe("cancelled");
  expect([deleted().length, w.journal().length]).toEqual([5, 10]);
});

test("a dry run lists the children's actions in the parent's report", async () => {
  const w = await billing({ executor: paying });
  await w.start({ milestones: [each(["ann", "bob"], { parallel: 2 })] }, { dryRun: true });
  expect([(await w.report()).match(/Dry run, not made/g).length, w.journal()]).toEqual([2, []]);
});
